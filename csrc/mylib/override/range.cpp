#include "mylib/override/range.h"

#include <ATen/Dispatch.h>
#include <ATen/SavedTensorHooks.h>
#include <c10/core/AutogradState.h>

#include <span>

namespace mylib::override {
namespace {

// Whether the attempt's first result, the root of a sum of these powers, has an entry that stock
// might have made 0 or infinite, and a gradient might be taken of it.
bool gradient_may_leave_range(Level level, const ops::Call& call, const Attempt& attempt,
                              double power) {
  if (attempt.outcome != Outcome::kTaken || !may_have_gradient(level, call)) return false;
  const Tensor& roots = attempt.results[0];
  const SafeRoots safe(roots.scalar_type(), power);
  return AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, roots.scalar_type(), "", [&] {
    const auto is_unsafe = [&](double root) {
      return (0 < root && root < safe.least) || (safe.greatest < root && root < HUGE_VAL);
    };
    return std::ranges::any_of(std::span(roots.const_data_ptr<scalar_t>(), roots.numel()),
                               is_unsafe);
  });
}

}  // namespace

bool may_be_differentiated(const ops::Call& call) {
  const c10::AutogradState& state = c10::AutogradState::get_tls_state();
  if (state.get_inference_mode()) return false;
  // Torch has no flag for any of these, but each leaves a sign. A compiled graph is the forward
  // pass of an autograd.Function.
  const bool in_torch_func = !at::SavedTensorDefaultHooks::is_enabled();
  const bool in_a_function = !state.get_fw_grad_mode();
  const bool in_a_subclass =
      c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::FuncTorchGradWrapper);
  return in_torch_func || in_a_function || in_a_subclass || is_differentiated(call);
}

SafeRoots::SafeRoots(at::ScalarType dtype, double power) {
  constexpr double kMostTerms = 0x1p40;  // More than any memory holds.
  const auto set = [&]<class Sum>(std::numeric_limits<Sum> limits) {
    // Stock's sum is 0 only if each term underflows. Below its greatest, there is room for its
    // error.
    const double of_least = std::pow(limits.denorm_min() * kMostTerms, 1 / power);
    const double of_greatest = std::pow(limits.max() / 4.0, 1 / power);
    std::tie(least, greatest) = std::minmax(of_least, of_greatest);
  };
  dtype == at::kDouble ? set(std::numeric_limits<double>()) : set(std::numeric_limits<float>());
}

Attempt run_norm(Level level, const Request& request) {
  Attempt attempt = run_ours(level, request);
  const double ord = kOrd(request.call);
  if (takes_a_power(ord) && gradient_may_leave_range(level, request.call, attempt, ord))
    return Outcome::kOutOfRange;
  return attempt;
}

Attempt run_deviation(Level level, const Request& request) {
  Attempt attempt = run_ours(level, request);
  // Stock squares the narrower types in float64, which has the range for it.
  const bool fragile = request.call.self.dtype() == at::kDouble;
  if (fragile && gradient_may_leave_range(level, request.call, attempt, 2))
    return Outcome::kOutOfRange;
  return attempt;
}

}  // namespace mylib::override
