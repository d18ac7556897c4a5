// exp and log for vectors, from plain arithmetic alone, so that every instruction set has the same
// bits.
#pragma once

#include <array>
#include <numbers>

#include "mylib/simd/math.h"

namespace mylib {
inline namespace MYLIB_ISA {

// Adding this rounds to a whole number, and leaves that number in the low bits.
template <class T>
inline constexpr T kRounderOf = sizeof(T) == 8 ? 0x1.8p52 : 0x1.8p23;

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

// e^r for |r| <= log(2) / 2, with enough terms that the next is below 2^-53.
MYLIB_INLINE Vec<double> exp_series(Vec<double> r) {
  constexpr int kTerms = 14;
  std::array<Vec<double>, kTerms> terms;
  double factorial = 1;
  unroll<kTerms>([&](int k) MYLIB_LAMBDA {
    terms[k] = splat<Vec<double>>(1 / (factorial *= k == 0 ? 1 : k));
  });
  return polynomial(r, terms);
}

// The same from a minimax fit of degree 5. With its roundings, it is off by under 3 x 2^-24.
MYLIB_INLINE Vec<float> exp_series(Vec<float> r) {
  const Vec<float> high = (((r * 0x1.0fa77cp-7F) + 0x1.573b4ap-5F) * r) + 0x1.555a7p-3F;
  return (((((high * r) + 0x1.fffdc2p-2F) * r) + 0x1.fffff6p-1F) * r) + 1;
}

// exp_below takes an offset in two parts, of which the first is a multiple of this.
inline constexpr double kCoarseUnit = 0x1p-15;
inline constexpr double kLargestOffset = 128;

// e^(x - coarse - fine), for x up to that offset. The difference is never rounded, which at -10
// would cost 3 bits. It is 1 at the offset, and 0 from about the least normal number down.
template <class V>
MYLIB_INLINE V exp_below(V x, V coarse, V fine) {
  using T = LaneOf<V>;
  using Limits = std::numeric_limits<T>;
  constexpr int kBias = Limits::max_exponent - 1;
  constexpr T kBiasedRounder = kRounderOf<T> + kBias;
  // log(2) in two parts. The first is so short that its multiples add to `coarse` exactly.
  constexpr T kHigh = sizeof(T) == 8 ? 0x1.62e42feep-1 : 0x1.62e4p-1;
  constexpr T kLow = sizeof(T) == 8 ? 0x1.a39ef35793c76p-33 : 0x1.7f7d1cp-20;

  const V least = coarse - (kBias * std::numbers::ln2_v<T>);
  x = least > x ? least : x;
  // The result is 2^n e^r.
  const V biased = ((x - coarse) * std::numbers::log2e_v<T>)+kBiasedRounder;
  const V n = biased - kBiasedRounder;
  const V r = (x - add_exact_product(coarse, n, splat<V>(kHigh))) - (fine + (n * kLow));
  return exp_series(r) * as<V>(as<BitsOf<V>>(biased) << (Limits::digits - 1));
}

// For a finite x > 0, log2(x) = whole + s log2_series(s), with |s| < 0.172.
MYLIB_INLINE void split_for_log(Vec<double> x, Vec<double>& whole, Vec<double>& s) {
  using V = Vec<double>;
  using Bits = BitsOf<V>;
  constexpr double kRounder = kRounderOf<double>;
  constexpr uint64_t kFraction = (uint64_t{1} << 52) - 1;
  constexpr auto kRootHalf = __builtin_bit_cast(uint64_t, std::numbers::sqrt2 / 2);
  // x = m 2^whole, with m within a factor of sqrt(2) of 1. A tiny x is first made a normal number.
  const auto tiny = x < 0x1p-1000;
  const Bits shifted = as<Bits>(tiny ? x * 0x1p100 : x) + (as<uint64_t>(1.0) - kRootHalf);
  const V m = as<V>((shifted & kFraction) + kRootHalf);
  whole = as<V>((shifted >> 52) + as<uint64_t>(kRounder)) -
          (tiny ? splat<V>(kRounder + 1123) : splat<V>(kRounder + 1023));
  s = (m - 1) / (m + 1);
}

// From log(m) = 2 atanh(s), with enough terms that the next is below 2^-53.
MYLIB_INLINE Vec<double> log2_series(Vec<double> s) {
  constexpr int kTerms = 10;
  std::array<Vec<double>, kTerms> terms;
  unroll<kTerms>([&](int k) MYLIB_LAMBDA {
    terms[k] = splat<Vec<double>>(2 * std::numbers::log2e / ((2 * k) + 1));
  });
  return polynomial(s * s, terms);
}

// Needs a finite x > 0.
MYLIB_INLINE Vec<double> logarithm(Vec<double> x) {
  Vec<double> whole;
  Vec<double> s;
  split_for_log(x, whole, s);
  return (whole + (s * log2_series(s))) * std::numbers::ln2;
}

}  // namespace MYLIB_ISA
}  // namespace mylib
