#include "mylib/product/product.h"

#include "mylib/product/batch.h"

namespace mylib::product {
namespace {

Matrices matrices_of(const Array& array, int64_t rows, int64_t columns) {
  if (!array.present()) return {};
  return {{array.data, array.type, rows, columns, array.step(1, 3), array.step(2, 3)},
          array.step(0, 3)};
}

}  // namespace

Method method_for(const Shape& shape) {
  if (shape.short_side() > kFewRows) return Method::kPanels;
  if (shape.depth >= kTinyDepth) return Method::kFewRows;
  // Between these, a vector of matrices does not fit L1, and the rows of one do not fill a vector.
  return Method::kTiny;
}

void multiply(const Problem& problem) {
  const loop::Sizes sizes = problem.result.sizes;
  const Shape shape{sizes.end()[-2], problem.left.sizes.back(), sizes.back()};
  const Batch batch{sizes.size() == 3 ? sizes[0] : 1,
                    matrices_of(problem.result, shape.rows, shape.columns),
                    matrices_of(problem.left, shape.rows, shape.depth),
                    matrices_of(problem.right, shape.depth, shape.columns),
                    matrices_of(problem.bias, shape.rows, shape.columns),
                    problem.beta,
                    problem.alpha};
  const Batch wide = shape.rows > shape.columns ? batch.transposed() : batch;
  switch (method_for(shape)) {
    case Method::kTiny:
      return multiply_tiny(are_points(shape.long_side()) ? wide.transposed() : batch);
    case Method::kFewRows:
      return multiply_few_rows(wide);
    case Method::kPanels:
      return multiply_panels(batch);
  }
}

void distances(const Rows& few, const Rows& many, const Rows& to) {
  multiply_few_rows({.count = 1,
                     .result = {to},
                     .left = {few},
                     .right = {many.transposed()},
                     .term = Term::kSquaredDifference});
}

}  // namespace mylib::product
