// Square roots in float64 that are about to be rounded to float32.
#pragma once

#include <array>

#include "mylib/simd/math.h"

namespace mylib {
inline namespace MYLIB_ISA {

// Roots within 2^-40, which round to the same float32 as those of square_root, unless that is
// subnormal.
//
// A root from the divider takes an Intel core as long as 40 multiplications. So AVX-512 refines an
// estimate, and asks the divider only if one is near halfway between two floats: 1 in 2^15 is.
template <size_t N>
MYLIB_INLINE std::array<Vec<double>, N> roots_for_floats(std::array<Vec<double>, N> squares) {
  using V = Vec<double>;
  std::array<V, N> roots;
#if defined(MYLIB_ISA_AVX512)
  constexpr int64_t kHalfway = 1 << 28;  // In the 29 bits that a float lacks.
  constexpr int64_t kDoubt = 1 << 13;    // 2^-40 is at most this many of the last bit.
  constexpr int64_t kZeroAndInfinityStay = 0x100100;
  __mmask8 sure = 0xff;
  unroll<N>([&](int i) MYLIB_LAMBDA {
    // The estimate is within 2^-14, so |e| is about 2^-13 at most. The root is rough / sqrt(1 - e),
    // whose series has 5/16 e^3 next.
    const V inverse = _mm512_rsqrt14_pd(squares[i]);
    const V rough = squares[i] * inverse;
    const V e = _mm512_fnmadd_pd(rough, inverse, splat<V>(1));
    const V root =
        _mm512_fmadd_pd(rough * e, _mm512_fmadd_pd(e, splat<V>(0.375), splat<V>(0.5)), rough);
    roots[i] = _mm512_fixupimm_pd(root, squares[i], _mm512_set1_epi64(kZeroAndInfinityStay), 0);
    sure = _mm512_mask_test_epi64_mask(sure, as<__m512i>(root) + (kDoubt - kHalfway),
                                       _mm512_set1_epi64(2 * (kHalfway - kDoubt)));
  });
  if (sure == 0xff) [[likely]]
    return roots;
#endif
  unroll<N>([&](int i) MYLIB_LAMBDA { roots[i] = square_root(squares[i]); });
  return roots;
}

}  // namespace MYLIB_ISA
}  // namespace mylib
