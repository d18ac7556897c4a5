// Stock's gradient of a norm or a deviation takes powers of the result, which leave the range about
// where stock's own sum of powers does. The 16-norm of [1e-4, 1e-4] is 0 in stock's float32, so its
// gradient is masked to 0. Given our accurate 1.04e-4, the same formula makes 0 times infinity. At
// the other end, it makes a gradient that is finite and wrong. Such calls are left to stock.
#pragma once

#include "mylib/override/attempt.h"

namespace mylib::override {

// The gradients of norms of the other orders divide by no power of the norm.
inline bool divides_by_a_power(double ord) { return ord > 1 && ord != 2 && std::isfinite(ord); }

// As is_differentiated, and also wherever the tensors that reach a kernel would not show it.
bool may_be_differentiated(const ops::Call& call);

// The default takes no chances. A name asks for our bits.
inline bool may_have_gradient(Level level, const ops::Call& call) {
  return level != Level::kAlways || may_be_differentiated(call);
}

// The roots of those sums of powers that stock can hold.
struct SafeRoots {
  SafeRoots(at::ScalarType dtype, double power);

  double least;
  double greatest;
};

// As run_ours, for a norm, and for a variance or a standard deviation with or without the mean.
Attempt run_norm(Level level, const Request& request);
Attempt run_variance(Level level, const Request& request);
Attempt run_deviation(Level level, const Request& request);

}  // namespace mylib::override
