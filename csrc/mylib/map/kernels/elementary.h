// The exponential and the logarithm, in the parts from which other functions are put together
// before their one rounding. All is written once for float32 and float64 lanes.
#pragma once

#include <numbers>

#include "mylib/map/kernels/fits.h"
#include "mylib/simd/precise.h"
#include "mylib/simd/rounding.h"

namespace mylib::map {
inline namespace MYLIB_ISA {

template <class V>
inline constexpr bool kIsDouble = std::is_same_v<LaneOf<V>, double>;

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// One of the polynomials in fits.h.
template <const auto& kFit, class V>
MYLIB_INLINE V fitted(V x) {
  // NOLINTNEXTLINE(readability-redundant-parentheses): clang puts its own around kFit.
  constexpr auto kTerms = std::get<size_t{kIsDouble<V>}>(kFit);
  V sum = splat<V>(kTerms.back());
#pragma GCC unroll 32
  for (size_t k = 2; k <= kTerms.size(); ++k) sum = fused(sum, x, kTerms[kTerms.size() - k]);
  return sum;
}

// e^x = 2^n (1 + r + rest).
template <class V>
struct Exponential {
  // An argument is cut off at this size. By then e^x, or even x e^x, is 0 or infinite.
  static constexpr LaneOf<V> kLimit = kIsDouble<V> ? 800 : 120;
  V n;
  V r;
  V rest;

  // Needs x within the limits, or NaN.
  static MYLIB_INLINE Exponential within_limits(Precise<V> x) {
    const auto ln2 = Precise<V>::of(std::numbers::ln2, kRestOfLn2);
    const V n = fused(x.high, std::numbers::log2e, kRounderOf<LaneOf<V>>) - kRounderOf<LaneOf<V>>;
    const V r = fused(n, -ln2.high, x.high);  // Exact.
    const V small = fused(n, -ln2.low, x.low);
    const V t = r + small;
    return {n, r, fused(t * t, fitted<kExpFit>(t), small)};
  }
  static MYLIB_INLINE Exponential of(V x) {
    return within_limits({at_most(at_least(x, -kLimit), kLimit), V{}});
  }
  static MYLIB_INLINE Exponential of(Precise<V> x) {
    return within_limits(
        {at_most(at_least(x.high, -kLimit), kLimit), where(abs(x.high) < kLimit, x.low, 0)});
  }
  // Of an x that is 0 or below.
  static MYLIB_INLINE Exponential falling(V x) {
    return within_limits({at_least(x, -kLimit), V{}});
  }

  MYLIB_INLINE V value() const { return scaled(1 + (r + rest), n); }

  // Without the power of two.
  MYLIB_INLINE Precise<V> factor() const {
    const auto [high, low] = ordered_sum(splat<V>(1), r);
    return ordered_sum(high, low + rest);
  }

  // Slower than `value`, but exact where the true value fits.
  MYLIB_INLINE V nearest() const { return scaled(factor().high, n); }

  // e^x - 1. Needs 2^n to be a normal number.
  MYLIB_INLINE V less_one() const {
    const V unit = two_to_the(n);
    return fused(unit, rest, fused(unit, r, unit - 1));
  }
};

template <class V>
MYLIB_INLINE V exponential(V x) {
  return Exponential<V>::of(x).value();
}

// e^-|x|
template <class V>
MYLIB_INLINE V decay(V x) {
  return Exponential<V>::falling(-abs(x)).value();
}

// Beyond this size, e^-x is far below a rounding of 1.
inline constexpr double kSaturated = 40;

// x = 2^n (1 + f), where 1 + f is within a factor of sqrt(2) of 1.
template <class V>
struct Logarithm {
  using T = LaneOf<V>;
  V n;
  V f;

  static MYLIB_INLINE auto is_usual(V x) {
    return (x >= std::numeric_limits<T>::min()) & (x < highest<V>());
  }
  static MYLIB_INLINE Logarithm of_usual(V x) {
    using Bits = BitsOf<V>;
    const auto root_half = as<Bits>(splat<V>(std::numbers::sqrt2 / 2));
    const Bits shifted = as<Bits>(x) + (as<Bits>(splat<V>(1)) - root_half);
    const V biased = as<V>((shifted >> kFractionBits<V>) | as<Bits>(splat<V>(kRounderOf<T>)));
    const Bits fraction = shifted & ((Unsigned<sizeof(T)>{1} << kFractionBits<V>)-1);
    return {biased - (kRounderOf<T> + kExponentBias<V>), as<V>(fraction + root_half) - 1};
  }
  // Also of a denormal number.
  static MYLIB_INLINE Logarithm of(V x) {
    const auto is_tiny = x < std::numeric_limits<T>::min();
    const auto [n, f] = of_usual(where(is_tiny, x * 0x1p60, x));
    return {where(is_tiny, n - 60, n), f};
  }

  // The sum is log(x), with a third of a rounding for its error. The second part is not tiny.
  MYLIB_INLINE Precise<V> parts() const {
    // log(1 + f) = 2 atanh(s), and 2s = f - s f.
    const V s = f / (2 + f);
    const V z = s * s;
    return after_exponent({f, s * fused(z, fitted<kLogFit>(z), -f)});
  }

  // With about 12 more bits than a lane has.
  MYLIB_INLINE Precise<V> precise() const {
    const V inverse = 1 / (2 + f);
    const V s = f * inverse;
    const V lost = fused(-s, f, fused(s, -2, f)) * (inverse + inverse);  // From 2s.
    const Precise<V> z = exact_product(s, s);
    const auto two_thirds = Precise<V>::of(2.0 / 3, 0x1p-53 / 3);
    const V fit = fitted<kFineLogFit>(z.high);
    const V series = fused(z.high, fit, two_thirds.high);
    const V series_lost = fused(z.high, fit, two_thirds.high - series) + two_thirds.low;
    return after_exponent(Precise<V>{s + s, fused(lost, fused(z.high, z.high, z.high), lost)} +
                          (z * s * Precise<V>{series, series_lost}));
  }

 private:
  MYLIB_INLINE Precise<V> after_exponent(Precise<V> of_fraction) const {
    // log(2) in two parts, of which the first is so short that its multiples are exact.
    constexpr T kHigh = kIsDouble<V> ? 0x1.62e42feep-1 : 0x1.62e4p-1;
    constexpr T kLow = (std::numbers::ln2 - kHigh) + kRestOfLn2;
    const V high = fused(n, kHigh, of_fraction.high);
    return {high, (fused(n, kHigh, -high) + of_fraction.high) + fused(n, kLow, of_fraction.low)};
  }
};

// `usual`, where x is finite and above 0. Elsewhere what any logarithm of x is.
template <class V>
MYLIB_INLINE V at_the_ends_of_log(V x, V usual) {
  const V not_positive = where(x == 0, -highest<V>(), kNan);
  return where(x > 0, where(x < highest<V>(), usual, x), not_positive);
}

template <class V>
MYLIB_INLINE V natural_log(V x) {
  return at_the_ends_of_log(x, Logarithm<V>::of(x).parts().nearest());
}

// Needs x above -1 and below 2^100, or NaN.
template <class V>
MYLIB_INLINE V usual_log1p(V x) {
  const V n = Logarithm<V>::of_usual(1 + x).n;
  const V unit = two_to_the(-n);
  const V f = fused(x, unit, unit - 1);
  const auto [high, low] = Logarithm<V>{n, f}.parts();
  return high + (low + fused(x, unit, (unit - 1) - f));
}

}  // namespace MYLIB_ISA
}  // namespace mylib::map
