// The checks of elements: how ATen's arguments become requests, the default rules, and how
// the requests run.
#pragma once

#include "mylib/override/attempt.h"

namespace mylib::override {

Request of_elements(const Tensor& self);
bool wins_at_isnan(const Request& request);
Attempt run_isnan(Level level, const Request& request);
Attempt run_isinf(Level level, const Request& request);
Attempt run_isfinite(Level level, const Request& request);

Request of_closeness(const Tensor& self, const Tensor& other, double rtol, double atol,
                     bool equal_nan);
Attempt run_isclose(Level level, const Request& request);
Attempt run_allclose(Level level, const Request& request);

Request of_equal(const Tensor& self, const Tensor& other);
bool wins_at_equal(const Request& request);
Attempt run_equal(Level level, const Request& request);

}  // namespace mylib::override
