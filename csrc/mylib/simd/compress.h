// Comparisons that give a bit for each lane, and gathering the lanes that such bits name.
#pragma once

#include <array>
#include <bit>

#include "mylib/simd/transpose.h"

namespace mylib {
inline namespace MYLIB_ISA {

// The lowest `count` bits, for 0 <= count <= 64.
MYLIB_INLINE uint64_t low_bits(int64_t count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

// Bit i says whether a[i] < b[i]. For whole vectors of signed integers, or of floats.
template <class V>
MYLIB_INLINE uint64_t bits_less(V a, V b) {
  constexpr int kLane = sizeof(LaneOf<V>);
#if defined(MYLIB_ISA_AVX512)
  // g++ 12 can merge a comparison with the widening of its mask, spill only the narrow mask, and
  // reload 64 bits (GCC's bug 117159). The empty statement keeps the two apart.
  const auto widen = [](auto mask) MYLIB_LAMBDA -> uint64_t {
    asm("" : "+k"(mask));
    return mask;
  };
  const auto x = as<__m512i>(a);
  const auto y = as<__m512i>(b);
  if constexpr (kIsFloating<V>) return widen(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ));
  if constexpr (kLane == 1) return widen(_mm512_cmplt_epi8_mask(x, y));
  if constexpr (kLane == 2) return widen(_mm512_cmplt_epi16_mask(x, y));
  if constexpr (kLane == 4) return widen(_mm512_cmplt_epi32_mask(x, y));
  if constexpr (kLane == 8) return widen(_mm512_cmplt_epi64_mask(x, y));
#elif defined(MYLIB_ISA_AVX2)
  const auto less = as<__m256i>(a < b);
  if constexpr (kLane == 1) return static_cast<uint32_t>(_mm256_movemask_epi8(less));
  if constexpr (kLane == 2) {
    return static_cast<uint32_t>(_mm_movemask_epi8(
        _mm_packs_epi16(_mm256_castsi256_si128(less), _mm256_extracti128_si256(less, 1))));
  }
  if constexpr (kLane == 4) return static_cast<uint32_t>(_mm256_movemask_ps(as<__m256>(less)));
  if constexpr (kLane == 8) return static_cast<uint32_t>(_mm256_movemask_pd(as<__m256d>(less)));
#else
  // Each lane keeps its own bit, and a multiplication adds up the lanes of each half.
  constexpr int kHalf = kLanesOf<V> / 2;
  using Mask = decltype(a < b);
  const auto ones = as<Vec<uint64_t> >(splat<Mask>(1));
  const auto own = as<Vec<uint64_t> >((a < b) & (splat<Mask>(1) << (iota<Mask>() & (kHalf - 1))));
  const auto sum = [&](int half) MYLIB_LAMBDA { return own[half] * ones[0] >> (64 - (8 * kLane)); };
  return sum(0) | (sum(1) << kHalf);
#endif
}

// counts + 1 in the lanes where a < b.
template <class Counts, class V>
MYLIB_INLINE Counts count_less(Counts counts, V a, V b) {
#if defined(MYLIB_ISA_AVX512)
  return a < b ? counts + 1 : counts;
#else
  return counts - as<Counts>(a < b);
#endif
}

template <class V>
MYLIB_INLINE LaneOf<V> sum_lanes(V v) {
  LaneOf<V> sum = 0;
  for (int i = 0; i < kLanesOf<V>; ++i) sum += v[i];
  return sum;
}

// For each set of lanes, the numbers of their 32-bit words, four bits each.
template <int Lanes>
inline constexpr auto kWordsOfLanes = [] {
  constexpr int kWords = kVectorBytes / 4;
  std::array<uint32_t, 1 << Lanes> table{};
  for (uint32_t bits = 0; bits < table.size(); ++bits) {
    for (int word = kWords; word-- > 0;) {
      if ((bits >> (word * Lanes / kWords) & 1) != 0) table[bits] = (table[bits] << 4) | word;
    }
  }
  return table;
}();

// Moves the lanes that `bits` names to the front, in order. The other lanes are unspecified. For
// lanes of 4 or 8 bytes.
template <class V>
MYLIB_INLINE V compress(V v, uint64_t bits) {
#if defined(MYLIB_ISA_AVX512)
  // On AMD's cores the forms that zero the rest wait for the old value of their destination.
  const auto all = as<__m512i>(v);
  if constexpr (kLanesOf<V> == 16) return as<V>(_mm512_mask_compress_epi32(all, bits, all));
  if constexpr (kLanesOf<V> == 8) return as<V>(_mm512_mask_compress_epi64(all, bits, all));
#else
  using Index = Vec<uint32_t>;
  const Index index = splat<Index>(kWordsOfLanes<kLanesOf<V> >[bits]) >> (iota<Index>() * 4);
  // The instruction of AVX2 ignores the higher bits by itself.
  return pick_words(v, kVectorBytes == 32 ? index : index & 3);
#endif
}

// Writes the lanes that `bits` names at `to`, and returns their end. It stores a whole vector.
template <class V>
MYLIB_INLINE LaneOf<V>* append_lanes(LaneOf<V>* to, V v, uint64_t bits) {
  store(to, compress(v, bits));
  return to + std::popcount(bits);
}

}  // namespace MYLIB_ISA
}  // namespace mylib
