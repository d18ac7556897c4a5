#include "mylib/override/underflow.h"

#include <ATen/Dispatch.h>
#include <ATen/OpMathType.h>

#include <span>

namespace mylib::override {

bool gradient_may_underflow(Level level, const ops::Call& call, const Attempt& attempt,
                            double power) {
  if (attempt.outcome != Outcome::kTaken) return false;
  // Not every derivative shows here, so the default assumes one. A name asks for our bits.
  if (level == Level::kAlways && !is_differentiated(call)) return false;
  const Tensor& roots = attempt.results[0];
  return AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, roots.scalar_type(), "", [&] {
    using Sum = at::opmath_type<scalar_t>;
    // Stock's sum is 0 only if each term underflows, and 2^40 such terms stay below this.
    const double least_sum = std::numeric_limits<Sum>::denorm_min() * 0x1p40;
    const auto least_root = static_cast<Sum>(std::pow(least_sum, 1 / power));
    return std::ranges::any_of(std::span(roots.const_data_ptr<scalar_t>(), roots.numel()),
                               [&](Sum root) { return 0 < root && root < least_root; });
  });
}

}  // namespace mylib::override
