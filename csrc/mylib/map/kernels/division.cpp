// Whole quotients and their remainders, which are exact.
#include "mylib/map/kernels/define.h"
#include "mylib/simd/precise.h"
#include "mylib/simd/rounding.h"

namespace mylib::map {
namespace {

using enum Function;
using Integers = Group<int64_t>;
using Doubles = Group<double>;

// A quotient that is rounded toward zero, and what is left. That has the sign of the dividend.
template <class V>
struct Division {
  V whole;
  V left;
};

// The quotients below this are off by less than 1.
template <class V>
constexpr LaneOf<V> kExactQuotient = uint64_t{1} << (kFractionBits<V> - 1);

// For sizes, whose quotient is below that.
template <class V>
MYLIB_INLINE V left_of_sizes(V a, V b) {
  const V left = fused(-truncated(a / b), b, a);
  return where(left < 0, left + b, left);
}

template <class V>
MYLIB_INLINE auto is_short(V a, V b) {
  if constexpr (kIsFloating<V>) {
    return (abs(a) < abs(b) * kExactQuotient<V>)&(abs(b) < highest<V>());
  } else {
    constexpr uint64_t kBound = uint64_t{1} << 51;
    return (((as<BitsOf<V>>(a) + kBound) | (as<BitsOf<V>>(b) + kBound)) >> 52) == 0;
  }
}

// Floats find their quotient from the remainder, and so only where it is wanted.
template <class V>
MYLIB_INLINE Division<V> from_left(V a, V b, V size_of_left) {
  const V left = flip_sign(size_of_left, sign_bit(a));
  return {(a - left) / b, left};
}

template <class V>
MYLIB_INLINE Division<V> divide_short(V a, V b) {
  return from_left(a, b, left_of_sizes(abs(a), abs(b)));
}

// Long division, with digits below kExactQuotient.
template <class V>
__attribute__((noinline)) Division<V> divide(V a, V b) {
  const V divisor = abs(b);
  const auto is_defined = (abs(a) < highest<V>()) & (divisor > 0);
  V left = where(is_defined, abs(a), std::numeric_limits<double>::quiet_NaN());
  while (has_any_bit(left >= divisor)) {
    V digit = divisor;
    for (V next = digit * kExactQuotient<V>; has_any_bit(left >= next);
         next = digit * kExactQuotient<V>)
      digit = where(left >= next, next, digit);
    left = where(left >= divisor, left_of_sizes(left, digit), left);
  }
  return from_left(a, b, left);
}

// Integers below 2^51 divide exactly in float64.
MYLIB_INLINE Division<Integers> divide_short(Integers a, Integers b) {
  using Bits = BitsOf<Doubles>;
  static constexpr double kRounder = kRounderOf<double>;
  const auto real = [](Integers n) MYLIB_LAMBDA {
    return as<Doubles>(as<Bits>(n) + as<uint64_t>(kRounder)) - kRounder;
  };
  const auto integer = [](Doubles x) MYLIB_LAMBDA {
    return as<Integers>(as<Bits>(x + kRounder) - as<uint64_t>(kRounder));
  };
  const Doubles whole = truncated(real(a) / real(b));
  return {integer(whole), integer(add_exact_product(real(a), -whole, real(b)))};
}

MYLIB_INLINE Division<Integers> divide(Integers a, Integers b) {
  // For most divisors, two digits of a long division are each short enough.
  static constexpr int kLowBits = 13;
  constexpr int64_t kDivisorBound = int64_t{1} << 38;
  if (!has_any_bit((b >= kDivisorBound) | (b <= -kDivisorBound))) {
    const auto joined = [](Integers high, Integers low) MYLIB_LAMBDA {
      return as<Integers>((as<BitsOf<Integers>>(high) << kLowBits) + as<BitsOf<Integers>>(low));
    };
    const Integers high = a / (1 << kLowBits);
    const Division<Integers> first = divide_short(high, b);
    const Division<Integers> second =
        divide_short(joined(first.left, a - joined(high, Integers{})), b);
    return {joined(first.whole, second.whole), second.left};
  }
  // The CPU would trap on these. Dividing by 1 in their place is right but for a sign.
  const Integers safe = where((b == 0) | (b == -1), 1, b);
  const Integers whole = a / safe;
  return {where(b == -1, as<Integers>(-as<BitsOf<Integers>>(whole)), whole), a - (whole * safe)};
}

// Whether rounding down gives another quotient than rounding toward zero.
template <class V>
MYLIB_INLINE auto is_above_floor(Division<V> d, V b) {
  return (d.left != 0) & ((d.left < 0) ^ (b < 0));
}

// Rule::of(division, a, b) gives the result.
template <class Rule>
struct Dividing : Description<2, 4, TypeList<double, float, int64_t>> {
  static MYLIB_INLINE auto is_usual(auto a, auto b) { return is_short(a, b); }
  template <class V>
  static MYLIB_INLINE V usual(V a, V b) {
    return Rule::of(divide_short(a, b), a, b);
  }
  static MYLIB_INLINE auto apply(auto a, auto b) { return Rule::of(divide(a, b), a, b); }
};

struct Left {
  static MYLIB_INLINE auto of(auto d, auto /*a*/, auto /*b*/) { return d.left; }
};

struct Remainder {
  template <class V>
  static MYLIB_INLINE V of(Division<V> d, V /*a*/, V b) {
    if constexpr (kIsFloating<V>) return where(is_above_floor(d, b), d.left + b, d.left);
    if constexpr (!kIsFloating<V>) return d.left + where(is_above_floor(d, b), b, 0);
  }
};

struct Floor {
  template <class V>
  static MYLIB_INLINE V of(Division<V> d, V a, V b) {
    if constexpr (kIsFloating<V>) {
      // As in Python: the quotient is whole but for its rounding.
      const V near = where(is_above_floor(d, b), d.whole - 1, d.whole);
      const V below = floored(near);
      const V whole = where(near - below > 0.5, below + 1, below);
      return where(b == 0, a * flip_sign(highest<V>(), sign_bit(b)),
                   where(near == 0, flip_sign(V{}, sign_bit(a) ^ sign_bit(b)), whole));
    } else {
      return d.whole + as<V>(is_above_floor(d, b));
    }
  }
};

template <Function>
struct Of {};
template <>
struct Of<kFmod> : Dividing<Left> {};
template <>
struct Of<kRemainder> : Dividing<Remainder> {};
template <>
struct Of<kFloorDivide> : Dividing<Floor> {};

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(Definitions, of_division) = define_all<Of>();

}  // namespace mylib::map
