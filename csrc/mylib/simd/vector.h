// Vectors of the width of the instruction set being compiled, on the compiler's vector types:
// operators, comparisons and `?:` work lane by lane. Only for sources given to mylib_add_kernels.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#if defined(__x86_64__)
// g++ 12 reports uninitialised values inside its own AVX-512 headers.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#ifndef MYLIB_ISA
#error "Compile this file through the CMake function mylib_add_kernels."
#endif

#define MYLIB_INLINE inline __attribute__((always_inline))
#define MYLIB_LAMBDA __attribute__((always_inline))

// The inline namespace keeps the linker from mixing copies built for different sets.
namespace mylib {
inline namespace MYLIB_ISA {

#if defined(MYLIB_ISA_AVX512)
inline constexpr int kVectorBytes = 64;
#elif defined(MYLIB_ISA_AVX2)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

template <class T, int N>
struct VectorType {
  typedef T type __attribute__((vector_size(N * sizeof(T))));  // NOLINT(modernize-use-using)
};

template <class T, int N = kVectorBytes / sizeof(T)>
using Vec = VectorType<T, N>::type;

template <class V>
using LaneOf = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

template <class V>
inline constexpr int kLanesOf = sizeof(V) / sizeof(LaneOf<V>);

template <int Bytes>
using Unsigned = std::conditional_t<
    Bytes == 1, uint8_t,
    std::conditional_t<Bytes == 2, uint16_t, std::conditional_t<Bytes == 4, uint32_t, uint64_t>>>;

// The unsigned vector that holds V's bits, lane for lane.
template <class V>
struct BitsType {
  using type = Vec<Unsigned<sizeof(LaneOf<V>)>, kLanesOf<V>>;
};
template <class V>
using BitsOf = BitsType<V>::type;

template <class To, class From>
MYLIB_INLINE To as(From from) {
  return __builtin_bit_cast(To, from);
}

template <class V>
MYLIB_INLINE V load(const void* from) {
  V v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

template <class V>
MYLIB_INLINE void store(void* to, V v) {
  std::memcpy(to, &v, sizeof v);
}

// A copy that the compiler takes for a new value. On x86, g++ keeps a vector on the stack all
// through the loop that makes it, if later code reads a half of that very vector.
template <class V>
MYLIB_INLINE V detached(V v) {
#if defined(__x86_64__)
  asm("" : "+v"(v));
#endif
  return v;
}

// Calls f(0), ..., f(N - 1) with no loop left, so that arrays indexed by the argument stay in
// registers. Needs N <= 16.
template <int N, class F>
MYLIB_INLINE void unroll(F f) {
#pragma GCC unroll 16
  for (int i = 0; i < N; ++i) f(i);
}

// Lanes 0, 2, 4, ... of a, and then of b.
template <class V>
MYLIB_INLINE V even_lanes(V a, V b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
    return __builtin_shufflevector(a, b, (2 * I)...);
  }(std::make_integer_sequence<int, kLanesOf<V>>());
}

template <class V>
MYLIB_INLINE V odd_lanes(V a, V b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
    return __builtin_shufflevector(a, b, ((2 * I) + 1)...);
  }(std::make_integer_sequence<int, kLanesOf<V>>());
}

// Lane i of the result is lane i ^ Mask of v.
template <int Mask, class V>
MYLIB_INLINE V exchange_lanes(V v) {
  return [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
    return __builtin_shufflevector(v, v, (I ^ Mask)...);
  }(std::make_integer_sequence<int, kLanesOf<V>>());
}

}  // namespace MYLIB_ISA
}  // namespace mylib
