// Numbers with nearly twice the digits of a lane. Their products need `multiply_add`.
#pragma once

#include "mylib/simd/pack.h"

namespace mylib {
inline namespace MYLIB_ISA {

// What std::numbers leaves out of each.
inline constexpr double kRestOfLn2 = 0x1.abc9e3b39803fp-56;
inline constexpr double kRestOfPi = 0x1.1a62633145c07p-53;

// As multiply_add, where b and c may be numbers.
template <class V>
MYLIB_INLINE V fused(V a, auto b, auto c) {
  return multiply_add(a, as_lanes<V>(b), as_lanes<V>(c));
}

// The sum of a number and a far smaller one.
template <class V>
struct Precise {
  V high;
  V low;

  static MYLIB_INLINE Precise of(double high, double low) {
    return {splat<V>(high), splat<V>((high - static_cast<LaneOf<V>>(high)) + low)};
  }

  MYLIB_INLINE V nearest() const { return high + low; }
};

template <class V>
MYLIB_INLINE Precise<V> exact_sum(V a, V b) {
  const V high = a + b;
  const V of_b = high - a;
  return {high, (a - (high - of_b)) + (b - of_b)};
}

// The same in half the steps. Needs `a` to be the larger, or 0.
template <class V>
MYLIB_INLINE Precise<V> ordered_sum(V a, V b) {
  const V high = a + b;
  return {high, (a - high) + b};
}

template <class V>
MYLIB_INLINE Precise<V> exact_product(V a, V b) {
  const V high = a * b;
  return {high, fused(a, b, -high)};
}

// Needs `a` to be the larger, or 0.
template <class V>
MYLIB_INLINE Precise<V> operator+(Precise<V> a, Precise<V> b) {
  const auto [high, low] = ordered_sum(a.high, b.high);
  return {high, low + (a.low + b.low)};
}

template <class V>
MYLIB_INLINE Precise<V> operator*(Precise<V> a, V b) {
  const auto [high, low] = exact_product(a.high, b);
  return {high, fused(a.low, b, low)};
}

template <class V>
MYLIB_INLINE Precise<V> operator*(Precise<V> a, Precise<V> b) {
  const auto [high, low] = a * b.high;
  return {high, fused(a.high, b.low, low)};
}

template <class V>
MYLIB_INLINE Precise<V> operator/(Precise<V> a, Precise<V> b) {
  const V inverse = 1 / b.high;
  const V high = a.high * inverse;
  return {high, (fused(-high, b.high, a.high) + fused(-high, b.low, a.low)) * inverse};
}

}  // namespace MYLIB_ISA
}  // namespace mylib
