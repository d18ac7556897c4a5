// The loop that all tiles share: some rows against one panel, with a sum in registers for each
// pair.
#pragma once

#include <algorithm>
#include <array>

#include "mylib/pairwise/kernels/kernels.h"
#include "mylib/simd/math.h"

namespace mylib::pairwise {
inline namespace MYLIB_ISA {

inline constexpr int kPanelVectors = 2;
template <class T>
inline constexpr int64_t kPanelLanes = kPanelVectors * kLanesOf<Vec<T>>;

// Their sums take three quarters of the registers.
#if defined(MYLIB_ISA_AVX512) || defined(__aarch64__)
inline constexpr int kProductRows = 12;
#else
inline constexpr int kProductRows = 6;
#endif
// A term with several steps needs registers for those, and fewer sums to hide their latency.
inline constexpr int kDifferenceRows = kProductRows / 2;

// Vector v of row r is at r * kPanelVectors + v. Never make these const: g++ then keeps them in
// memory.
template <class T, int Rows>
using Sums = std::array<Vec<T>, Rows * kPanelVectors>;

// Calls f(i, row, vector) for each of those.
template <int Rows, class F>
MYLIB_INLINE void for_each_sum(F f) {
  unroll<Rows>([&](int r) MYLIB_LAMBDA {
    unroll<kPanelVectors>([&](int v) MYLIB_LAMBDA { f((r * kPanelVectors) + v, r, v); });
  });
}

template <class T>
MYLIB_INLINE Vec<T> lanes_at(const T* lanes, int vector) {
  return load<Vec<T>>(lanes + (vector * kLanesOf<Vec<T>>));
}

template <class T>
MYLIB_INLINE T sum_of_chains(std::array<T, kChains> c) {
  return ((c[0] + c[4]) + (c[2] + c[6])) + ((c[1] + c[5]) + (c[3] + c[7]));
}

// Calls visit(i, a, b) with the elements of each pair in one column, and then column_done(), for
// each column.
template <int Rows, class T>
MYLIB_INLINE void walk_columns(const T* rows, int64_t pitch, const T* panel, int64_t columns,
                               auto visit, auto column_done) {
  // An address can add once or twice the pitch for free, so three rows share a pointer.
  std::array<const T*, Rows / 3> thirds;
  unroll<Rows / 3>([&](int i) MYLIB_LAMBDA { thirds[i] = rows + (3 * i * pitch); });
  const T* const end = panel + (columns * kPanelLanes<T>);
  do {
    const std::array lanes{lanes_at(panel, 0), lanes_at(panel, 1)};
    for_each_sum<Rows>([&](int i, int r, int v) MYLIB_LAMBDA {
      visit(i, splat<Vec<T>>(thirds[r / 3][r % 3 * pitch]), lanes[v]);
    });
    column_done();
    unroll<Rows / 3>([&](int i) MYLIB_LAMBDA {
      const T* next = thirds[i] + 1;
      asm("" : "+r"(next));  // Or g++ would want a register for each row.
      thirds[i] = next;
    });
    panel += kPanelLanes<T>;
  } while (panel != end);
}

// Starts from 0, and takes in each column with sum = add(sum, a, b).
template <int Rows, class T>
MYLIB_INLINE Sums<T, Rows> sum_columns(const T* rows, int64_t pitch, const T* panel,
                                       int64_t columns, auto add) {
  Sums<T, Rows> sums;
  for_each_sum<Rows>([&](int i, int, int) MYLIB_LAMBDA { sums[i] = Vec<T>{}; });
  walk_columns<Rows>(
      rows, pitch, panel, columns,
      [&](int i, Vec<T> a, Vec<T> b) MYLIB_LAMBDA { sums[i] = add(sums[i], a, b); }, [] {});
  return sums;
}

// Kernels that another source puts into its table.
SumSquares square_rows;
SumSquares square_lanes;
void add_slopes(const SlopeTile& tile);
void sift(const Sifting& given);

}  // namespace MYLIB_ISA
}  // namespace mylib::pairwise
