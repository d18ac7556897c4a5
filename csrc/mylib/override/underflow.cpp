#include "mylib/override/underflow.h"

#include <ATen/Dispatch.h>
#include <ATen/OpMathType.h>

#include <span>

namespace mylib::override {
namespace {

constexpr double kMostTerms = 0x1p40;  // More than any memory holds.

// Whether the attempt's first result, the root of a sum of these powers, has an entry that stock
// might have flushed to 0, and a gradient might be taken of it.
bool gradient_may_underflow(Level level, const ops::Call& call, const Attempt& attempt,
                            double power) {
  if (attempt.outcome != Outcome::kTaken) return false;
  // Not every derivative shows here, so the default assumes one. A name asks for our bits.
  if (level == Level::kAlways && !is_differentiated(call)) return false;
  const Tensor& roots = attempt.results[0];
  return AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, roots.scalar_type(), "", [&] {
    using Sum = at::opmath_type<scalar_t>;
    // Stock's sum is 0 only if each term underflows, so the true sum is then below this.
    const double least_sum = std::numeric_limits<Sum>::denorm_min() * kMostTerms;
    const auto least_root = static_cast<Sum>(std::pow(least_sum, 1 / power));
    return std::ranges::any_of(std::span(roots.const_data_ptr<scalar_t>(), roots.numel()),
                               [&](Sum root) { return 0 < root && root < least_root; });
  });
}

}  // namespace

Attempt run_norm(Level level, const Request& request) {
  Attempt attempt = run_ours(level, request);
  const double ord = kOrd(request.call);
  // The gradients of the other orders divide by no power of the norm.
  const bool fragile = ord > 1 && ord != 2 && std::isfinite(ord);
  if (fragile && gradient_may_underflow(level, request.call, attempt, ord))
    return Outcome::kUnderflow;
  return attempt;
}

Attempt run_deviation(Level level, const Request& request) {
  Attempt attempt = run_ours(level, request);
  // Stock squares the narrower types in float64, which has the range for it.
  const bool fragile = request.call.self.dtype() == at::kDouble;
  if (fragile && gradient_may_underflow(level, request.call, attempt, 2))
    return Outcome::kUnderflow;
  return attempt;
}

}  // namespace mylib::override
