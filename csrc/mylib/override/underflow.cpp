#include "mylib/override/underflow.h"

#include <ATen/Dispatch.h>
#include <ATen/OpMathType.h>

#include <span>

namespace mylib::override {
namespace {

// Whether the attempt's first result, the root of a sum of these powers, has an entry that stock
// might have flushed to 0, and a gradient might be taken of it.
bool gradient_may_underflow(Level level, const ops::Call& call, const Attempt& attempt,
                            double power) {
  if (attempt.outcome != Outcome::kTaken || !may_have_gradient(level, call)) return false;
  const Tensor& roots = attempt.results[0];
  return AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, roots.scalar_type(), "", [&] {
    using Sum = at::opmath_type<scalar_t>;
    const auto least_root = static_cast<Sum>(least_safe_root(roots.scalar_type(), power));
    return std::ranges::any_of(std::span(roots.const_data_ptr<scalar_t>(), roots.numel()),
                               [&](Sum root) { return 0 < root && root < least_root; });
  });
}

}  // namespace

double least_safe_root(at::ScalarType dtype, double power) {
  constexpr double kMostTerms = 0x1p40;  // More than any memory holds.
  // Stock's sum is 0 only if each term underflows.
  const double least_term = dtype == at::kDouble ? std::numeric_limits<double>::denorm_min()
                                                 : std::numeric_limits<float>::denorm_min();
  return std::pow(least_term * kMostTerms, 1 / power);
}

Attempt run_norm(Level level, const Request& request) {
  Attempt attempt = run_ours(level, request);
  const double ord = kOrd(request.call);
  if (divides_by_a_power(ord) && gradient_may_underflow(level, request.call, attempt, ord))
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
