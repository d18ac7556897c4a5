// Matrix products that are bound by memory: a few float32 vectors against a large matrix.
#pragma once

#include "mylib/override/attempt.h"

namespace mylib::override {

// All others are handed on at once.
bool concerns_product(Level level, const Tensor& a, const Tensor& b);
Request of_product(const Tensor& a, const Tensor& b);
Attempt run_product(Level level, const Request& request);

}  // namespace mylib::override
