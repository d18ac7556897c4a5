// pow for vectors of doubles, from plain arithmetic alone. The vector forms of libraries differ
// between instruction sets, and the scalar one is several times slower.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "mylib/simd/exp.h"

namespace mylib {
inline namespace MYLIB_ISA {

// An exponent in two parts. The first is so short that its product with that of a double is exact.
struct Exponent {
  double high;
  double low;

  static MYLIB_INLINE Exponent of(double p) {
    const auto high = as<double>(as<uint64_t>(p) & (~uint64_t{0} << 27));
    return {high, p - high};
  }
  // With more digits than 1 / p has, whose rounding would come out of a power multiplied by the
  // logarithm of the result.
  static MYLIB_INLINE Exponent of_root(double order) {
    // A smaller order has the same roots, 0, 1 or infinity, and may have no reciprocal.
    const double p = std::copysign(std::max(std::abs(order), 0x1p-900), order);
    const double high = of(1 / p).high;
    return {high, std::fma(-high, p, 1) / p};
  }
};

// Raises up to kMostPowers vectors in place. Each step runs over all of them before the next, since
// a core cannot see past one whole chain of operations to the next.
inline constexpr int kMostPowers = 16;

// Needs x >= 0 or NaN. The relative error is a few units of 2^-53, times |p| where that is above 1.
__attribute__((noinline)) inline void real_powers(Vec<double>* values, int count,
                                                  Exponent exponent) {
  using V = Vec<double>;
  using Bits = BitsOf<V>;
  constexpr double kRounder = kRounderOf<double>;
  constexpr double kBeyondRange = 1100;  // An exponent that gives infinity, or negated 0.

  const double p = exponent.high + exponent.low;
  std::array<V, kMostPowers> whole;
  std::array<V, kMostPowers> part;
  for (int i = 0; i < count; ++i) split_for_log(values[i], whole[i], part[i]);
  for (int i = 0; i < count; ++i) part[i] = part[i] * p * log2_series(part[i]);
  for (int i = 0; i < count; ++i) {
    // p log2(x) = n + r. The large part is exact, so r keeps its digits.
    const V large = whole[i] * exponent.high;
    const V small = (whole[i] * exponent.low) + part[i];
    const V n = (large + small + kRounder) - kRounder;
    const V bounded = n > kBeyondRange ? splat<V>(kBeyondRange)
                                       : (n < -kBeyondRange ? splat<V>(-kBeyondRange) : n);
    whole[i] = bounded;
    part[i] = bounded == n ? ((large - n) + small) * std::numbers::ln2 : V{};
  }
  const V at_zero = p > 0 ? V{} : highest<V>();
  const V at_infinity = p > 0 ? highest<V>() : V{};
  for (int i = 0; i < count; ++i) {
    // 2^n in two factors, each a normal number. The low bits here hold n plus twice the bias.
    const auto biased = as<Bits>(whole[i] + (kRounder + (2 * 1023)));
    const Bits first = (biased >> 1) << 52;
    const V result = exp_series(part[i]) * as<V>(first) * as<V>((biased << 52) - first);
    const V x = values[i];
    values[i] = x == 0 ? at_zero : (x == highest<V>() ? at_infinity : (x == x ? result : x));
  }
}

// Whether `powers` gets by with multiplications, which for up to 16 factors beat `real_powers`, and
// at most one square root and one division.
MYLIB_INLINE bool is_simple_power(double p) {
  constexpr double kMostFactors = 16;
  return std::abs(p) <= kMostFactors && 2 * p == static_cast<int>(2 * p);
}

// As real_powers, for any p.
__attribute__((noinline)) inline void powers(Vec<double>* values, int count, double p) {
  if (!is_simple_power(p)) return real_powers(values, count, Exponent::of(p));
  const auto halves = static_cast<int>(2 * std::abs(p));
  for (int i = 0; i < count; ++i) {
    const Vec<double> base = values[i];
    Vec<double> result =
        halves % 2 != 0 ? square_root(base) : (halves == 0 ? splat<Vec<double>>(1) : base);
    for (int left = (halves - 1) / 2; left > 0; --left) result *= base;
    values[i] = p < 0 ? 1 / result : result;
  }
}

}  // namespace MYLIB_ISA
}  // namespace mylib
