// Stock's gradient of a norm or a deviation divides by a power of the result, and is masked where
// the result is 0. The 16-norm of [1e-4, 1e-4] is 0 in stock's float32, so its gradient is 0. Given
// our accurate 1.04e-4, the same formula makes 0 times infinity. Such a call is left to stock.
#pragma once

#include "mylib/override/attempt.h"

namespace mylib::override {

// The gradients of norms of the other orders divide by no power of the norm.
inline bool divides_by_a_power(double ord) { return ord > 1 && ord != 2 && std::isfinite(ord); }

// Not every derivative shows below autograd, so the default assumes one. A name asks for our bits.
inline bool may_have_gradient(Level level, const ops::Call& call) {
  return level != Level::kAlways || is_differentiated(call);
}

// The root of a sum of these powers, below which stock's might be 0.
double least_safe_root(at::ScalarType dtype, double power);

// As run_ours, for a norm and for a standard deviation.
Attempt run_norm(Level level, const Request& request);
Attempt run_deviation(Level level, const Request& request);

}  // namespace mylib::override
