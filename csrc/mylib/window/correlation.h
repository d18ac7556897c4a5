// What a filter and its backward pass have in common.
#pragma once

#include "mylib/window/box.h"

namespace mylib::window {

inline constexpr size_t kSample = 0;
inline constexpr size_t kChannel = 1;
inline constexpr size_t kSlice = 2;
inline constexpr size_t kRow = 3;
inline constexpr size_t kColumn = 4;

// Result i reads the input at i * strides + offset, for the offset of each tap. What lies outside
// the input is 0. A channel reads from the `fan_in` that start at channel / fan_out * fan_in.
struct Correlation {
  Box to;
  Box from;
  Shape strides{1, 1, 1, 1, 1};
  int64_t fan_in = 1;
  int64_t fan_out = 1;
  std::vector<Shape> offsets;
  std::vector<double> weights;  // For each channel, those of all the taps.
  std::vector<double> biases;
};

// Returns false, having written nothing, if one window is too large for a thread's scratch memory.
bool correlate(Correlation problem);

}  // namespace mylib::window
