// Kernels that turn columns into rows.
#pragma once

#include <algorithm>

#include "mylib/copy/kernels/tile.h"
#include "mylib/simd/prefetch.h"
#include "mylib/simd/transpose.h"

namespace mylib::copy {
inline namespace MYLIB_ISA {

// Between N interleaved channels and N planes `pitch` apart. A constant N lets the compiler
// shuffle.
template <class T, int N, bool Split>
void interleave(char* __restrict to, const char* __restrict from, int64_t pitch, int64_t count) {
  constexpr int64_t kSize = sizeof(T);
#if !defined(__clang__)
#pragma GCC ivdep
#endif
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t c = 0; c < N; ++c) {
      const int64_t interleaved = ((i * N) + c) * kSize;
      const int64_t in_plane = (c * pitch) + (i * kSize);
      store(to + (Split ? in_plane : interleaved),
            load<T>(from + (Split ? interleaved : in_plane)));
    }
  }
}

// From dense columns to dense rows, in blocks as wide as V and as high as the narrowest vector.
// Needs room for one such block: the last ones overlap those before them.
template <class T, class V>
void transpose_blocks(char* to, int64_t to_pitch, const char* from, int64_t from_pitch,
                      int64_t width, int64_t height) {
  constexpr int kSide = kNarrowestVector / sizeof(T);
  constexpr int kLanes = kLanesOf<V>;
  constexpr int kLine = kCacheLine / sizeof(T);
  // The hardware is slow to follow columns that are this far apart.
  constexpr int64_t kFar = 2 * kCacheLine;
  constexpr int64_t kColumnsAhead = 64;
  const int64_t ahead = from_pitch >= kFar ? kColumnsAhead * from_pitch : 0;
  // A cache line of each column is used up at once: at some pitches, few of them fit in the cache.
  for (int64_t line = 0; line < height; line += kLine) {
    const int64_t end = std::min(line + kLine, height);
    for (int64_t next_i = 0; next_i < width; next_i += kLanes) {
      const int64_t i = std::min(next_i, width - kLanes);
      const char* columns = from + (i * from_pitch);
      if (ahead != 0 && i + kColumnsAhead < width) {
        unroll<kLanes>([&](int64_t k) MYLIB_LAMBDA {
          prefetch<1, kToL2>(columns, ((end - 1) * sizeof(T)) + (k * from_pitch) + ahead);
        });
      }
      for (int64_t next_j = line; next_j < end; next_j += kSide) {
        const int64_t j = std::min(next_j, height - kSide);
        const Square<V> square = split_rows<V>(columns + (j * sizeof(T)), from_pitch);
        unroll<kSide>([&](int k) MYLIB_LAMBDA {
          store(to + ((j + k) * to_pitch) + (i * sizeof(T)), square[k]);
        });
      }
    }
  }
}

// For tiles whose rows are dense in the result, and whose columns are dense in the source.
template <class T>
void transpose(const TileCopy& tile, char* to, const char* from, int64_t width, int64_t height) {
  constexpr int64_t kSize = sizeof(T);
  const int64_t to_pitch = tile.to_stride[1];
  const int64_t from_pitch = tile.from_stride[0];
  const auto as_channels = [&]<int N>() {
    if (height == N && from_pitch == N * kSize) {
      interleave<T, N, true>(to, from, to_pitch, width);
    } else if (width == N && to_pitch == N * kSize) {
      interleave<T, N, false>(to, from, from_pitch, height);
    } else {
      return false;
    }
    return true;
  };
  if (as_channels.template operator()<2>() || as_channels.template operator()<3>() ||
      as_channels.template operator()<4>()) {
    return;
  }
  if (std::min(width, height) * kSize < kNarrowestVector)
    return tile.row_by_row(tile, to, from, width, height);
  // With smaller elements, a whole vector would read more columns at once than a cache set holds.
  if constexpr (kSize >= 4) {
    if (width >= kLanesOf<Vec<T>>)
      return transpose_blocks<T, Vec<T>>(to, to_pitch, from, from_pitch, width, height);
  }
  transpose_blocks<T, Vec<T, kNarrowestVector / kSize>>(to, to_pitch, from, from_pitch, width,
                                                        height);
}

}  // namespace MYLIB_ISA
}  // namespace mylib::copy
