// What the kernels of products share.
#pragma once

#include "mylib/base/divide.h"
#include "mylib/product/kernels/kernels.h"
#include "mylib/simd/prefetch.h"
#include "mylib/simd/type_list.h"
#include "mylib/simd/widen.h"

namespace mylib::product {
inline namespace MYLIB_ISA {

template <class In>
using SumOf = std::tuple_element_t<index_of(sums_of(type_of<In>())), Elements>;

// Sums may take three quarters of the registers.
#if defined(MYLIB_ISA_AVX512) || defined(__aarch64__)
inline constexpr int kSumRegisters = 24;
#else
inline constexpr int kSumRegisters = 12;
#endif

// sum + a * b, where those came from elements of type In. If that is narrower, the product is
// exact.
template <class In, class V>
MYLIB_INLINE V add_product(V sum, V a, V b) {
  if constexpr (std::is_same_v<In, LaneOf<V>>) {
    return multiply_add(a, b, sum);
  } else {
    return add_exact_product(sum, a, b);
  }
}

template <class V>
MYLIB_INLINE V new_totals(const char* totals, V sums, V alpha, bool adds) {
  return (alpha * sums) + (adds ? load<V>(totals) : V{});
}

// Calls f<N>() for N = count, which is from 1 to Most.
template <int Most, class F>
MYLIB_INLINE void with_count(int64_t count, F f) {
  if constexpr (Most > 1) {
    if (count < Most) return with_count<Most - 1>(count, f);
  }
  f.template operator()<Most>();
}

// Calls f<Rows>(part) for one or two parts of a block, whose rows come in whole groups of Rows. The
// groups are about even, since a small one is slow.
template <int Most, class F>
MYLIB_INLINE void in_groups(Block block, F f) {
  while (block.rows > 0) {
    const int64_t groups = detail::ceil_div(block.rows, Most);
    const int64_t size = detail::ceil_div(block.rows, groups);
    Block part = block;
    part.rows = (block.rows - (groups * (size - 1))) * size;
    with_count<Most>(size, [&]<int Rows>() MYLIB_LAMBDA { f.template operator()<Rows>(part); });
    block.rows -= part.rows;
    block.left += part.rows * block.left_pitch;
    if (block.result != nullptr) block.result += part.rows * block.result_stride;
    block.totals += part.rows * block.totals_pitch;
  }
}

}  // namespace MYLIB_ISA
}  // namespace mylib::product
