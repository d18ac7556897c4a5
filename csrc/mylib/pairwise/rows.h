// The matrices of a problem, and how they get into the layouts that kernels read.
#pragma once

#include "mylib/base/divide.h"
#include "mylib/copy/matrix.h"
#include "mylib/pairwise/pairwise.h"

namespace mylib::pairwise {

using copy::matrix_at;
using copy::Rows;
using copy::take_rows;
using detail::round_up;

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

// The rows themselves if they are dense and of that type, and otherwise such a copy.
Rows with_dense_rows(memory::Room& room, Type type, const Rows& rows);

// A panel is `lanes` rows, transposed: all their first elements, then all their second ones. The
// last panel is filled up with copies of the last row.
void to_panels(char* panels, Type type, int64_t lanes, const Rows& from);

template <class T>
void to_panels(T* panels, int64_t lanes, const Rows& from) {
  to_panels(reinterpret_cast<char*>(panels), type_of<T>(), lanes, from);
}

// How many rows of `bytes` fit a budget: a multiple of `unit`, and at least that, but no more than
// it takes to cover `count`.
int64_t rows_that_fit(int64_t budget, int64_t bytes, int64_t unit, int64_t count);

}  // namespace mylib::pairwise
