#include "mylib/product/product.h"

#include "mylib/product/batch.h"

namespace mylib::product {
namespace {

Matrices matrices_of(const Array& array, int64_t rows, int64_t columns) {
  if (!array.present()) return {};
  return {{array.data, array.type, rows, columns, array.step(1, 3), array.step(2, 3)},
          array.step(0, 3)};
}

// A batch of single rows that share their `right` is one matrix.
Batch joined(Batch batch) {
  if (batch.shape().rows > 1 || batch.right.step != 0) return batch;
  for (Matrices* each : {&batch.result, &batch.left, &batch.bias}) {
    each->first.count = batch.count;
    each->first.row_stride = std::exchange(each->step, 0);
  }
  batch.count = 1;
  return batch;
}

// Whether each coordinate of many points is a dense row of `right`, as in an image's channels.
bool is_planar(const Batch& wide) {
  const Rows& right = wide.right.first;
  return right.width >= kFewRows * kFewRows && right.has_dense_rows() && right.count > 1;
}

// With the long side as its rows.
Batch as_points(const Batch& batch) {
  const Shape shape = batch.shape();
  const bool shares_left =
      shape.columns == 1 && shape.rows <= kTinySide && batch.left.step == 0 && batch.count > 1;
  return joined(shape.columns > kTinySide || shares_left ? batch.transposed() : batch);
}

}  // namespace

Method method_for(const Shape& shape) {
  if (shape.short_side() > kFewRows) return Method::kPanels;
  return std::max(shape.short_side(), shape.depth) <= kTinySide ? Method::kTiny : Method::kFewRows;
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
      if (!is_planar(wide)) return multiply_tiny(as_points(batch));
      [[fallthrough]];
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
