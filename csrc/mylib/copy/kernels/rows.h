// Kernels for dense rows, in whole vectors.
#pragma once

#include "mylib/copy/kernels/pixels.h"

namespace mylib::copy {
inline namespace MYLIB_ISA {

// Rows that are dense on both sides and keep their direction.
inline void copy_rows(const TileCopy& tile, char* to, const char* from, int64_t width,
                      int64_t height) {
  // From here on the C library may use a string instruction, which does not read the result first.
  // On Zen 3 that is slow unless both sides lie alike in their cache lines.
  constexpr int64_t kLongRow = 4096;
  const int64_t bytes = width * tile.pixel.size;
  const uintptr_t unlike = (reinterpret_cast<uintptr_t>(to) ^ reinterpret_cast<uintptr_t>(from)) |
                           (tile.to_stride[1] ^ tile.from_stride[1]);
  if (bytes >= kLongRow && unlike % kCacheLine == 0) {
    return for_each_row(tile, to, from, height, [bytes](char* out, const char* in, RowPrefetcher) {
      std::memcpy(out, in, bytes);
    });
  }
  fill_rows<1>(tile, to, from, bytes, height, 1,
               []<int N>(const char* in, int64_t at)
                   MYLIB_LAMBDA { return load<Bytes<N>>(in + at); });
}

// Dense rows of Size-byte pixels, reversed.
template <int Size>
void reverse_rows(const TileCopy& tile, char* to, const char* from, int64_t width, int64_t height) {
  const int64_t bytes = width * Size;
  if (bytes < kNarrowestVector) return one_by_one(tile, to, from, width, height);
  fill_rows<kNarrowestVector>(
      tile, to, from, bytes, height, Size, []<int N>(const char* in, int64_t at) MYLIB_LAMBDA {
        return reverse_elements<Size, N>(load<Bytes<N>>(in + (Size - N - at)));
      });
}

// Exchanges dense rows, reversing their Size-byte pixels unless Size is 0. The last vector overlaps
// the one before it, so it is loaded before anything is stored.
template <int Size>
void exchange_rows(const TileCopy& tile, char* to, char* from, int64_t width, int64_t height) {
  const int64_t bytes = width * tile.pixel.size;
  const std::array<int64_t, 2> step{tile.to_stride[1], tile.from_stride[1]};
  const int64_t rows_ahead =
      tile.lookahead == 0 || height == 1 ? 0 : 1 + (kPrefetchDistance / bytes);
  const int64_t lowest = Size == 0 ? 0 : Size - bytes;
  with_widest<kNarrowestVector>(bytes, [&]<int N>() {
    const auto turned = [](const char* at) MYLIB_LAMBDA {
      return reverse_elements<Size == 0 ? N : Size, N>(load<Bytes<N>>(at));
    };
    for (int64_t row = 0; row < height; ++row) {
      char* a = to + (row * step[0]);
      char* b = from + (row * step[1]) + lowest;
      const auto image = [&](int64_t at)
                             MYLIB_LAMBDA { return b + (Size == 0 ? at : bytes - N - at); };
      const Prefetcher after_a{a, rows_ahead * step[0]};
      const Prefetcher after_b{b, rows_ahead * step[1]};
      const int64_t last = bytes - N;
      const std::array tail{turned(a + last), turned(image(last))};
      for (int64_t at = 0; at < last; at += N) {
        after_a.fetch<N>(at);
        after_b.fetch<N>(at);
        const Bytes<N> mine = turned(a + at);
        store(a + at, turned(image(at)));
        store(image(at), mine);
      }
      store(a + last, tail[1]);
      store(image(last), tail[0]);
    }
  });
}

}  // namespace MYLIB_ISA
}  // namespace mylib::copy
