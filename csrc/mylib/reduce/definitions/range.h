// Scaling by powers of two, which is exact, keeps float64 work away from overflow and underflow.
#pragma once

#include <algorithm>
#include <cmath>

#include "mylib/reduce/passes.h"
#include "mylib/simd/vector.h"

namespace mylib::kernels {
inline namespace MYLIB_ISA {

// Whether a float64 sum of products may have overflowed, or lost terms to underflow.
inline bool is_out_of_range(double sum) {
  return std::abs(sum) < 0x1p-900 || std::abs(sum) > 0x1p900;
}

// The power of two that brings `size` near 2^target, as far as one can.
inline double scale_for(double size, int target) {
  if (size == 0 || !std::isfinite(size)) return 1;
  return std::ldexp(1.0, std::clamp(target - std::ilogb(size), -1000, 1000));
}

// Each norm times its scale, a power of two that keeps it in range.
struct Norms {
  double* scaled;
  double* scale = nullptr;  // Null where all would be 1.

  double* scales(Group& group) const { return scale == nullptr ? group.filled(1) : scale; }
};

// 1 / max(norm, least) for each result, as `most` times `rest`. Nearly always the rest is 1. But
// one double cannot hold the reciprocal of 1e-320, which is 2^1022 times 2e12.
struct Reciprocals {
  double* most;
  double* rest;

  Reciprocals(Group& group, const Norms& norms, double least) : rest(group.filled(1)) {
    constexpr double kLargest = 0x1p1022;
    const double* scale = norms.scale == nullptr ? rest : norms.scale;
    const auto over_norm = [&](double numerator, int64_t i) {
      const bool clamped = norms.scaled[i] < least * scale[i];
      return (clamped ? numerator : numerator * scale[i]) / (clamped ? least : norms.scaled[i]);
    };
    most = group.each([&](int64_t i) { return over_norm(1, i); });
    if (group.input_type != Type::kF64) return;
    for (int64_t i = 0; i < group.size; ++i) {
      if (1 / kLargest <= most[i] && most[i] <= kLargest) continue;
      most[i] = most[i] > 1 ? kLargest : 1 / kLargest;
      rest[i] = over_norm(1 / most[i], i);
    }
  }

  double times(double factor, int64_t i) const { return factor * most[i] * rest[i]; }
};

}  // namespace MYLIB_ISA
}  // namespace mylib::kernels
