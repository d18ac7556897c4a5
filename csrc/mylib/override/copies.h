// Copies between layouts: how ATen's arguments become requests, the default rules, and how the
// requests run.
#pragma once

#include "mylib/ops/tensors.h"
#include "mylib/override/attempt.h"

namespace mylib::override {

// Stock moves fewer elements in the time that it takes us to plan.
inline constexpr int64_t kLeastCopied = 4096;

// Most calls of copy_ are small, or between equal layouts. They are no concern of ours.
inline bool concerns_copy(Level level, const Tensor& self, const Tensor& source,
                          bool /*non_blocking*/) {
  if (!ops::is_plain(self) || (level != Level::kAlways && self.numel() < kLeastCopied))
    return false;
  if (!ops::is_plain(source) || source.numel() <= 1) return false;
  if (self.numel() != source.numel()) return true;
  return !(self.is_contiguous() && source.is_contiguous()) &&
         !(self.strides() == source.strides() && self.is_non_overlapping_and_dense());
}

// The source's strides once it is broadcast to `sizes`.
at::DimVector broadcast_strides(const Tensor& source, at::IntArrayRef sizes);

// The request's `self` is the source, and its `out` the destination.
Request of_copy(Tensor& self, const Tensor& source, bool non_blocking);
Attempt run_copy(Level level, const Request& request);

Request of_roll(const Tensor& self, c10::SymIntArrayRef shifts, at::IntArrayRef dims);
Attempt run_roll(Level level, const Request& request);

// pixel_shuffle moves channels into the plane, and pixel_unshuffle moves them back.
template <bool ToPlane>
Request of_pixel_shuffle(const Tensor& self, int64_t factor);
Attempt run_pixel_shuffle(Level level, const Request& request);

// In copy_rules.cpp.
bool wins_at_copy(const Request& request);
bool wins_at_roll(const Request& request);
bool wins_at_pixel_shuffle(const Request& request);

}  // namespace mylib::override
