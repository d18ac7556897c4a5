// Stock's gradient of a norm or a deviation takes powers of the result, which leave the range about
// where stock's own sum of powers does. The 16-norm of [1e-4, 1e-4] is 0 in stock's float32, so its
// gradient is masked to 0. Given our accurate 1.04e-4, the same formula makes 0 times infinity. At
// the other end, it makes a gradient that is finite and wrong. Such calls are left to stock.
#pragma once

#include <ATen/Dispatch.h>
#include <cfloat>

#include "mylib/override/attempt.h"

namespace mylib::override {

// The gradients of norms of the other orders divide by no power of the norm.
inline bool divides_by_a_power(double ord) { return ord > 1 && ord != 2 && std::isfinite(ord); }

// The default takes no chances. A name asks for our bits.
inline bool may_have_gradient(const Attempt& call, const Tensor& a, const Tensor& b = {}) {
  return !call.is_named || ops::may_be_differentiated(a, b);
}

// The roots of those sums of powers that stock can hold.
struct SafeRoots {
  double least;
  double greatest;

  SafeRoots(at::ScalarType dtype, double power) {
    constexpr double kMostTerms = 0x1p40;  // More than any memory holds.
    const bool wide = dtype == at::kDouble;
    // Stock's sum is 0 only if each term underflows. At the other end, leave room for its error.
    least = std::pow((wide ? DBL_TRUE_MIN : FLT_TRUE_MIN) * kMostTerms, 1 / power);
    greatest = std::pow((wide ? DBL_MAX : FLT_MAX) / 4, 1 / power);
  }
};

// Among the first `count` in memory, of a floating tensor. By default among all.
bool has_entry(const Tensor& x, const auto& is_wanted, std::optional<int64_t> count = {}) {
  const Tensor dense = count ? x : x.contiguous();
  return AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "", [&] {
    const std::span entries(dense.const_data_ptr<scalar_t>(), count.value_or(x.numel()));
    return std::ranges::any_of(entries, is_wanted);
  });
}

// The floors of a norm: of order 2, of those that take no power, of whole orders, and of the rest.
template <Name kName>
const Floors& by_order(double ord) {
  if (ord == 2) return floors<kName>;
  if (ord == 0 || ord == 1 || std::isinf(ord)) return floors<kName + ", p=1">;
  return ord == std::round(ord) ? floors<kName + ", p=3"> : floors<kName + ", p=2.5">;
}

// kOutOfRange if the first result, a root of a sum of these powers of a, or of a - b, has an entry
// that stock might have made 0 or infinite, and a gradient might be taken of it.
inline Outcome check_range(const Attempt& call, double power, const Tensor& a,
                           const Tensor& b = {}) {
  const SafeRoots safe(call.results[0].scalar_type(), power);
  const auto leaves = [&](double root) {
    return (0 < root && root < safe.least) || (safe.greatest < root && root < HUGE_VAL);
  };
  return may_have_gradient(call, a, b) && has_entry(call.results[0], leaves) ? kOutOfRange : kTaken;
}

}  // namespace mylib::override
