// One matrix out of a batch, and how it gets into the layouts that kernels read.
#pragma once

#include "mylib/copy/copy.h"
#include "mylib/memory/room.h"
#include "mylib/pairwise/pairwise.h"

namespace mylib::pairwise {

// Strides are in bytes.
struct Rows {
  char* data;
  Type type;
  int64_t count;
  int64_t width;
  int64_t row_stride;
  int64_t column_stride;

  // Rows that are `pitch` elements apart.
  template <class T>
  static Rows of(T* data, int64_t count, int64_t width, int64_t pitch) {
    return in(reinterpret_cast<char*>(data), type_of<T>(), count, width, pitch);
  }
  static Rows in(char* data, Type type, int64_t count, int64_t width, int64_t pitch) {
    return {data, type, count, width, pitch * size_of(type), size_of(type)};
  }

  char* row(int64_t index) const { return data + (index * row_stride); }
  bool has_dense_rows() const { return column_stride == size_of(type) || width == 1; }
  bool is_dense() const {
    return has_dense_rows() && (row_stride == width * size_of(type) || count == 1);
  }

  // Up to `most` rows, from `first` on.
  Rows slice(int64_t first, int64_t most) const;
  Rows columns(int64_t first, int64_t most) const;
  Rows transposed() const { return {data, type, width, count, column_stride, row_stride}; }
};

// Matrix `index` of the batch, counted in row-major order.
Rows matrix_at(const Array& matrices, std::span<const int64_t> batch, int64_t index);

// A problem as a list of pairs of matrices. Neighbours that share their `right` are made one, so a
// batch of single queries against one corpus costs what a matrix of them does.
class Batch {
 public:
  explicit Batch(const Problem& problem);

  int64_t count() const { return count_; }
  Rows left(int64_t index) const;
  Rows right(int64_t index) const;

 private:
  Problem problem_;
  int64_t count_ = 1;
  int64_t joined_ = 1;   // Matrices of the problem in each of ours.
  int64_t left_stride_;  // In bytes.
};

// Whether float32 holds every element of both sides.
inline bool fits_float(const Problem& problem) {
  return mylib::fits_float(problem.left.type) && mylib::fits_float(problem.right.type);
}

// Both convert, and need the buffer's rows to be dense. What lies between those may be overwritten.
void to_buffer(const Rows& buffer, const Rows& from);
void from_buffer(const Rows& to, const Rows& buffer);

// A buffer of dense rows.
Rows take_rows(memory::Room& room, Type type, int64_t count, int64_t width);

// The rows themselves if they are dense and of that type, and otherwise such a copy.
Rows with_dense_rows(memory::Room& room, Type type, const Rows& rows);

// A panel is `lanes` rows, transposed: all their first elements, then all their second ones. The
// last panel is filled up with copies of the last row.
void to_panels(char* panels, Type type, int64_t lanes, const Rows& from);

template <class T>
void to_panels(T* panels, int64_t lanes, const Rows& from) {
  to_panels(reinterpret_cast<char*>(panels), type_of<T>(), lanes, from);
}

inline int64_t round_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

// How many rows of `bytes` fit a budget: a multiple of `unit`, and at least that, but no more than
// it takes to cover `count`.
int64_t rows_that_fit(int64_t budget, int64_t bytes, int64_t unit, int64_t count);

}  // namespace mylib::pairwise
