// Logarithms, sines and cosines in vectors, with a few more digits than a float64 has.
//
// Torch calls the C library for these, whose results are not always the nearest float64. But
// glibc's are within 0.55 of a last place. So unless the true value is near halfway between two
// float64, which the further digits tell, its result is the nearest, and need not be asked for.
#pragma once

#include <numbers>

#include "mylib/simd/exp.h"
#include "mylib/simd/precise.h"

namespace mylib::random {
inline namespace MYLIB_ISA {

using Doubles = Vec<double>;

// Stands for a value that only the C library can give.
inline constexpr double kInDoubt = std::numeric_limits<double>::quiet_NaN();

using Precise = mylib::Precise<Doubles>;

// Of the margin, 0.05 of a last place is the library's, and under 0.02 our own error for a sine or
// a cosine. For a logarithm they are 0.02 and 0.04. In a tiny sine, each side's pi would show too.
MYLIB_INLINE Doubles as_the_library(Precise x) {
  constexpr double kMargin = 0.075 * 0x1p-52;
  constexpr double kLeastMargin = 0x1p-90;
  const auto power = as<Doubles>(as<BitsOf<Doubles>>(x.nearest()) & (uint64_t{0x7ff} << 52));
  const Doubles margin = fused(power, kMargin, kLeastMargin);
  const Doubles below = x.high + (x.low - margin);
  return below == x.high + (x.low + margin) ? below : splat<Doubles>(kInDoubt);
}

// The sum of coefficient(n) * x^n, for n below N. Two terms a step halve the chain of dependence.
template <int N, auto kCoefficient, int First = 0>
MYLIB_INLINE Doubles series(Doubles x) {
  constexpr double kFirst = kCoefficient(First);
  constexpr double kSecond = kCoefficient(First + 1);
  static_assert(N % 2 == 1);
  if constexpr (First + 1 == N) {
    return splat<Doubles>(kFirst);
  } else {
    return multiply_add(series<N, kCoefficient, First + 2>(x), x * x,
                        multiply_add(x, splat<Doubles>(kSecond), splat<Doubles>(kFirst)));
  }
}

// Of x^(First + 2n) in the series of a sine or a cosine.
template <int First>
constexpr double of_wave(int n) {
  const int power = First + (2 * n);
  double factorial = 1;
  for (int i = 2; i <= power; ++i) factorial *= i;
  return (power % 4 < 2 ? 1 : -1) / factorial;
}

constexpr double of_logarithm(int n) { return 2.0 / ((2 * n) + 3); }

// A normal x up to 1 is 2^exponent * (1 + f). And log(1 + f) is 2 atanh(s), for s = f / (2 + f).
struct Logarithm {
  Doubles exponent;
  Doubles f;
  Doubles s;

  MYLIB_INLINE explicit Logarithm(Doubles x) {
    const auto bits = as<BitsOf<Doubles>>(x);
    const auto halvings = (as<uint64_t>(std::numbers::sqrt2) - bits) >> 52;
    exponent = 0x1p52 - as<Doubles>(halvings | as<uint64_t>(0x1p52));
    f = as<Doubles>(bits + (halvings << 52)) - 1;
    s = f / (2 + f);
  }

  // Within 2^-50 of its size.
  MYLIB_INLINE Doubles estimate() const {
    const Doubles head = multiply_add(exponent, splat<Doubles>(std::numbers::ln2), s + s);
    return multiply_add(s * s * s, series<9, of_logarithm>(s * s), head);
  }

  MYLIB_INLINE Precise precise() const {
    const Doubles z = s * s;
    // What the division lost, times the slope of the series, which comes to 1 / (1 + s).
    const Doubles lost = multiply_add(-s, f, f - (s + s));
    const Doubles rest = multiply_add(s * z, series<11, of_logarithm>(z), lost * ((1 - s) + z));
    return (Precise::of(std::numbers::ln2, kRestOfLn2) * exponent) + Precise{s + s, rest};
  }
};

// The cosine and the sine of an angle from 0 to 2 pi, after `round` has made a float64 of each.
MYLIB_INLINE std::array<Doubles, 2> direction(Doubles angle, auto round) {
  constexpr double kSixth = 1.0 / 6;
  constexpr double kRestOfSixth = 0x1p-54 / 6;
  const Doubles shifted = (angle * (2 / std::numbers::pi)) + kRounderOf<double>;
  const Doubles quarters = shifted - kRounderOf<double>;
  const Doubles x = multiply_add(quarters, splat<Doubles>(-std::numbers::pi / 2), angle);
  const Doubles rest_of_x = quarters * (-kRestOfPi / 2);
  const Precise z = exact_product(x, x);
  const Precise cube = z * x;
  const Precise fourth = z * z;
  Precise sine = Precise{x, cube.high * z.high * series<7, of_wave<5>>(z.high)} +
                 (cube * Precise::of(-kSixth, -kRestOfSixth));
  Precise cosine =
      Precise{splat<Doubles>(1), fourth.high * z.high * series<7, of_wave<6>>(z.high)} +
      Precise{z.high * -0.5, z.low * -0.5} + (fourth * Precise::of(kSixth / 4, kRestOfSixth / 4));
  sine.low = multiply_add(rest_of_x, cosine.high, sine.low);
  cosine.low = multiply_add(-rest_of_x, sine.high, cosine.low);
  const Doubles near_sine = round(sine);
  const Doubles near_cosine = round(cosine);
  const auto sine_after = [&](BitsOf<Doubles> turn) MYLIB_LAMBDA {
    const Doubles size = (turn & 1) != 0 ? near_cosine : near_sine;
    return as<Doubles>(as<BitsOf<Doubles>>(size) ^ ((turn & 2) << 62));
  };
  return {sine_after(as<BitsOf<Doubles>>(shifted) + 1), sine_after(as<BitsOf<Doubles>>(shifted))};
}

}  // namespace MYLIB_ISA
}  // namespace mylib::random
