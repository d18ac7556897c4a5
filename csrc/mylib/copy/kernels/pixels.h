// Kernels that move one pixel at a time.
#pragma once

#include <algorithm>

#include "mylib/copy/kernels/loops.h"
#include "mylib/copy/kernels/picks.h"

namespace mylib::copy {
inline namespace MYLIB_ISA {

// A row of fewer pixels than this is mostly the overhead of its loop.
inline constexpr int64_t kShortRow = 16;

// Calls f<N>(copy), where copy(to, from) moves `size` bytes in pieces of N.
template <class F>
MYLIB_INLINE void with_pixel_copy(int64_t size, F f) {
  with_widest<1>(size, [&]<int N>() {
    const auto piece = [](char* to, const char* from)
                           MYLIB_LAMBDA { store(to, load<Bytes<N>>(from)); };
    if (size == N) {
      f.template operator()<N>(piece);
    } else if (size <= 2 * N) {
      f.template operator()<N>([=](char* to, const char* from) MYLIB_LAMBDA {
        piece(to, from);
        piece(to + size - N, from + size - N);
      });
    } else if constexpr (N == kVectorBytes) {
      f.template operator()<N>([=](char* to, const char* from) {
        cover<N>(to, size, 1, {}, [&](int64_t at) { piece(to + at, from + at); });
      });
    }
  });
}

template <class Copy>
MYLIB_INLINE void for_each_pixel(const TileCopy& tile, char* to, const char* from, int64_t width,
                                 int64_t height, Copy copy) {
  const int64_t to_step = tile.to_stride[0];
  const int64_t from_step = tile.from_stride[0];
  // The CPU's prefetcher follows any row but a short one that is read backwards.
  constexpr int64_t kFollowed = 4096;
  const int64_t span = -from_step * width;
  const int64_t fetched =
      tile.lookahead != 0 && -from_step <= kCacheLine && span <= kFollowed ? span : 0;
  for_each_row(tile, to, from, height,
               [&](char* out, const char* in, RowPrefetcher ahead) MYLIB_LAMBDA {
                 for (int64_t at = 0; at < fetched; at += kCacheLine)
                   ahead.source.fetch<1>(ahead.direction * at);
#pragma GCC unroll 4
                 for (int64_t i = 0; i < width; ++i)
                   copy(out + (i * to_step), in + (i * from_step));
               });
}

// Any strides and any size of pixel.
inline void copy_pixels(const TileCopy& tile, char* to, const char* from, int64_t width,
                        int64_t height) {
  with_pixel_copy(tile.pixel.size, [&]<int N>(auto copy) MYLIB_LAMBDA {
    for_each_pixel(tile, to, from, width, height, copy);
  });
}

// Any strides, for shuffled pixels.
inline void shuffle_pixels(const TileCopy& tile, char* to, const char* from, int64_t width,
                           int64_t height) {
  const Pixel pixel = tile.pixel;
  for_each_pixel(tile, to, from, width, height, [&](char* out, const char* in) {
    for (int64_t i = 0; i < pixel.size; ++i) out[i] = in[pixel.order[i]];
  });
}

// Any tile. Where rows are short and lie close together, as in an N x 3 array, it goes down the
// columns instead.
inline void one_by_one(const TileCopy& tile, char* to, const char* from, int64_t width,
                       int64_t height) {
  if (tile.pixel.shuffled) return shuffle_pixels(tile, to, from, width, height);
  const int64_t pitch = std::max(std::abs(tile.to_stride[1]), std::abs(tile.from_stride[1]));
  if (width >= kShortRow || width >= height || pitch > kCacheLine)
    return copy_pixels(tile, to, from, width, height);
  // This many rows stay in L1 from one column to the next.
  constexpr int64_t kBand = 128;
  const TileCopy turned{.pixel = {tile.pixel.size},
                        .to_stride = {tile.to_stride[1], tile.to_stride[0]},
                        .from_stride = {tile.from_stride[1], tile.from_stride[0]}};
  for (int64_t row = 0; row < height; row += kBand) {
    copy_pixels(turned, to + (row * tile.to_stride[1]), from + (row * tile.from_stride[1]),
                std::min(kBand, height - row), width);
  }
}

// Dense rows from every second pixel of the source.
template <class T>
void copy_alternate(const TileCopy& tile, char* to, const char* from, int64_t width,
                    int64_t height) {
  if (width < kShortRow) return one_by_one(tile, to, from, width, height);
  for_each_row(tile, to, from, height,
               [width](char* __restrict out, const char* __restrict in, RowPrefetcher) {
                 constexpr int64_t kChunk = 4 * kCacheLine / sizeof(T);
                 int64_t first = 0;
                 for (; first + kChunk < width; first += kChunk) {
                   prefetch<2 * kChunk * sizeof(T)>(in + (2 * first * sizeof(T)),
                                                    2 * kPrefetchDistance);
                   // A vector of pairs ends on a pixel that is skipped, so the row must go on.
                   unroll<kChunk * sizeof(T) / kVectorBytes>([&](int v) MYLIB_LAMBDA {
                     const int64_t at = (first * sizeof(T)) + (v * kVectorBytes);
                     store(out + at, even_lanes(load<Vec<T>>(in + (2 * at)),
                                                load<Vec<T>>(in + (2 * at) + kVectorBytes)));
                   });
                 }
                 for (int64_t i = first; i < width; ++i)
                   store(out + (i * sizeof(T)), load<T>(in + (2 * i * sizeof(T))));
               });
}

// Dense rows, each from one pixel of the source.
template <class T>
void repeat_pixel(const TileCopy& tile, char* to, const char* from, int64_t width, int64_t height) {
  const int64_t bytes = width * sizeof(T);
  if (bytes < kNarrowestVector) return one_by_one(tile, to, from, width, height);
  with_widest<kNarrowestVector>(bytes, [&]<int N>() {
    for_each_row(tile, to, from, height,
                 [&](char* out, const char* in, RowPrefetcher ahead) MYLIB_LAMBDA {
                   const auto repeated = Vec<T, N / sizeof(T)>{} + load<T>(in);
                   cover<N>(out, bytes, sizeof(T), ahead,
                            [&](int64_t at) MYLIB_LAMBDA { store(out + at, repeated); });
                 });
  });
}

inline void copy_picks(const Picks& picks, int64_t size) {
  with_pixel_copy(size, [&]<int N>(auto copy) MYLIB_LAMBDA {
    for_each_pick(picks, [=](char* to, const char* from, int64_t later) MYLIB_LAMBDA {
      // Stores commit in order, so one that missed the cache would hold up those to the ring.
      prefetch<1>(to, kPrefetchDistance);
      prefetch<1>(from, later);
      if constexpr (N == kVectorBytes) {
        for (int64_t at = kCacheLine; at < size; at += kCacheLine) prefetch<1>(from, later + at);
      }
      copy(to, from);
    });
  });
}

}  // namespace MYLIB_ISA
}  // namespace mylib::copy
