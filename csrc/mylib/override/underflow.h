// Stock's gradient of a norm or a deviation divides by a power of the result, and is masked where
// the result is 0. The 16-norm of [1e-4, 1e-4] is 0 in stock's float32, so its gradient is 0. Given
// our accurate 1.04e-4, the same formula makes 0 times infinity. Such a call is left to stock.
#pragma once

#include "mylib/override/attempt.h"

namespace mylib::override {

// As run_ours, for a norm and for a standard deviation.
Attempt run_norm(Level level, const Request& request);
Attempt run_deviation(Level level, const Request& request);

}  // namespace mylib::override
