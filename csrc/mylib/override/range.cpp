#include "mylib/override/range.h"

#include <ATen/Dispatch.h>
#include <ATen/SavedTensorHooks.h>
#include <c10/core/AutogradState.h>

#include <span>

namespace mylib::override {
namespace {

bool has_entry(const Tensor& result, const auto& is_wanted) {
  return AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, result.scalar_type(), "", [&] {
    return std::ranges::any_of(std::span(result.const_data_ptr<scalar_t>(), result.numel()),
                               is_wanted);
  });
}

// Whether the attempt's first result, the root of a sum of these powers, has an entry that stock
// might have made 0 or infinite, and a gradient might be taken of it.
bool gradient_may_leave_range(Level level, const ops::Call& call, const Attempt& attempt,
                              double power) {
  if (attempt.outcome != Outcome::kTaken || !may_have_gradient(level, call)) return false;
  const SafeRoots safe(attempt.results[0].scalar_type(), power);
  return has_entry(attempt.results[0], [&](double root) {
    return (0 < root && root < safe.least) || (safe.greatest < root && root < HUGE_VAL);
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
  using Wide = std::numeric_limits<double>;
  using Narrow = std::numeric_limits<float>;
  const bool wide = dtype == at::kDouble;
  // Stock's sum is 0 only if each term underflows. At the other end, leave room for its error.
  least = std::pow((wide ? Wide::denorm_min() : Narrow::denorm_min()) * kMostTerms, 1 / power);
  greatest = std::pow((wide ? Wide::max() : Narrow::max()) / 4, 1 / power);
}

Attempt run_norm(Level level, const Request& request) {
  Attempt attempt = run_ours(level, request);
  const double ord = kOrd(request.call);
  if (divides_by_a_power(ord) && gradient_may_leave_range(level, request.call, attempt, ord))
    return Outcome::kOutOfRange;
  return attempt;
}

Attempt run_variance(Level level, const Request& request) {
  Attempt attempt = run_ours(level, request);
  if (attempt.outcome != Outcome::kTaken || attempt.results.size() < 2) return attempt;
  // Stock's running mean turns an infinity into NaN, unless that comes last.
  if (has_entry(attempt.results[1], [](double mean) { return std::isinf(mean); }))
    return Outcome::kNotFinite;
  return attempt;
}

Attempt run_deviation(Level level, const Request& request) {
  Attempt attempt = run_variance(level, request);
  if (attempt.outcome != Outcome::kTaken) return attempt;
  // Stock takes the narrower types in float64, which has the range, but for the mean of a single
  // result.
  const bool fragile = request.call.self.dtype() == at::kDouble || attempt.results[0].numel() == 1;
  if (fragile && gradient_may_leave_range(level, request.call, attempt, 2))
    return Outcome::kOutOfRange;
  return attempt;
}

}  // namespace mylib::override
