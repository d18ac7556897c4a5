// Counts and sums by bin or label: how ATen's arguments become requests, and how those run.
#pragma once

#include "mylib/override/attempt.h"

namespace mylib::override {

Request of_histc(const Tensor& self, int64_t bins, const at::Scalar& min, const at::Scalar& max);
Attempt run_histc(Level level, const Request& request);

Request of_bincount(const Tensor& self, const std::optional<Tensor>& weights, c10::SymInt minlength);
Attempt run_bincount(Level level, const Request& request);

// Self is const unless the operator works in place.
template <class Self>
Request of_index_add(Self& self, int64_t dim, const Tensor& index, const Tensor& source,
                     const at::Scalar& alpha);
Attempt run_index_add(Level level, const Request& request);
Attempt run_index_add_in_place(Level level, const Request& request);

}  // namespace mylib::override
