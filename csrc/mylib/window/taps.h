// The taps along one dimension, and those that torch's pools and resizes have.
#pragma once

#include <optional>
#include <vector>

#include "mylib/window/kernels/kernels.h"

namespace mylib::window {

// So that positions fit 32 bits. The second is for each number of a Slide.
inline constexpr int64_t kLongestTable = int64_t{1} << 30;
inline constexpr int64_t kLongestSlide = int64_t{1} << 15;

// The members are those of a TapTable. In each window the positions never fall, and from one window
// to the next neither the first nor the last does.
struct Taps {
  int64_t inputs = 1;
  int64_t outputs = 1;
  std::vector<int32_t> positions;
  std::vector<double> weights;
  std::vector<int64_t> starts;
  Slide slide{};
  Span counted{};
  int precision = 0;

  // Whether each result is the input at its place, so that no pass is needed.
  bool change_nothing() const;
  // The positions that these windows read, and at least one.
  Span reach(Span windows) const;
  bool operator==(const Taps& other) const {
    return positions == other.positions && weights == other.weights;
  }
};

// With weights of 1. By default no sum is scaled.
Taps sliding(int64_t inputs, int64_t outputs, const Slide& slide,
             std::optional<Span> counted = std::nullopt);

// Those of the backward pass of a sum. Sliding ones must have no dilation.
Taps transposed(const Taps& taps);

// The same table as two: the first picks the inputs that the second reads.
struct Skipping {
  Taps picks;
  Taps then;
};
// Empty unless many inputs are skipped.
std::optional<Skipping> skipping(const Taps& taps);

// One dimension of torch's interpolate. The coordinates are rounded as torch rounds them, so that
// the same pixels get the same weights.
struct Resize {
  int64_t inputs;
  int64_t outputs;
  std::optional<double> factor;  // As the user gave it. It need not be the ratio of the sizes.
  bool align_corners = false;
  bool in_float64 = false;
  bool fused = true;  // Whether a product and a sum round once.
};

enum class Kernel : uint8_t {
  kNearest,
  kNearestExact,
  kLinear,
  kCubic,
  kSmoothLinear,
  kSmoothCubic
};
constexpr bool is_nearest(Kernel kernel) { return kernel <= Kernel::kNearestExact; }
constexpr bool is_smooth(Kernel kernel) { return kernel >= Kernel::kSmoothLinear; }

// Torch has two ways to the nearest pixel, which seldom differ. Its kernel for channels-last and
// small results has `the_other`, and so has its backward pass.
Taps resizing(Kernel kernel, const Resize& resize, bool the_other = false);

// For Rule::kByteSum, with torch's rounding. Empty if the last bit of a weight could change that.
std::optional<Taps> in_fixed_point(const Taps& taps);

}  // namespace mylib::window
