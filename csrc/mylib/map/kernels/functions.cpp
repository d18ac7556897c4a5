// The functions of C's <math.h>.
#include <cmath>

#include "mylib/map/kernels/define.h"
#include "mylib/map/kernels/elementary.h"

namespace mylib::map {
namespace {

using enum Function;

template <Function>
struct Of {};

template <>
struct Of<kExp> : Description<1, 3> {
  static MYLIB_INLINE auto apply(auto x) { return exponential(x); }
};

template <>
struct Of<kExpm1> : Description<1, 4> {
  template <class V>
  static MYLIB_INLINE V apply(V x) {
    const auto e = Exponential<V>::of(at_least(x, -kSaturated));
    return where(x > kSaturated, e.value(), where(x == 0, x, e.less_one()));
  }
};

// To a base of 2 or 10, or else e.
template <int Base>
struct ToBase : Description<1, 4> {
  template <class V>
  static MYLIB_INLINE V of(Logarithm<V> x) {
    using P = Precise<V>;
    if constexpr (Base == 2)
      return (x.parts() * P::of(std::numbers::log2e, 0x1.777d0ffda0d24p-56)).nearest();
    if constexpr (Base == 10)
      return (x.parts() * P::of(std::numbers::log10e, 0x1.95355baaafad3p-57)).nearest();
    return x.parts().nearest();
  }
  template <class V>
  static MYLIB_INLINE auto is_usual(V x) {
    return Logarithm<V>::is_usual(x);
  }
  template <class V>
  static MYLIB_INLINE V usual(V x) {
    return of(Logarithm<V>::of_usual(x));
  }
  template <class V>
  static MYLIB_INLINE V apply(V x) {
    return at_the_ends_of_log(x, of(Logarithm<V>::of(x)));
  }
};

template <>
struct Of<kLog> : ToBase<0> {};
template <>
struct Of<kLog2> : ToBase<2> {};
template <>
struct Of<kLog10> : ToBase<10> {};

template <>
struct Of<kLog1p> : Description<1, 5> {
  static MYLIB_INLINE auto is_usual(auto x) { return (x > -1) & (x < 0x1p100F); }
  template <class V>
  static MYLIB_INLINE V usual(V x) {
    return where(x == 0, x, usual_log1p(x));
  }
  static MYLIB_INLINE auto apply(auto x) {
    return where(is_usual(x), usual(x), natural_log(1 + x));
  }
};

template <>
struct Of<kXLogY> : Description<2, 5> {
  template <class V>
  static MYLIB_INLINE V apply(V x, V y) {
    return where((x == 0) & (y == y), 0, x * natural_log(y));
  }
};

template <>
struct Of<kPower> : Description<3, 10> {
  template <class V>
  static MYLIB_INLINE auto is_usual(V x, V y, V /*rest*/) {
    return (Logarithm<V>::is_usual(x) | ((as<BitsOf<V>>(x) == 0) & (y > 0))) &
           (abs(y) < highest<V>());
  }
  template <class V>
  static MYLIB_INLINE V usual(V x, V y, V rest) {
    return where(x == 0, 0, raise(Logarithm<V>::of_usual(x), y, rest));
  }
  template <class V>
  static MYLIB_INLINE V apply(V x, V y, V rest) {
    const V base = abs(x);
    const auto is_inside = (base > 0) & (base < highest<V>());
    const V at_the_ends = where((base > 1) ^ (y < 0), highest<V>(), 0);
    const V size = where(is_inside, raise(Logarithm<V>::of(base), y, rest), at_the_ends);
    const V whole = truncated(y);
    const auto is_odd = (whole == y) & (truncated(y * 0.5F) * 2 != y);
    const auto is_undefined = (x != x) | (y != y) | (is_inside & (x < 0) & (whole != y));
    const V power = where(is_undefined, kNan, where(is_odd, flip_sign(size, sign_bit(x)), size));
    const auto is_one = (y == 0) | (x == 1) | ((x == -1) & (abs(y) == highest<V>()));
    return where(is_one, 1, power);
  }

  template <class V>
  static MYLIB_INLINE V raise(Logarithm<V> x, V y, V rest) {
    const auto [high, low] = x.precise();
    return Exponential<V>::of(ordered_sum(high, low) * Precise<V>{y, rest}).nearest();
  }
};

template <>
struct Of<kExpOfProduct> : Description<3, 4> {
  template <class V>
  static MYLIB_INLINE V apply(V x, V y, V rest) {
    return Exponential<V>::of(Precise<V>{y, rest} * x).nearest();
  }
};

// The sine of an angle that is so many quarter turns further.
template <int Quarters>
struct Wave : Description<1, 5> {
  static constexpr double kLargestAngle = 0x1p40;  // For the vectors of float64.

  template <class V>
  static MYLIB_INLINE auto is_usual(V x) {
    return ~(abs(x) > (kIsDouble<V> ? kLargestAngle : 0x1p17));
  }

