#include "mylib/ops/reduce/point.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/ones_like.h>

namespace mylib::ops {

Point::Point(const Call& original, const Shape& sizes)
    : call(spelled_out(original, sizes, std::nullopt)), shape(sizes) {
  if (call.dims.empty()) call.dims = {0};
  call.keepdim = true;
  call.dtype = at::kDouble;
}

Call Point::call_on(const at::Tensor& input) const {
  return {.self = input, .dims = call.dims, .keepdim = true, .dtype = at::kDouble};
}

at::Tensor Point::sum(const at::Tensor& input) const {
  return find_operator("mylib::sum")(call_on(input))[0];
}

at::Tensor Point::mean(const at::Tensor& input) const {
  return find_operator("mylib::mean")(call_on(input))[0];
}

at::Tensor Point::norm(const at::Tensor& input, double ord) const {
  Call of_norm = call_on(input);
  of_norm.parameters = {{"ord", ord}};
  return find_operator("mylib::vector_norm")(of_norm)[0];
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
  // A norm beyond these has little room left for sums and quotients. The step brings it back to
  // within 2^500 of 1.
  constexpr double kHuge = 0x1p1000;
  constexpr double kTiny = 0x1p-900;
  constexpr double kStep = 0x1p600;
  const at::Tensor size = norm(input.detach(), ord);
  const at::Tensor scale = at::ones_like(size)
                               .masked_fill(size > kHuge, 1 / kStep)
                               .masked_fill((size > 0) & (size < kTiny), kStep);
  return {wide(input) * scale, scale};
}

at::Tensor Point::by_term() const {
  return call.weight.defined() ? wide(call.weight) / sum(call.weight) : 1 / count();
}

at::Tensor Point::by_weight(const at::Tensor& terms, const at::Tensor& value) const {
  return (terms - value) / sum(call.weight);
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

}  // namespace mylib::ops
