#include "mylib/product/product.h"

#include <utility>

#include "mylib/product/batch.h"

namespace mylib::product {
namespace {

Matrices matrices_of(const Array& array, int64_t rows, int64_t columns) {
  if (!array.present()) return {};
  return {{array.data, array.type, rows, columns, array.step(1, 3), array.step(2, 3)},
          array.step(0, 3)};
}

// Whether each coordinate of many points is a dense row, as the channels of an image are.
bool has_planes(const Batch& wide) {
  constexpr int64_t kManyPoints = 256;
  return wide.shape().columns >= kManyPoints && wide.right.first.has_dense_rows();
}

// Whether to add up the lanes of each short dot product would take longer than to widen panels.
bool suits_panels(const Batch& wide) {
  const Shape shape = wide.shape();
  return is_half(wide.type()) && shape.rows > kTinySide && shape.depth < 4 * shape.rows;
}

// With a row for each point. Vectors that share their matrix count as points.
Batch as_points(Batch batch) {
  const auto shares_right = [](const Batch& each) {
    const Shape shape = each.shape();
    return each.count > 1 && each.right.step == 0 && shape.rows == 1 && shape.columns <= kTinySide;
  };
  if (batch.shape().columns > kTinySide || shares_right(batch.transposed()))
    batch = batch.transposed();
  if (!shares_right(batch)) return batch;
  for (Matrices* each : {&batch.result, &batch.left, &batch.bias}) {
    each->first.count = batch.count;
    each->first.row_stride = std::exchange(each->step, 0);
  }
  batch.count = 1;
  return batch;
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
      return has_planes(wide) ? multiply_planes(wide) : multiply_tiny(as_points(batch));
    case Method::kFewRows:
      return suits_panels(wide) ? multiply_panels(batch) : multiply_few_rows(wide);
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
