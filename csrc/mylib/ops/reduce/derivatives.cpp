// Reverse and forward mode for every reduction, from its partial derivatives or its fused backward.
#include <ATen/ExpandUtils.h>
#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>

#include "mylib/ops/reduce/reduction.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

// The gradient of a broadcast input is still to be summed, so it is not rounded to a half type yet.
at::ScalarType gradient_type(const at::Tensor& input, const Shape& shape) {
  return is_full(input, shape) ? input.scalar_type() : at::toOpMathType(input.scalar_type());
}

// A gradient that broadcasts to the full size, in the sizes and type of its input.
at::Tensor fit_to(const at::Tensor& gradient, const at::Tensor& input, const Shape& shape) {
  if (is_full(input, shape)) return to_full(gradient.to(input.scalar_type()), shape);
  return at::sum_to(to_full(gradient, shape), input.sym_sizes()).to(input.scalar_type());
}

}  // namespace

PerInput Reduction::partials(const Point& /*at*/, size_t /*result*/, Needed /*needed*/) const {
  C10_THROW_ERROR(NotImplementedError, name() + " has no derivative");
}

bool Reduction::fuse_backward(const Call& call, const Shape& shape, const Results& gradients,
                              Needed needed, PerInput& into) const {
  if (!has_fused_gradient(call) || !are_unobserved(call, gradients)) return false;
  reduce::Problem problem = problem_of(call, shape);
  for (size_t i = 0; i < gradients.size(); ++i) problem.per_result.at(i) = to_read(gradients[i]);
  for (const int k : {0, 1}) {
    if (!needed[k]) continue;
    const at::Tensor& input = call.*kInputs[k];
    const at::ScalarType type = gradient_type(input, shape);
    if (!into[k].defined()) {
      into[k] = is_full(input, shape) ? result_like(input, type, true)
                                      : new_result(input, shape.sizes, type, true);
    }
    problem.per_element[k] = to_write(into[k]);
  }
  traits_.gradient(problem, call);
  return true;
}

PerInput Reduction::unsummed_gradients(const Call& call, const Shape& shape,
                                       const Results& gradients, Needed needed,
                                       PerInput places) const {
  PerInput sums;
  if ((needed[0] || needed[1]) && fuse_backward(call, shape, gradients, needed, places)) {
    sums = {places[0], places[1]};
    needed[0] = needed[1] = false;
  }
  for (size_t i = 0; i < gradients.size() && needed != Needed{}; ++i) {
    if (!gradients[i].defined()) continue;
    const at::Tensor gradient = with_reduced_dims(gradients[i], shape, call.keepdim);
    const PerInput slopes = partials(Point(call, shape), i, needed);
    for (size_t k = 0; k < sums.size(); ++k) {
      if (!needed[k]) continue;
      const auto type =
          at::promoteTypes(slopes[k].scalar_type(), gradient_type(call.*kInputs[k], shape));
      accumulate(sums[k], gradient.to(at::promoteTypes(type, gradient.scalar_type())) * slopes[k]);
    }
  }
  return sums;
}

PerInput Reduction::backward(const Call& call, const Results& gradients, Needed needed) const {
  const Shape shape = shape_of(call);
  const bool has_any = std::ranges::any_of(gradients, &at::Tensor::defined);
  if (has_any && are_unobserved(call, gradients) && has_kernels_for(call) &&
      needs_slabs(call, shape, needed))
    return backward_in_slabs(call, shape, gradients, needed);
  PerInput sums = unsummed_gradients(call, shape, gradients, needed, {});
  for (size_t k = 0; k < sums.size(); ++k) {
    const at::Tensor& input = call.*kInputs[k];
    if (sums[k].defined()) sums[k] = fit_to(sums[k], input, shape);
  }
  return sums;
}

Results Reduction::result_tangents(const Call& call, const PerInput& tangents) const {
  const Shape shape = shape_of(call);
  const Point at(call, shape);
  Needed needed;
  std::ranges::transform(tangents, needed.begin(), &at::Tensor::defined);
  Results results(schema().returns().size());
  if (!at::isFloatingType(shape.dtype)) return results;
  for (size_t i = 0; i < results.size(); ++i) {
    const PerInput slopes = partials(at, i, needed);
    at::Tensor terms;
    for (size_t k = 0; k < slopes.size(); ++k) {
      if (needed[k]) accumulate(terms, Point::wide(tangents[k]) * slopes[k]);
    }
    results[i] = to_full(terms, shape).sum(at.call.dims, call.keepdim).to(shape.dtype);
  }
  return results;
}

}  // namespace mylib::ops
