// Scaling by powers of two, which is exact, keeps float64 work away from overflow and underflow.
#pragma once

#include <algorithm>
#include <cmath>

#include "mylib/reduce/passes.h"
#include "mylib/simd/vector.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

// Whether a float64 sum of products may have overflowed, or lost terms to underflow.
inline bool is_out_of_range(double sum) {
  // Its reciprocal is 2^174 above the least number: room for 53 good bits after 2^63 lost terms.
  constexpr double kSafe = 0x1p900;
  return std::abs(sum) < 1 / kSafe || std::abs(sum) > kSafe;
}

// The power of two that brings `size` near 2^target, as far as one can. Needs target >= 0.
inline double scale_for(double size, int target) {
  constexpr int kMostExponent = 1000;  // The scale and its reciprocal must be normal numbers.
  // From the bits, so that a loop over results can use vectors.
  const int64_t exponent = ((as<int64_t>(size) >> 52) & 0x7ff) - 1023;
  const int64_t power = std::clamp<int64_t>(target - exponent, -kMostExponent, kMostExponent);
  return size == 0 || exponent == 1024 ? 1 : as<double>((power + 1023) << 52);
}

// Each norm times its scale, a power of two that keeps it in range.
struct Norms {
  double* scaled = nullptr;
  double* scale = nullptr;  // Null where all would be 1.

  double* scales(Passes& passes) const { return scale == nullptr ? passes.filled(1) : scale; }
};

// 1 / max(norm, least) for each result, as the product of two factors, since one double cannot hold
// the reciprocal of 1e-320. There `most` is 2^1022 and `rest` is 2e12. Nearly always `rest` is 1.
struct Reciprocals {
  double* most;
  double* rest;

  Reciprocals(Passes& passes, const Norms& norms, double least) : rest(passes.filled(1)) {
    constexpr double kLargest = 0x1p1022;
    const double* scale = norms.scale == nullptr ? rest : norms.scale;
    const auto over_norm = [&](double numerator, int64_t i) {
      const bool clamped = norms.scaled[i] < least * scale[i];
      return (clamped ? numerator : numerator * scale[i]) / (clamped ? least : norms.scaled[i]);
    };
    most = passes.each([&](int64_t i) { return over_norm(1, i); });
    if (passes.input_type != Type::kF64) return;
    for (int64_t i = 0; i < passes.size; ++i) {
      if (1 / kLargest <= most[i] && most[i] <= kLargest) continue;
      most[i] = most[i] > 1 ? kLargest : 1 / kLargest;
      rest[i] = over_norm(1 / most[i], i);
    }
  }

  double times(double factor, int64_t i) const { return factor * most[i] * rest[i]; }
};

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
