// cdist and pdist: how ATen's arguments become requests, the default rules, and how those run.
//
// torch.cdist calls _euclidean_dist if it wants a matrix product, and _cdist_forward if it wants
// differences. Each has a derivative of its own, so the graph stays stock's.
#pragma once

#include "mylib/override/attempt.h"

namespace mylib::override {

Request of_product_distances(const Tensor& a, const Tensor& b);
Attempt run_product_distances(Level level, const Request& request);

Request of_cdist(const Tensor& a, const Tensor& b, double p, std::optional<int64_t> mode);
Attempt run_cdist(Level level, const Request& request);

Request of_pdist(const Tensor& self, double p);
Attempt run_pdist(Level level, const Request& request);

// In distance_rules.cpp.
bool wins_at_product_distances(const Request& request);
bool wins_at_cdist(const Request& request);
bool wins_at_pdist(const Request& request);

}  // namespace mylib::override
