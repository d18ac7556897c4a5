// Stock's gradient of a norm or a deviation divides by a power of the result, and is masked where
// the result is 0. The 16-norm of [1e-4, 1e-4] is 0 in stock's float32, so its gradient is 0. Given
// our accurate 1.04e-4, the same formula makes 0 times infinity. Such a call is left to stock.
#pragma once

#include "mylib/override/attempt.h"

namespace mylib::override {

// Whether the attempt's first result, the root of a sum of these powers, has an entry that stock
// might have flushed to 0, and a gradient might be taken of it.
bool gradient_may_underflow(Level level, const ops::Call& call, const Attempt& attempt,
                            double power);

}  // namespace mylib::override
