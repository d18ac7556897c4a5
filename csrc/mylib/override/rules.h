// The default rules: which calls we run faster than stock. Each weighs what our plan would make of
// a call against what stock is quick at. Where the two are about even, it hands the call on.
#pragma once

#include "mylib/override/attempt.h"

namespace mylib::override {

// A call may still have bad arguments.
bool wins_at_norm(const Request& request);
bool wins_at_spread(const Request& request);
bool wins_at_l1_loss(const Request& request);
bool wins_at_mse_loss(const Request& request);
bool wins_at_dist(const Request& request);
bool wins_at_pairwise_distance(const Request& request);
bool wins_at_cosine(const Request& request);
bool wins_at_sum(const Request& request);
bool wins_at_mean(const Request& request);
bool wins_at_dot(const Request& request);
bool wins_at_vecdot(const Request& request);
bool wins_at_extreme(const Request& request);
bool wins_at_both_extremes(const Request& request);
bool wins_at_extreme_and_position(const Request& request);
bool wins_at_whole_extreme(const Request& request);
bool wins_at_position(const Request& request);
bool wins_at_truth(const Request& request);
bool wins_at_count(const Request& request);
bool wins_at_nansum(const Request& request);
bool wins_at_composite(const Request& request);
bool wins_at_logsumexp(const Request& request);

}  // namespace mylib::override