  template <class V>
  static MYLIB_INLINE V usual(V x) {
    using T = LaneOf<V>;
    // pi / 2 in three parts.
    constexpr T kFirst = std::numbers::pi / 2;
    constexpr double kAfterFirst = (std::numbers::pi / 2) - kFirst;
    constexpr T kSecond = kAfterFirst + (kRestOfPi / 2);
    constexpr T kThird = ((kAfterFirst - kSecond) + (kRestOfPi / 2)) - 0x1.f1976b7ed8fbcp-110;

    // |x| = n pi / 2 + r.
    const V shifted = fused(abs(x), 2 / std::numbers::pi, kRounderOf<T>);
    const V n = shifted - kRounderOf<T>;
    const Precise<V> second = exact_product(n, splat<V>(-kSecond));
    const auto [r, lost] = exact_sum(fused(n, -kFirst, abs(x)), second.high);
    const V rest = lost + fused(n, -kThird, second.low);
    const V z = r * r;
    const V sine = r + fused(r * z, fitted<kSineFit>(z), rest);
    const V cosine = 1 + fused(z, fitted<kCosineFit>(z), -(r * rest));
    const auto turn = as<BitsOf<V>>(shifted) + Quarters;
    const auto sign = (turn >> 1) << ((8 * sizeof(T)) - 1);
    return flip_sign(where((turn & 1) != 0, cosine, sine),
                     Quarters == 0 ? sign ^ sign_bit(x) : sign);
  }

  // A large angle needs more digits of pi: those of float64, or else the C library's.
  template <class V>
  __attribute__((noinline)) static V apply(V x) {
    V y = usual(x);
    if constexpr (!kIsDouble<V>) {
      const auto in_float64 = [](auto part) MYLIB_LAMBDA {
        return narrow_lanes(usual(Pack<Vec<double>, 2>{widen_lanes<double>(part)}).parts);
      };
      y = where(is_usual(x), y, partwise(in_float64, x));
    }
    if (!has_any_bit(abs(x) > kLargestAngle)) return y;
    auto lanes = as<std::array<LaneOf<V>, kLanesOf<V>>>(y.parts);
    for (int i = 0; i < kLanesOf<V>; ++i) {
      if (std::abs(x[i]) > kLargestAngle)
        lanes[i] = Quarters == 0 ? std::sin(x[i]) : std::cos(x[i]);
    }
    return {as<decltype(y.parts)>(lanes)};
  }
};

template <>
struct Of<kSine> : Wave<0> {};
template <>
struct Of<kCosine> : Wave<1> {};

template <>
struct Of<kArctangent> : Description<2, 6> {
  template <class V>
  static MYLIB_INLINE V apply(V y, V x) {
    // In the first half of a quadrant, the angle is atan(t). The others mirror that.
    const auto is_steep = abs(y) > abs(x);
    const V ratio = where(is_steep, abs(x), abs(y)) / where(is_steep, abs(y), abs(x));
    const V t = where(abs(x) == abs(y), where(x == 0, V{}, 1), ratio);
    const V z = t * t;
    const V angle = fused(t * z, fitted<kArctangentFit>(z), t);
    const auto is_left = sign_bit(x) != 0;
    const V half_turns = where(is_steep, 0.5, where(is_left, 1, V{}));
    const auto pi = Precise<V>::of(std::numbers::pi, kRestOfPi);
    const V rest = fused(half_turns, pi.low, where(is_steep ^ is_left, -angle, angle));
    return flip_sign(fused(half_turns, pi.high, rest), sign_bit(y));
  }
};

// All but always the nearest number, as in stock, whose gradient of a norm tests it for equality.
template <>
struct Of<kHypotenuse> : Description<2, 4> {
  // In between, no square leaves the range. A scale brings any other number there.
  template <class V>
  static constexpr LaneOf<V> kLarge = kIsDouble<V> ? 0x1p450 : 0x1p40;
  template <class V>
  static constexpr LaneOf<V> kScale = kIsDouble<V> ? 0x1p650 : 0x1p100;

  template <class V>
  static MYLIB_INLINE auto is_usual(V a, V b) {
    const V size = abs(a) + abs(b);
    return (size < kLarge<V>)&((size > 1 / kLarge<V>) | (size == 0));
  }
  template <class V>
  static MYLIB_INLINE V usual(V a, V b) {
    const Precise<V> first = exact_product(a, a);
    const Precise<V> second = exact_product(b, b);
    const auto [sum, lost] = exact_sum(first.high, second.high);
    const V root = square_root(sum);
    const V missing = fused(-root, root, sum) + (lost + (first.low + second.low));
    return where(root == 0, 0, root + (missing / (root + root)));
  }
  template <class V>
  static MYLIB_INLINE V apply(V a, V b) {
    const V size = abs(a) + abs(b);
    const V scale = where(is_usual(a, b), 1, where(size > 1, 1 / kScale<V>, splat<V>(kScale<V>)));
    const auto is_infinite = (abs(a) == highest<V>()) | (abs(b) == highest<V>());
    return where(is_infinite, highest<V>(), usual(a * scale, b * scale) / scale);
  }
};

template <>
struct Of<kTanh> : Description<1, 5> {
  template <class V>
  static MYLIB_INLINE V apply(V x) {
    const V twice = at_most(abs(x + x), kSaturated);
    const V e = Exponential<V>::within_limits({twice, V{}}).less_one();
    return flip_sign(e / (e + 2), sign_bit(x));
  }
};

template <>
struct Of<kErf> : Description<1, 6> {
  template <class V>
  static MYLIB_INLINE V apply(V x) {
    const V a = at_most(abs(x), kIsDouble<V> ? 6 : 4);
    const V near = fused(a, fitted<kNearErfFit>(a * a), a);
    const V log_of_rest = fused(-a, a, fitted<kFarErfFit>(a - 1));
    const V far = 1 - Exponential<V>::within_limits({log_of_rest, V{}}).value();
    return flip_sign(where(a < 1, near, far), sign_bit(x));
  }
};

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(Definitions, of_functions) = define_all<Of>();

}  // namespace mylib::map
