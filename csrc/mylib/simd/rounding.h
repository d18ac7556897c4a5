// Whole numbers, bounds, signs and powers of two in floating lanes.
#pragma once

#include "mylib/simd/exp.h"
#include "mylib/simd/pack.h"

namespace mylib {
inline namespace MYLIB_ISA {

// The bits of a fraction, and the bias of an exponent.
template <class V>
inline constexpr int kFractionBits = std::numeric_limits<LaneOf<V>>::digits - 1;
template <class V>
inline constexpr int kExponentBias = std::numeric_limits<LaneOf<V>>::max_exponent - 1;

template <class V>
MYLIB_INLINE BitsOf<V> sign_bit(V v) {
  return as<BitsOf<V>>(v) & ~(~BitsOf<V>{} >> 1);
}

// Negates the lanes in which `bit` has the sign bit.
template <class V>
MYLIB_INLINE V flip_sign(V v, BitsOf<V> bit) {
  return as<V>(as<BitsOf<V>>(v) ^ bit);
}

// Toward zero.
template <class V>
MYLIB_INLINE V truncated(V v) {
  [[maybe_unused]] constexpr bool kDouble = std::is_same_v<LaneOf<V>, double>;
#if defined(MYLIB_ISA_AVX512)
  if constexpr (kDouble) return _mm512_roundscale_pd(v, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
  if constexpr (!kDouble) return _mm512_roundscale_ps(v, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
#elif defined(MYLIB_ISA_AVX2)
  if constexpr (kDouble) return _mm256_round_pd(v, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
  if constexpr (!kDouble) return _mm256_round_ps(v, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
#elif defined(__aarch64__)
  if constexpr (kDouble) return vrndq_f64(v);
  if constexpr (!kDouble) return vrndq_f32(v);
#else
  const V all_whole = splat<V>(uint64_t{1} << kFractionBits<V>);
  const V nearest = (abs(v) + all_whole) - all_whole;
  const V size = nearest > abs(v) ? nearest - 1 : nearest;
  return abs(v) < all_whole ? flip_sign(size, sign_bit(v)) : v;
#endif
}

template <class V, size_t N>
MYLIB_INLINE Pack<V, N> truncated(Pack<V, N> v) {
  return partwise([](V x) MYLIB_LAMBDA { return truncated(x); }, v);
}

template <class V>
MYLIB_INLINE V floored(V v) {
  const V whole = truncated(v);
  return where(whole > v, whole - 1, whole);
}

// Needs a whole n that gives a normal number.
template <class V>
MYLIB_INLINE V two_to_the(V n) {
  const V biased = n + (kRounderOf<LaneOf<V>> + kExponentBias<V>);
  return as<V>(as<BitsOf<V>>(biased) << kFractionBits<V>);
}

// v 2^n, rounded once. Needs a whole n for which v 2^(n/2) and 2^(n/2) are normal numbers.
template <class V>
MYLIB_INLINE V scaled(V v, V n) {
#if defined(MYLIB_ISA_AVX512)
  if constexpr (sizeof(LaneOf<V>) == 8) return _mm512_scalef_pd(v, n);
  if constexpr (sizeof(LaneOf<V>) == 4) return _mm512_scalef_ps(v, n);
#else
  const auto twice = as<BitsOf<V>>(n + (kRounderOf<LaneOf<V>> + (2 * kExponentBias<V>)));
  const auto first = (twice >> 1) << kFractionBits<V>;
  return v * as<V>(first) * as<V>((twice << kFractionBits<V>)-first);
#endif
}

template <class V, size_t N>
MYLIB_INLINE Pack<V, N> scaled(Pack<V, N> v, Pack<V, N> n) {
  return partwise([](auto... x) MYLIB_LAMBDA { return scaled(x...); }, v, n);
}

// These two leave a NaN as it is. Given a constant, g++ does not find x86's one instruction.
template <bool IsUpper, class V>
MYLIB_INLINE V bounded(V x, double limit) {
  if constexpr (kPartsOf<V> > 0) {
    return partwise([limit](auto part) MYLIB_LAMBDA { return bounded<IsUpper>(part, limit); }, x);
  } else {
    const V end = detached(splat<V>(limit));
    return IsUpper ? (end < x ? end : x) : (end > x ? end : x);
  }
}
MYLIB_INLINE auto at_most(auto x, double limit) { return bounded<true>(x, limit); }
MYLIB_INLINE auto at_least(auto x, double limit) { return bounded<false>(x, limit); }

}  // namespace MYLIB_ISA
}  // namespace mylib
