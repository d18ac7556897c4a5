// A problem as the methods take it, which may be its transpose.
#pragma once

#include "mylib/base/divide.h"
#include "mylib/product/kernels/kernels.h"
#include "mylib/product/product.h"

namespace mylib::product {

using copy::Rows;
using detail::ceil_div;
using detail::round_up;

// Matrices that lie `step` bytes apart.
struct Matrices {
  Rows first{};
  int64_t step = 0;

  bool present() const { return first.data != nullptr; }
  Matrices transposed() const { return {first.transposed(), step}; }
  Rows operator[](int64_t index) const {
    Rows matrix = first;
    matrix.data += index * step;
    return matrix;
  }
};

struct Batch {
  int64_t count;
  Matrices result;
  Matrices left;
  Matrices right;
  Matrices bias{};
  double beta = 1;
  double alpha = 1;
  Term term = Term::kProduct;

  Type type() const { return result.first.type; }
  Shape shape() const { return {left.first.count, left.first.width, right.first.width}; }
  Batch transposed() const {
    return {count,
            result.transposed(),
            right.transposed(),
            left.transposed(),
            bias.transposed(),
            beta,
            alpha,
            term};
  }
};

// Needs a depth and columns of up to kTinySide.
void multiply_tiny(const Batch& batch);

// Needs a depth and rows of up to kTinySide, and dense rows in `right`.
void multiply_planes(const Batch& batch);

// Needs no more than kFewRows.
void multiply_few_rows(const Batch& batch);

// Needs a half type.
void multiply_panels(const Batch& batch);

}  // namespace mylib::product
