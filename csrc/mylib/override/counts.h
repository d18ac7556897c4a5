// Counts and sums by bin or label: how ATen's arguments become requests, the default rules, and how
// the requests run.
#pragma once

#include "mylib/override/attempt.h"

namespace mylib::override {

Request of_histc(const Tensor& self, int64_t bins, const at::Scalar& min, const at::Scalar& max);
bool wins_at_histc(const Request& request);
Attempt run_histc(Level level, const Request& request);

Request of_bincount(const Tensor& self, const std::optional<Tensor>& weights,
                    c10::SymInt minlength);
bool wins_at_bincount(const Request& request);
Attempt run_bincount(Level level, const Request& request);

// Self is const unless the operator works in place. The default rule is a part of the run, since a
// bad index must change nothing even in a call that we hand on.
template <class Self>
Request of_index_add(Self& self, int64_t dim, const Tensor& index, const Tensor& source,
                     const at::Scalar& alpha);
Attempt run_index_add(Level level, const Request& request);
Attempt run_index_add_in_place(Level level, const Request& request);

}  // namespace mylib::override
