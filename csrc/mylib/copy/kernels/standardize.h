#pragma once

#include <cstdint>

#include "mylib/base/type.h"
#include "mylib/simd/isa.h"

namespace mylib::copy {

// Means and standard deviations that repeat every `period` elements. Each array goes on for
// kPatternPadding elements past one period, and has the type of the result.
struct Pattern {
  const char* mean;
  const char* std;
  int64_t period;
};

inline constexpr int64_t kPatternPadding = 16;  // The widest vector of float32.

// to[i] = (from[i] - mean[i]) / std[i], for dense arrays that do not overlap. The pattern starts at
// `phase`. From uint8 or float32 to float32, or from float64 to float64.
MYLIB_DECLARE_PER_ISA(standardize, void(char* to, const char* from, Type from_type, int64_t count,
                                        const Pattern& pattern, int64_t phase));

}  // namespace mylib::copy
