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
