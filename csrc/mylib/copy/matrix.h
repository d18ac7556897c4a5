// One matrix out of a batch, and its way to and from a buffer, on the calling thread.
#pragma once

#include "mylib/copy/copy.h"
#include "mylib/memory/room.h"

namespace mylib::copy {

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

// Both convert, and need the buffer's rows to be dense. What lies between those may be overwritten.
void to_buffer(const Rows& buffer, const Rows& from);
void from_buffer(const Rows& to, const Rows& buffer);

// A buffer of dense rows.
Rows take_rows(memory::Room& room, Type type, int64_t count, int64_t width);

}  // namespace mylib::copy
