// Selections: how ATen's arguments become requests, the default rules, and how the requests run.
#pragma once

#include "mylib/override/attempt.h"

namespace mylib::override {

inline constexpr ops::Reads<int64_t> kK{"k"};
inline constexpr ops::Reads<bool> kSorted{"sorted"};
inline constexpr ops::Reads<bool> kIgnoreNan{"ignore_nan"};

// A request has one dim, which is in range and not negative, or none for the whole tensor.
inline int64_t row_length(const ops::Call& call) {
  return call.dims.empty() || call.self.dim() == 0 ? call.self.numel()
                                                   : call.self.size(call.dims[0]);
}

// The results are sorted whether or not that is asked for.
Request of_topk(const Tensor& self, c10::SymInt k, int64_t dim, bool largest, bool sorted);

inline constexpr ops::Reads<bool> kDescending{"descending"};
inline constexpr ops::Reads<bool> kStable{"stable"};
// Stable, whether or not that is asked for.
Request of_sort(const Tensor& self, std::optional<bool> stable, int64_t dim, bool descending);
Attempt run_sort(Level level, const Request& request);

Request of_kthvalue(const Tensor& self, c10::SymInt k, int64_t dim, bool keepdim);
Attempt run_kthvalue(Level level, const Request& request);

// Median and nanmedian, of the whole tensor or along a dimension.
template <bool IgnoreNan>
Request of_median(const Tensor& self);
template <bool IgnoreNan>
Request of_median_along(const Tensor& self, int64_t dim, bool keepdim);
Attempt run_median(Level level, const Request& request);

// Q is a number, or a reference to a tensor.
template <bool IgnoreNan, class Q>
Request of_quantile(const Tensor& self, Q q, std::optional<int64_t> dim, bool keepdim,
                    std::string_view interpolation);
Attempt run_quantile(Level level, const Request& request);

Request of_nonzero(const Tensor& self);
Attempt run_nonzero(Level level, const Request& request);

// In selection_rules.cpp.
bool wins_at_topk(const Request& request);
bool wins_at_sort(const Request& request);
bool wins_at_rank(const Request& request);
bool wins_at_median(const Request& request);
bool wins_at_quantile(const Request& request);
bool wins_at_nonzero(const Request& request);

}  // namespace mylib::override
