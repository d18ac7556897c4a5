// How to run the composite operators that are not just one of ours.
#pragma once

#include "mylib/override/attempt.h"

namespace mylib::override {

Attempt run_l1_loss(Level level, const Request& request);
Attempt run_pairwise_distance(Level level, const Request& request);

}  // namespace mylib::override
