// Lane-by-lane arithmetic with the same bits on every instruction set.
#pragma once

#include <limits>

#include "mylib/simd/vector.h"

namespace mylib {
inline namespace MYLIB_ISA {

template <class V>
inline constexpr bool kIsFloating = std::is_floating_point_v<LaneOf<V>>;

template <class V, class T>
MYLIB_INLINE V splat(T value) {
  return static_cast<LaneOf<V>>(value) - V{};  // Adding zero would lose the sign of -0.
}

// 0, 1, 2, ...
template <class V>
MYLIB_INLINE V iota() {
  return []<int... I>(std::integer_sequence<int, I...>)
             MYLIB_LAMBDA { return V{I...}; }(std::make_integer_sequence<int, kLanesOf<V>>());
}

// Infinity, or the largest integer.
template <class V>
MYLIB_INLINE V highest() {
  using Limits = std::numeric_limits<LaneOf<V>>;
  return splat<V>(Limits::has_infinity ? Limits::infinity() : Limits::max());
}

// Reverses the order of values, and never overflows.
template <class V>
MYLIB_INLINE V mirror(V v) {
  if constexpr (kIsFloating<V>) {
    return -v;
  } else {
    return ~v;
  }
}

template <class V>
MYLIB_INLINE V square(V v) {
  return v * v;
}

template <class V>
MYLIB_INLINE V abs(V v) {
  if constexpr (kIsFloating<V>) {
    return as<V>(as<BitsOf<V>>(v) & (~BitsOf<V>{} >> 1));
  } else {
    return v < 0 ? -v : v;
  }
}

// Correctly rounded.
MYLIB_INLINE Vec<double> square_root(Vec<double> v) {
#if defined(MYLIB_ISA_AVX512)
  return _mm512_sqrt_pd(v);
#elif defined(MYLIB_ISA_AVX2)
  return _mm256_sqrt_pd(v);
#elif defined(__x86_64__)
  return _mm_sqrt_pd(v);
#else
  return vsqrtq_f64(v);
#endif
}

MYLIB_INLINE Vec<float> square_root(Vec<float> v) {
#if defined(MYLIB_ISA_AVX512)
  return _mm512_sqrt_ps(v);
#elif defined(MYLIB_ISA_AVX2)
  return _mm256_sqrt_ps(v);
#elif defined(__x86_64__)
  return _mm_sqrt_ps(v);
#else
  return vsqrtq_f32(v);
#endif
}

// -1, 0 or 1; 0 for NaN, as in torch.
template <class V>
MYLIB_INLINE V sign(V v) {
  return (v > 0 ? splat<V>(1) : V{}) - (v < 0 ? splat<V>(1) : V{});
}

// A NaN wins, and -0 is below +0, so the order of the arguments never matters.
template <class V>
MYLIB_INLINE V minimum(V a, V b) {
  const V one_way = a < b ? a : b;
  if constexpr (kIsFloating<V>) {
    return as<V>(as<BitsOf<V>>(one_way) | as<BitsOf<V>>(b < a ? b : a));
  } else {
    return one_way;
  }
}

template <class V>
MYLIB_INLINE V maximum(V a, V b) {
  return mirror(minimum(mirror(a), mirror(b)));
}

#if defined(MYLIB_ISA_AVX512) || defined(MYLIB_ISA_AVX2) || defined(__aarch64__)
inline constexpr bool kHasFma = true;
#else
inline constexpr bool kHasFma = false;
#endif

// a * b + c, rounded once. Without kHasFma, each lane costs a call of the C library.
template <class V>
MYLIB_INLINE V multiply_add(V a, V b, V c) {
  constexpr bool kDouble = std::is_same_v<LaneOf<V>, double>;
#if defined(MYLIB_ISA_AVX512)
  if constexpr (kDouble) return _mm512_fmadd_pd(a, b, c);
  if constexpr (!kDouble) return _mm512_fmadd_ps(a, b, c);
#elif defined(MYLIB_ISA_AVX2)
  if constexpr (kDouble) return _mm256_fmadd_pd(a, b, c);
  if constexpr (!kDouble) return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
  if constexpr (kDouble) return vfmaq_f64(c, a, b);
  if constexpr (!kDouble) return vfmaq_f32(c, a, b);
#else
  for (int i = 0; i < kLanesOf<V>; ++i) {
    if constexpr (kDouble) c[i] = __builtin_fma(a[i], b[i], c[i]);
    if constexpr (!kDouble) c[i] = __builtin_fmaf(a[i], b[i], c[i]);
  }
  return c;
#endif
}

// sum + a * b. Needs an exact product: only then do sets with and without FMA agree.
template <class V>
MYLIB_INLINE V add_exact_product(V sum, V a, V b) {
  if constexpr (kHasFma) {
    return multiply_add(a, b, sum);
  } else {
    return sum + (a * b);
  }
}

// The 32-bit lanes together get the sum of all bytes. How they share it is unspecified.
MYLIB_INLINE Vec<int32_t> sum_bytes(Vec<uint8_t> v) {
#if defined(MYLIB_ISA_AVX512)
  return as<Vec<int32_t>>(_mm512_sad_epu8(as<__m512i>(v), __m512i{}));
#elif defined(MYLIB_ISA_AVX2)
  return as<Vec<int32_t>>(_mm256_sad_epu8(as<__m256i>(v), __m256i{}));
#elif defined(__x86_64__)
  return as<Vec<int32_t>>(_mm_sad_epu8(as<__m128i>(v), __m128i{}));
#else
  return as<Vec<int32_t>>(vpaddlq_u16(vpaddlq_u8(v)));
#endif
}

// Each 32-bit lane gets the products of two 16-bit lanes. Which two is unspecified.
MYLIB_INLINE Vec<int32_t> multiply_pairs(Vec<int16_t> a, Vec<int16_t> b) {
#if defined(MYLIB_ISA_AVX512)
  return as<Vec<int32_t>>(_mm512_madd_epi16(as<__m512i>(a), as<__m512i>(b)));
#elif defined(MYLIB_ISA_AVX2)
  return as<Vec<int32_t>>(_mm256_madd_epi16(as<__m256i>(a), as<__m256i>(b)));
#elif defined(__x86_64__)
  return as<Vec<int32_t>>(_mm_madd_epi16(as<__m128i>(a), as<__m128i>(b)));
#else
  return vmlal_high_s16(vmull_s16(vget_low_s16(a), vget_low_s16(b)), a, b);
#endif
}

}  // namespace MYLIB_ISA
}  // namespace mylib
