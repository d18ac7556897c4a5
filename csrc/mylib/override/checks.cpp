#include "mylib/override/checks.h"

#include <ATen/ExpandUtils.h>

#include "mylib/ops/reduce/reduction.h"
#include "mylib/ops/tensors.h"
#include "mylib/override/layout.h"

namespace mylib::override {
namespace {

// Stock's plain loops are through fewer elements before we have cut them into pieces.
constexpr int64_t kLeastChecked = 1024;

constexpr ops::Reads<double> kRtol{"rtol"};
constexpr ops::Reads<double> kAtol{"atol"};
constexpr ops::Reads<bool> kEqualNan{"equal_nan"};

reduce::Tolerance tolerance_of(const ops::Call& call) {
  return {kRtol(call), kAtol(call), kEqualNan(call)};
}

Attempt marked(const auto& check, const ops::Call& call, const Tensor& mask, auto... parameters) {
  check(ops::elementwise_problem(mask.sizes(), call.self, call.other, mask), parameters...);
  return ops::Results{mask};
}

// Stock composes isinf and isfinite of several operators. Each may give a dimension of size 1 a new
// stride, and that can decide whether the result counts as channels-last.
bool has_open_strides(const Tensor& x) {
  return !x.is_contiguous() && std::ranges::count(x.sizes(), 1) > 0;
}

// The mask of a comparison of `sizes`, which are laid out as abs() has them, with a number.
Tensor mask_against_number(const Tensor& sizes) {
  return ops::new_mask(sizes, ops::new_truth(false));
}

}  // namespace

Request of_elements(const Tensor& self) { return ops::Call{.self = self}; }

bool wins_at_isnan(const Request& request) { return request.call.self.numel() >= kLeastChecked; }

Attempt run_isnan(Level /*level*/, const Request& request) {
  return marked(reduce::is_nan, request.call, ops::new_mask(request.call.self));
}

// Stock's is abs(x) == inf.
Attempt run_isinf(Level /*level*/, const Request& request) {
  Tensor mask = ops::new_mask(request.call.self);
  if (has_open_strides(request.call.self)) mask = mask_against_number(mask);
  return marked(reduce::is_infinite, request.call, mask);
}

// Stock's is (x == x) * (abs(x) != inf).
Attempt run_isfinite(Level /*level*/, const Request& request) {
  Tensor mask = ops::new_mask(request.call.self);
  if (has_open_strides(request.call.self)) mask = ops::new_mask(mask, mask_against_number(mask));
  return marked(reduce::is_finite, request.call, mask);
}

Request of_closeness(const Tensor& self, const Tensor& other, double rtol, double atol,
                     bool equal_nan) {
  if (!ops::is_plain(self) || !ops::is_plain(other)) return Outcome::kNotPlain;
  if (rtol < 0 || atol < 0 || !at::are_expandable(self.sizes(), other.sizes()))
    return Outcome::kBadArgument;
  // Stock compares integers in the default dtype.
  if (!self.is_floating_point() && c10::get_default_dtype_as_scalartype() != at::kFloat)
    return Outcome::kDtype;
  return ops::Call{
      .self = self,
      .other = other,
      .parameters = {{kRtol.name, rtol}, {kAtol.name, atol}, {kEqualNan.name, equal_nan}}};
}

Attempt run_isclose(Level /*level*/, const Request& request) {
  const ops::Call& call = request.call;
  return marked(reduce::is_close, call, ops::new_mask(call.self, call.other), tolerance_of(call));
}

Attempt run_allclose(Level /*level*/, const Request& request) {
  const ops::Call& call = request.call;
  const at::DimVector sizes = at::infer_size_dimvector(call.self.sizes(), call.other.sizes());
  // Stock would run out of memory, where we would never end.
  constexpr double kMostElements = 0x1p40;
  if (std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies()) > kMostElements)
    return Outcome::kBadArgument;
  bool all = false;
  reduce::all_close(ops::elementwise_problem(sizes, call.self, call.other), tolerance_of(call),
                    all);
  return ops::Results{ops::new_truth(all)};
}

Request of_equal(const Tensor& self, const Tensor& other) {
  if (!ops::is_plain(self) || !ops::is_plain(other)) return Outcome::kNotPlain;
  if (self.sizes() != other.sizes()) return Outcome::kBroadcast;
  return ops::Call{.self = self, .other = other};
}

// Stock answers at once if the tensors differ from the start, or are the same integers.
bool wins_at_equal(const Request& request) {
  const Tensor& a = request.call.self;
  const Tensor& b = request.call.other;
  if (a.numel() < kLeastChecked || are_tangled(request.call)) return false;
  const char* first = ops::readable(a);
  const char* second = ops::readable(b);
  return first == second ? a.is_floating_point() : std::memcmp(first, second, a.itemsize()) == 0;
}

Attempt run_equal(Level /*level*/, const Request& request) {
  const ops::Call& call = request.call;
  bool all = false;
  reduce::all_equal(ops::elementwise_problem(call.self.sizes(), call.self, call.other), all);
  return ops::Results{ops::new_truth(all)};
}

}  // namespace mylib::override
