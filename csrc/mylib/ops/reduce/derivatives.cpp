// Reverse and forward mode for every reduction, from its partial derivatives or its fused backward.
#include <ATen/ExpandUtils.h>
#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/ones_like.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>

#include "mylib/ops/reduce/arrays.h"
#include "mylib/ops/reduce/reduction.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

void accumulate(at::Tensor& sum, const at::Tensor& term) {
  sum = sum.defined() ? sum + term : term;
}

// The gradient of a broadcast input is still to be summed, so it is not rounded to a half type yet.
at::ScalarType gradient_type(const at::Tensor& input, const Shape& shape) {
  return is_full(input, shape) ? input.scalar_type() : at::toOpMathType(input.scalar_type());
}

// A gradient that broadcasts to the full size, in the sizes and type of its input.
at::Tensor fit_to(const at::Tensor& gradient, const at::Tensor& input, const Shape& shape) {
  if (is_full(input, shape)) return to_full(gradient.to(input.scalar_type()), shape);
  return at::sum_to(to_full(gradient, shape), input.sym_sizes()).to(input.scalar_type());
}

// Whether nobody is watching: no higher derivative, transform or tracer needs to see the steps.
bool is_unobserved(const at::Tensor& tensor) {
  return !tensor.defined() || (is_plain(tensor) && !is_differentiated(tensor));
}

}  // namespace

Point::Point(const Call& original, const Shape& sizes)
    : call(spelled_out(original, sizes, std::nullopt)), shape(sizes) {
  if (call.dims.empty()) call.dims = {0};
  call.keepdim = true;
  call.dtype = at::kDouble;
}

at::Tensor Point::evaluate(std::string_view name, const at::Tensor& input, double ord) const {
  return find_operator(name)(
      {.self = input, .dims = call.dims, .keepdim = true, .ord = ord, .dtype = at::kDouble})[0];
}

at::Tensor Point::difference() const {
  return call.other.defined() ? wide(call.self) - wide(call.other) : wide(call.self);
}

at::Tensor Point::count() const {
  return call.self.new_ones({}, at::kDouble) * at::Scalar(shape.count());
}

Point::Rescaled Point::rescaled(const at::Tensor& input, double ord) const {
  const auto is_double = [](const at::Tensor& x) {
    return x.defined() && x.scalar_type() == at::kDouble;
  };
  if (!is_double(call.self) && !is_double(call.other))
    return {input, input.new_ones({}, at::kDouble)};
  const at::Tensor norm = evaluate("mylib::vector_norm", input.detach(), ord);
  const at::Tensor scale = at::ones_like(norm)
                               .masked_fill(norm > 0x1p1000, 0x1p-600)
                               .masked_fill((norm > 0) & (norm < 0x1p-900), 0x1p600);
  return {wide(input) * scale, scale};
}

at::Tensor Point::by_term() const {
  return call.weight.defined() ? wide(call.weight) / evaluate("mylib::sum", call.weight)
                               : 1 / count();
}

at::Tensor Point::by_weight(const at::Tensor& terms, const at::Tensor& value) const {
  return (terms - value) / evaluate("mylib::sum", call.weight);
}

at::Tensor kept(at::Tensor result, const Shape& shape, bool keepdim) {
  for (const int64_t d : keepdim ? at::DimVector() : shape.dims()) result = result.unsqueeze(d);
  return result;
}

PerInput opposed(const at::Tensor& slope, Needed needed) {
  return {slope, needed[1] ? -slope : at::Tensor()};
}

// Zeros are replaced before they are divided by, or the next derivative would be NaN.
at::Tensor norm_slope(const at::Tensor& x, const at::Tensor& norm, double ord,
                      at::IntArrayRef dims) {
  if (ord == 0 || ord == 1) return x.sign() * ord;
  if (std::isinf(ord)) {
    const at::Tensor ties = x.abs() == norm;
    return x.sign() * ties / ties.sum(dims, true).clamp_min(1);
  }
  const at::Tensor is_zero = norm == 0;
  const at::Tensor ratio = x / norm.masked_fill(is_zero, 1);
  if (ord == 2) return ratio.masked_fill(is_zero, 0);
  const at::Tensor flat = is_zero | (x == 0);
  return (x.sign() * ratio.abs().masked_fill(flat, 1).pow(ord - 1)).masked_fill(flat, 0);
}

PerInput Reduction::partials(const Point& /*at*/, size_t /*result*/, Needed /*needed*/) const {
  C10_THROW_ERROR(NotImplementedError, name() + " has no derivative");
}

bool Reduction::fuse_backward(const Call& call, const Shape& shape, RecipeOf recipe,
                              const Results& gradients, Needed needed, PerInput& into) const {
  if (recipe == nullptr || c10::impl::TorchDispatchModeTLS::any_modes_set() ||
      !std::ranges::all_of(gradients, is_unobserved) ||
      !std::ranges::all_of(kInputs, [&](auto input) { return is_unobserved(call.*input); })) {
    return false;
  }
  const at::IntArrayRef sizes = c10::asIntArrayRefUnchecked(shape.sizes);
  Arrays arrays(sizes, shape.reduced, options_of(call));
  for (const auto input : kInputs) arrays.add_input(call.*input);
  for (size_t i = 0; i < gradients.size(); ++i) arrays.set_gradient(i, gradients[i]);
  for (const int k : {0, 1}) {
    if (!needed[k]) continue;
    const at::Tensor& input = call.*kInputs[k];
    const at::ScalarType type = gradient_type(input, shape);
    into[k] = is_full(input, shape) ? result_like(input, type, true)
                                    : new_result(input, shape.sizes, type, true);
    arrays.set_output(k, into[k]);
  }
  drivers::reduce(arrays.call, recipe());
  return true;
}

PerInput Reduction::backward(const Call& call, const Results& gradients, Needed needed) const {
  const Shape shape = shape_of(call);
  PerInput sums;
  const RecipeOf fused = call.weight.defined() ? traits_.weighted_gradient : traits_.gradient;
  if ((needed[0] || needed[1]) && fuse_backward(call, shape, fused, gradients, needed, sums)) {
    needed[0] = needed[1] = false;
  }
  for (size_t i = 0; i < gradients.size() && needed != Needed{}; ++i) {
    if (!gradients[i].defined()) continue;
    const at::Tensor gradient = kept(gradients[i], shape, call.keepdim);
    const PerInput slopes = partials(Point(call, shape), i, needed);
    for (size_t k = 0; k < sums.size(); ++k) {
      if (!needed[k]) continue;
      const auto type =
          at::promoteTypes(slopes[k].scalar_type(), gradient_type(call.*kInputs[k], shape));
      accumulate(sums[k], gradient.to(at::promoteTypes(type, gradient.scalar_type())) * slopes[k]);
    }
  }
  for (size_t k = 0; k < sums.size(); ++k) {
    const at::Tensor& input = call.*kInputs[k];
    if (sums[k].defined()) sums[k] = fit_to(sums[k], input, shape);
  }
  return sums;
}

Results Reduction::forward(const Call& call, const PerInput& tangents) const {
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
