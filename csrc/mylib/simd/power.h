// pow for vectors of doubles, from plain arithmetic alone. The vector forms of libraries differ
// between instruction sets, and the scalar one is several times slower.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "mylib/simd/math.h"

namespace mylib {
inline namespace MYLIB_ISA {

// Estrin's scheme, whose chains of dependence are short.
template <class V, size_t N>
MYLIB_INLINE V polynomial(V x, const std::array<V, N>& coefficients) {
  if constexpr (N == 1) {
    return coefficients[0];
  } else {
    std::array<V, (N + 1) / 2> paired;
    paired.back() = coefficients.back();
    unroll<N / 2>([&](int i) MYLIB_LAMBDA {
      paired[i] = coefficients[2 * i] + (coefficients[(2 * i) + 1] * x);
    });
    return polynomial(x * x, paired);
  }
}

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
  // Adding this rounds to a whole number, and leaves that number in the low bits.
  constexpr double kRounder = 0x1.8p52;
  constexpr uint64_t kFraction = (uint64_t{1} << 52) - 1;
  constexpr auto kRootHalf = __builtin_bit_cast(uint64_t, std::numbers::sqrt2 / 2);
  // Of the two series, enough that the next term is below 2^-53.
  constexpr int kAtanhTerms = 10;
  constexpr int kExpTerms = 14;
  constexpr double kBeyondRange = 1100;  // An exponent that gives infinity, or negated 0.

  const double p = exponent.high + exponent.low;
  std::array<V, kMostPowers> whole;
  std::array<V, kMostPowers> part;
  for (int i = 0; i < count; ++i) {
    // x = m 2^e, with m within a factor of sqrt(2) of 1. A tiny x is first made a normal number.
    const V x = values[i];
    const auto tiny = x < 0x1p-1000;
    const Bits shifted = as<Bits>(tiny ? x * 0x1p100 : x) + (as<uint64_t>(1.0) - kRootHalf);
    const V m = as<V>((shifted & kFraction) + kRootHalf);
    whole[i] = as<V>((shifted >> 52) + as<uint64_t>(kRounder)) -
               (tiny ? splat<V>(kRounder + 1123) : splat<V>(kRounder + 1023));
    part[i] = (m - 1) / (m + 1);
  }
  for (int i = 0; i < count; ++i) {
    // log m = 2 atanh(s), with |s| < 0.172.
    const V s = part[i];
    std::array<V, kAtanhTerms> of_atanh;
    unroll<kAtanhTerms>([&](int k) MYLIB_LAMBDA {
      of_atanh[k] = splat<V>(2 * std::numbers::log2e / ((2 * k) + 1));
    });
    part[i] = s * p * polynomial(s * s, of_atanh);
  }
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
    std::array<V, kExpTerms> of_exp;
    double factorial = 1;
    unroll<kExpTerms>(
        [&](int k) MYLIB_LAMBDA { of_exp[k] = splat<V>(1 / (factorial *= k == 0 ? 1 : k)); });
    // 2^n in two factors, each a normal number. The low bits here hold n plus twice the bias.
    const auto biased = as<Bits>(whole[i] + (kRounder + (2 * 1023)));
    const Bits first = (biased >> 1) << 52;
    const V result = polynomial(part[i], of_exp) * as<V>(first) * as<V>((biased << 52) - first);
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
