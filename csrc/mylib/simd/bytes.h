// Rearranging the bytes of a vector.
#pragma once

#include "mylib/simd/vector.h"

namespace mylib {
inline namespace MYLIB_ISA {

template <int N = kVectorBytes>
using Bytes = Vec<uint8_t, N>;

// Reverses the order of the Size-byte elements of v.
template <int Size, int N>
MYLIB_INLINE Bytes<N> reverse_elements(Bytes<N> v) {
  if constexpr (Size == N) {
    return v;
  } else if constexpr (Size >= 4) {
#if defined(__AVX2__)
    // g++ would permute 8-byte lanes, which takes AMD's cores twice as long.
    if constexpr (Size == 16 && N == 32)
      return as<Bytes<N>>(_mm256_permute2x128_si256(as<__m256i>(v), as<__m256i>(v), 1));
#endif
    constexpr int kLane = Size == 4 ? 4 : 8;
    using V = Vec<Unsigned<kLane>, N / kLane>;
    return as<Bytes<N>>(exchange_lanes<(N - Size) / kLane>(as<V>(v)));
  } else if constexpr (N > 16) {  // x86 moves small lanes cheaply only within 16 bytes.
    return reverse_elements<16, N>(exchange_lanes<16 - Size>(v));
  } else {
#if defined(__x86_64__) && !defined(__SSSE3__)
    // With no byte shuffle, rotate ever smaller halves.
    auto words = as<Vec<uint32_t, N / 4>>(reverse_elements<4, N>(v));
    auto halves = as<Vec<uint16_t, N / 2>>((words << 16) | (words >> 16));
    return as<Bytes<N>>(Size == 1 ? (halves << 8) | (halves >> 8) : halves);
#else
    return exchange_lanes<N - Size>(v);
#endif
  }
}

// An index for shuffle_bytes that gives a zero byte.
inline constexpr uint8_t kNoByte = 0x80;

// Within each 16 bytes, byte i of the result is byte index[i] of v. Indices are below 16, or
// kNoByte.
template <int N>
MYLIB_INLINE Bytes<N> shuffle_bytes(Bytes<N> v, Bytes<N> index) {
#if defined(__AVX512BW__)
  if constexpr (N == 64)
    return as<Bytes<N>>(_mm512_shuffle_epi8(as<__m512i>(v), as<__m512i>(index)));
#endif
#if defined(__AVX2__)
  if constexpr (N == 32)
    return as<Bytes<N>>(_mm256_shuffle_epi8(as<__m256i>(v), as<__m256i>(index)));
  if constexpr (N == 16) return as<Bytes<N>>(_mm_shuffle_epi8(as<__m128i>(v), as<__m128i>(index)));
#elif defined(__aarch64__)
  if constexpr (N == 16) return as<Bytes<N>>(vqtbl1q_u8(as<uint8x16_t>(v), as<uint8x16_t>(index)));
#endif
  Bytes<N> result{};
  for (int i = 0; i < N; ++i) result[i] = index[i] == kNoByte ? 0 : v[(i & ~15) + index[i]];
  return result;
}

#if defined(__AVX2__) || defined(__aarch64__)
inline constexpr bool kFastByteShuffle = true;
#else
inline constexpr bool kFastByteShuffle = false;
#endif

}  // namespace MYLIB_ISA
}  // namespace mylib
