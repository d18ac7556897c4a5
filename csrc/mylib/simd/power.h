// pow for vectors of doubles, from plain arithmetic alone. The vector forms of libraries differ
// between instruction sets, and the scalar one is several times slower.
#pragma once

#include <array>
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

// Needs x >= 0 or NaN. The relative error is a few units of 2^-53, times |p| where that is above 1.
MYLIB_INLINE Vec<double> real_power(Vec<double> x, double p) {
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

  // x = m 2^e, with m within a factor of sqrt(2) of 1. A tiny x is first made a normal number.
  const auto tiny = x < 0x1p-1000;
  const Bits shifted = as<Bits>(tiny ? x * 0x1p100 : x) + (as<uint64_t>(1.0) - kRootHalf);
  const V m = as<V>((shifted & kFraction) + kRootHalf);
  const V e = as<V>((shifted >> 52) + as<uint64_t>(kRounder)) -
              (tiny ? splat<V>(kRounder + 1123) : splat<V>(kRounder + 1023));

  // log m = 2 atanh(s), with |s| < 0.172.
  const V s = (m - 1) / (m + 1);
  std::array<V, kAtanhTerms> of_atanh;
  unroll<kAtanhTerms>(
      [&](int i) MYLIB_LAMBDA { of_atanh[i] = splat<V>(2 * std::numbers::log2e / ((2 * i) + 1)); });
  const V log_m = s * polynomial(s * s, of_atanh);

  // p log2(x) = n + r. The product of e and the high half of p is exact, so r keeps its digits.
  const auto p_high = as<double>(as<uint64_t>(p) & (~uint64_t{0} << 27));
  const V large = e * p_high;
  const V small = (e * (p - p_high)) + (log_m * p);
  const V n = (large + small + kRounder) - kRounder;
  const V t = ((large - n) + small) * std::numbers::ln2;

  std::array<V, kExpTerms> of_exp;
  double factorial = 1;
  unroll<kExpTerms>([&](int i)
                        MYLIB_LAMBDA { of_exp[i] = splat<V>(1 / (factorial *= i == 0 ? 1 : i)); });
  // 2^n in two factors, each a normal number.
  const V half = ((n * 0.5) + kRounder) - kRounder;
  const auto two_to = [](V whole)
                          MYLIB_LAMBDA { return as<V>((as<Bits>(whole + kRounder) + 1023) << 52); };
  const V result = polynomial(t, of_exp) * two_to(half) * two_to(n - half);

  const V infinity = highest<V>();
  const V in_range = n > kBeyondRange ? infinity : (n < -kBeyondRange ? V{} : result);
  const V at_ends = p > 0 ? x : (x == 0 ? infinity : (x == infinity ? V{} : x));
  return ((x > 0) & (x < infinity)) ? in_range : at_ends;
}

}  // namespace MYLIB_ISA
}  // namespace mylib
