// The loops that the copy kernels are made of.
#pragma once

#include "mylib/copy/kernels/block.h"
#include "mylib/simd/bytes.h"
#include "mylib/simd/prefetch.h"

namespace mylib::copy {
inline namespace MYLIB_ISA {

// Stores in one turn of a long loop: enough to hide its branch, and at least a cache line.
inline constexpr int kUnrolled = 4;

// Prefetches for a row that is dense in the result: the source at the tile's lookahead, and the
// result as a stream, since a store that misses the cache holds up those behind it.
struct RowPrefetcher {
  Prefetcher source;
  int64_t direction = 1;
  Prefetcher result;

  template <int Bytes>
  MYLIB_INLINE void fetch(int64_t offset) const {
    if (source.distance == 0) return;
    source.fetch<Bytes>(direction * offset);
    prefetch<Bytes>(result.data, result.distance + offset);
  }
};

template <class Row>
MYLIB_INLINE void for_each_row(const TileCopy& tile, char* to, const char* from, int64_t rows,
                               Row row) {
  const int64_t to_step = tile.to_stride[1];
  const int64_t from_step = tile.from_stride[1];
  const int64_t lookahead = tile.lookahead;
  const int64_t direction = tile.look_direction;
  const int64_t result_ahead = tile.result_ahead;
#pragma GCC unroll 2
  for (int64_t i = 0; i < rows; ++i) {
    const char* in = from + (i * from_step);
    char* out = to + (i * to_step);
    row(out, in, RowPrefetcher{{in, lookahead}, direction, {out, result_ahead}});
  }
}

template <class Tile>
MYLIB_INLINE void for_each_tile(const BlockCopy& copy, const Block& block, Tile tile) {
  const Starts tiles = copy.tiles;
  for (int64_t i = 0; i < block.size[2]; ++i)
    tile(block.to + tiles[i][0], block.from + tiles[i][1]);
}

// Calls f<N>() with the largest power of two N that fits both `bytes` and a vector.
template <int Least, int N = kVectorBytes, class F>
MYLIB_INLINE void with_widest(int64_t bytes, F f) {
  if constexpr (N > Least) {
    if (bytes < N) return with_widest<Least, N / 2>(bytes, f);
  }
  f.template operator()<N>();
}

// Calls f<N>() with the size of a vector if that fits `bytes`, and else with the narrowest.
template <class F>
MYLIB_INLINE void with_vector_or_piece(int64_t bytes, F f) {
  if constexpr (kVectorBytes > kNarrowestVector) {
    if (bytes >= kVectorBytes) return f.template operator()<kVectorBytes>();
  }
  f.template operator()<kNarrowestVector>();
}

// Covers [0, bytes) with calls of piece(offset), each for N bytes. Needs bytes >= N: the last piece
// overlaps the one before it instead of a scalar tail. `grain` divides N, `bytes` and every offset.
template <int N, class Piece>
MYLIB_INLINE void cover(const char* to, int64_t bytes, int64_t grain, RowPrefetcher ahead,
                        Piece piece) {
  const int64_t last = bytes - N;
  ahead.fetch<N>(0);
  piece(0);
  // A store that straddles two cache lines costs double, so a long row steps onto a boundary. That
  // takes one more store, which fewer vectors than this do not repay.
  constexpr int64_t kWorthAligning = 8;
  const auto skew =
      bytes < kWorthAligning * N ? 0 : static_cast<int64_t>(reinterpret_cast<uintptr_t>(to) % N);
  int64_t at = (N - skew) & -grain;
  for (; at + ((kUnrolled - 1) * N) < last; at += kUnrolled * N) {
    ahead.fetch<kUnrolled * N>(at);
    unroll<kUnrolled>([&](int64_t i) MYLIB_LAMBDA { piece(at + (i * N)); });
  }
  for (; at < last; at += N) {
    ahead.fetch<N>(at);
    piece(at);
  }
  piece(last);
}

// Fills rows that are dense in the result, `bytes` >= Least each, with vectors from
// fetch<N>(source row, offset in the result's row). Short rows get loops with no inner branch.
template <int Least, int Most = kVectorBytes, class Fetch>
MYLIB_INLINE void fill_rows(const TileCopy& tile, char* to, const char* from, int64_t bytes,
                            int64_t rows, int64_t grain, Fetch fetch) {
  with_widest<Least, Most>(bytes, [&]<int N>() {
    const auto put = [fetch]<int M>(char* out, const char* in, int64_t at)
                         MYLIB_LAMBDA { store(out + at, fetch.template operator()<M>(in, at)); };
    const auto short_rows = [&]<int Tail>() MYLIB_LAMBDA {
      for_each_row(tile, to, from, rows,
                   [&](char* out, const char* in, RowPrefetcher ahead) MYLIB_LAMBDA {
                     if constexpr (N + Tail > kNarrowestVector) ahead.fetch<N + Tail>(0);
                     put.template operator()<N>(out, in, 0);
                     if constexpr (Tail > 0) put.template operator()<Tail>(out, in, bytes - Tail);
                   });
    };
    if (bytes == N) return short_rows.template operator()<0>();
    if constexpr (N > kNarrowestVector) {
      if (bytes <= N + kNarrowestVector) return short_rows.template operator()<kNarrowestVector>();
    }
    if (bytes <= 2 * N) return short_rows.template operator()<N>();
    if constexpr (N == Most) {
      for_each_row(
          tile, to, from, rows, [&](char* out, const char* in, RowPrefetcher ahead) MYLIB_LAMBDA {
            cover<N>(out, bytes, grain, ahead,
                     [&](int64_t at) MYLIB_LAMBDA { put.template operator()<N>(out, in, at); });
          });
    }
  });
}

}  // namespace MYLIB_ISA
}  // namespace mylib::copy
