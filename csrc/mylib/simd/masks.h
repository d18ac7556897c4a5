// Masks, as comparisons give them: each lane has all its bits set, or none.
#pragma once

#include <array>

#include "mylib/simd/vector.h"

namespace mylib {
inline namespace MYLIB_ISA {

// Whether any bit of a whole vector is set.
template <class V>
MYLIB_INLINE bool has_any_bit(V v) {
#if defined(MYLIB_ISA_AVX512)
  return _mm512_test_epi32_mask(as<__m512i>(v), as<__m512i>(v)) != 0;
#elif defined(MYLIB_ISA_AVX2)
  return _mm256_testz_si256(as<__m256i>(v), as<__m256i>(v)) == 0;
#else
  const auto halves = as<Vec<uint64_t>>(v);
  return (halves[0] | halves[1]) != 0;
#endif
}

// A bool for each lane, from as many masks as a lane has bytes.
template <class Mask>
MYLIB_INLINE Vec<uint8_t> as_bools(const std::array<Mask, sizeof(LaneOf<Mask>)>& masks) {
  constexpr int kCount = sizeof(LaneOf<Mask>);
#if defined(MYLIB_ISA_AVX2)
  // Packs stay within each half of a vector, so the order is put right once, at the end.
  const auto pack = [](auto of) MYLIB_LAMBDA {
    return _mm256_packs_epi16(_mm256_packs_epi32(of(0), of(1)), _mm256_packs_epi32(of(2), of(3)));
  };
  if constexpr (kCount == 4) {
    const __m256i bytes = pack([&](int i) MYLIB_LAMBDA { return as<__m256i>(masks[i]); });
    return as<Vec<uint8_t>>(
               _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))) &
           1;
  }
  if constexpr (kCount == 8) {
    const __m256i bytes = pack([&](int i) MYLIB_LAMBDA {
      return _mm256_packs_epi32(as<__m256i>(masks[2 * i]), as<__m256i>(masks[(2 * i) + 1]));
    });
    const auto pairs = as<Vec<uint16_t>>(_mm256_permute4x64_epi64(bytes, 0xd8));
    return as<Vec<uint8_t>>(__builtin_shufflevector(pairs, pairs, 0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9,
                                                    13, 10, 14, 11, 15)) &
           1;
  }
#endif
  if constexpr (kCount == 1) {
    return as<Vec<uint8_t>>(masks[0]) & 1;
  } else {
    using Half = Vec<Unsigned<kCount / 2>>;
    std::array<Half, kCount / 2> halves;
    unroll<kCount / 2>([&](int i) MYLIB_LAMBDA {
      halves[i] = even_lanes(as<Half>(masks[2 * i]), as<Half>(masks[(2 * i) + 1]));
    });
    return as_bools<Half>(halves);
  }
}

}  // namespace MYLIB_ISA
}  // namespace mylib
