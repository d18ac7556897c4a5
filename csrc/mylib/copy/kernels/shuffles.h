// Kernels that shuffle bytes. The hardware does that within 16 of them, hence every 16 here.
#pragma once

#include <cstdlib>

#include "mylib/copy/kernels/pixels.h"
#include "mylib/simd/math.h"

namespace mylib::copy {
inline namespace MYLIB_ISA {

// Dense rows, in either direction, of shuffled pixels whose size divides 16.
template <bool Reversed>
void shuffle_rows(const TileCopy& tile, char* to, const char* from, int64_t width, int64_t height) {
  const int64_t size = tile.pixel.size;
  const int64_t bytes = width * size;
  if (bytes < 16) return shuffle_pixels(tile, to, from, width, height);
  uint8_t repeated[kVectorBytes];
  for (int i = 0; i < kVectorBytes; i += 16) std::memcpy(repeated + i, tile.masks[0].data(), 16);
  const auto mask = load<Bytes<>>(repeated);
  fill_rows<16>(tile, to, from, bytes, height, size,
                [=]<int N>(const char* in, int64_t at) MYLIB_LAMBDA {
                  const auto v = shuffle_bytes<N>(
                      load<Bytes<N>>(in + (Reversed ? size - N - at : at)), load<Bytes<N>>(&mask));
                  return Reversed ? reverse_elements<16, N>(v) : v;
                });
}

// How far into a source pixel, in its direction of travel, a byte of the result's pixel lies.
inline int64_t distance_in_pixel(const Pixel& pixel, int within, bool reversed) {
  const int byte = pixel.shuffled ? pixel.order[within] : within;
  return reversed ? pixel.size - 1 - byte : byte;
}

// The index that picks the byte so far along 16 of the source, if it is among them.
inline uint8_t shuffle_index(int64_t distance, bool reversed) {
  if (distance < 0 || distance >= 16) return kNoByte;
  return reversed ? 15 - distance : distance;
}

// Pixels of 3 or 6 bytes, three whole vectors at a time. A byte moves less than a pixel from where
// a plain copy or reversal would put it, so two loads, that far to either side, hold all of a
// vector.
template <bool Reversed>
class TripleShuffle {
 public:
  static constexpr int64_t kBytes = 3 * kVectorBytes;

  static bool serves(const TileCopy& tile, int64_t width) {
    const int64_t size = tile.pixel.size;
    return kVectorBytes > 16 && (size == 3 || size == 6) && width * size >= kBytes + 32;
  }

  MYLIB_INLINE explicit TripleShuffle(const TileCopy& tile)
      : size_(tile.pixel.size), reach_(size_ - 1) {
    // The pattern repeats after three pieces.
    std::array<std::array<uint8_t, kBytes>, 2> masks;
    for (int i = 0; i < 48; ++i) {
      const int within = size_ == 3 ? i % 3 : i % 6;
      const int64_t distance = (i % 16) - within + distance_in_pixel(tile.pixel, within, Reversed);
      masks[0][i] = shuffle_index(distance + reach_, Reversed);
      masks[1][i] = distance + reach_ < 16 ? kNoByte : shuffle_index(distance - reach_, Reversed);
    }
    for (auto& mask : masks) {
      for (int i = 48; i < kBytes; i += 48) std::memcpy(&mask[i], mask.data(), 48);
    }
    unroll<6>([&](int i) MYLIB_LAMBDA {
      const auto mask = load<Bytes<>>(&masks[i % 2][i / 2 * kVectorBytes]);
      masks_[i] = Reversed ? reverse_elements<16, kVectorBytes>(mask) : mask;
    });
  }

  // Needs `at` to be on a pixel, and a pixel of the source before and after.
  MYLIB_INLINE void operator()(char* out, const char* in, int64_t at) const {
    unroll<3>([&](int v) MYLIB_LAMBDA {
      const auto part = [&](int k, int64_t shift) MYLIB_LAMBDA {
        const int64_t start = at + (v * kVectorBytes) + shift;
        return shuffle_bytes<kVectorBytes>(
            load<Bytes<>>(in + (Reversed ? size_ - kVectorBytes - start : start)),
            masks_[(2 * v) + k]);
      };
      const Bytes<> both = part(0, -reach_) | part(1, reach_);
      store(out + at + (v * kVectorBytes),
            Reversed ? reverse_elements<16, kVectorBytes>(both) : both);
    });
  }

 private:
  int64_t size_;
  int64_t reach_;
  std::array<Bytes<>, 6> masks_;
};

// Dense rows, in either direction, of pixels whose size is below 16 and does not divide it. For
// RGB, each step stores 16 bytes, of which five pixels are right and the last byte is overwritten
// by the next step. Nothing follows the last 16 bytes of a row, so they are put together from two
// loads.
template <bool Reversed>
void shuffle_windows(const TileCopy& tile, char* to, const char* from, int64_t width,
                     int64_t height) {
  using Window = Bytes<16>;
  const int64_t size = tile.pixel.size;
  const int64_t last = (width * size) - 16;
  if (last < 0) return one_by_one(tile, to, from, width, height);
  const int64_t step = 16 / size * size;
  const int64_t spill = step + size - 16;
  const auto body = load<Window>(tile.masks[0].data());
  const auto near = load<Window>(tile.masks[1].data());
  const auto far = load<Window>(tile.masks[2].data());
  const auto window = [&](const char* in, int64_t at) MYLIB_LAMBDA {
    return load<Window>(in + (Reversed ? size - 16 - at : at));
  };
  const auto piece = [&](char* out, const char* in, int64_t at)
                         MYLIB_LAMBDA { store(out + at, shuffle_bytes<16>(window(in, at), body)); };
  const auto end_row = [&](char* out, const char* in) MYLIB_LAMBDA {
    store(out + last, shuffle_bytes<16>(window(in, last), near) |
                          shuffle_bytes<16>(window(in, last - spill), far));
  };
  using Triples = TripleShuffle<Reversed>;
  // Fewer bytes would not repay its masks.
  constexpr int64_t kManyBytes = 4096;
  if (Triples::serves(tile, width) && width * size * height >= kManyBytes) {
    const Triples triples(tile);
    const int64_t bytes = width * size;
    // Rows [first, end), of which all but `margin` bytes at each end go in triples.
    const auto move_rows = [&](int64_t first, int64_t end, int64_t margin) MYLIB_LAMBDA {
      const int64_t last_triple = bytes - margin - Triples::kBytes;
      for_each_row(tile, to + (first * tile.to_stride[1]), from + (first * tile.from_stride[1]),
                   end - first, [&](char* out, const char* in, RowPrefetcher ahead) MYLIB_LAMBDA {
                     if (margin > 0) piece(out, in, 0);
                     for (int64_t at = margin; at < last_triple; at += Triples::kBytes) {
                       ahead.fetch<Triples::kBytes>(at);
                       triples(out, in, at);
                     }
                     ahead.fetch<Triples::kBytes>(last_triple);
                     triples(out, in, last_triple);
                     if (margin > 0) end_row(out, in);
                   });
    };
    // A row between two others needs no margins, so its stores are as aligned as it is.
    const bool adjacent = height > 2 && std::abs(tile.from_stride[1]) == bytes;
    const std::array<int64_t, 4> edges{0, adjacent ? 1 : 0, adjacent ? height - 1 : 0, height};
#pragma GCC unroll 1
    for (size_t i = 0; i < 3; ++i) move_rows(edges[i], edges[i + 1], i == 1 ? 0 : step);
    return;
  }
  for_each_row(
      tile, to, from, height, [&](char* out, const char* in, RowPrefetcher ahead) MYLIB_LAMBDA {
        int64_t at = 0;
        for (; at + ((kUnrolled - 1) * step) < last; at += kUnrolled * step) {
          ahead.fetch<kCacheLine>(at);
          unroll<kUnrolled>([&](int64_t i) MYLIB_LAMBDA { piece(out, in, at + (i * step)); });
        }
        ahead.fetch<kCacheLine>(at);
        for (; at < last; at += step) piece(out, in, at);
        end_row(out, in);
      });
}

// Pixels of 1 or 2 bytes a few apart in the source, such as one channel of an RGB image. Each 16
// bytes of the result come from several loads, which span no more than those pixels do.
class GatherLoads {
 public:
  explicit GatherLoads(const TileCopy& tile) {
    const int64_t first_to_last = (tile.pixel.size == 1 ? 15 : 7) * tile.from_stride[0];
    start_ = std::min<int64_t>(first_to_last, 0);
    span_ = std::abs(first_to_last) + tile.pixel.size;
  }

  int64_t count() const { return (span_ + 15) / 16; }
  // From the first of the pixels to load k.
  int64_t offset(int64_t k) const { return start_ + std::min(16 * k, span_ - 16); }

 private:
  int64_t start_;
  int64_t span_;
};

template <int Loads>
void gather_rows(const TileCopy& tile, char* to, const char* from, int64_t width, int64_t height) {
  const int64_t size = tile.pixel.size;
  if (width * size < 16) return one_by_one(tile, to, from, width, height);
  const GatherLoads loads(tile);
  const int64_t step = tile.from_stride[0] / size;
  const auto masks = tile.masks;
  fill_rows<16, 16>(tile, to, from, width * size, height, size,
                    [=]<int N>(const char* in, int64_t at) MYLIB_LAMBDA {
                      Bytes<16> v{};
                      unroll<Loads>([&](int k) MYLIB_LAMBDA {
                        v |=
                            shuffle_bytes<16>(load<Bytes<16>>(in + ((at * step) + loads.offset(k))),
                                              load<Bytes<16>>(masks[k].data()));
                      });
                      return v;
                    });
}

// Pixels with a gap after each, several of which lie in 16 bytes: RGB from RGBA. Each step stores
// 16 bytes, and the next overwrites those that are wrong.
inline void pack_rows(const TileCopy& tile, char* to, const char* from, int64_t width,
                      int64_t height) {
  const int64_t size = tile.pixel.size;
  const int64_t stride = tile.from_stride[0];
  const int64_t in_step = 16 / stride;
  // As many as load and store within the row.
  const int64_t steps = (width - ((16 + size - 1) / size) + in_step) / in_step;
  if (steps < kUnrolled) return one_by_one(tile, to, from, width, height);
  const auto mask = load<Bytes<16>>(tile.masks[0].data());
  for_each_row(tile, to, from, height, [=](char* out, const char* in, RowPrefetcher) MYLIB_LAMBDA {
#pragma GCC unroll 4
    for (int64_t i = 0; i < steps; ++i) {
      store(out + (i * in_step * size),
            shuffle_bytes<16>(load<Bytes<16>>(in + (i * in_step * stride)), mask));
    }
  });
  const int64_t done = steps * in_step;
  one_by_one(tile, to + (done * size), from + (done * stride), width - done, height);
}

inline TileCopy::Kernel choose_packing(TileCopy& tile) {
  const int64_t size = tile.pixel.size;
  const int64_t stride = tile.from_stride[0];
  if (!kFastByteShuffle || stride <= size || 2 * stride > 16) return nullptr;
  for (int i = 0; i < 16; ++i) tile.masks[0][i] = ((i / size * stride) + (i % size)) % 16;
  return pack_rows;
}

// Null if the pixels are too large, or too far apart.
inline TileCopy::Kernel choose_gather(TileCopy& tile) {
  constexpr std::array kByLoads{gather_rows<2>, gather_rows<3>, gather_rows<4>};
  const int64_t size = tile.pixel.size;
  const int64_t stride = tile.from_stride[0];
  if (size > 2) return choose_packing(tile);
  if (!kFastByteShuffle || (size == 2 && stride % 2 != 0)) return nullptr;
  const GatherLoads loads(tile);
  if (loads.count() < 2 || loads.count() >= 2 + std::ssize(kByLoads)) return nullptr;
  // Modulo 256, so that a byte before a load is as far out of range as one after it.
  const auto i = iota<Bytes<16>>();
  const auto step = static_cast<uint8_t>(stride);
  const Bytes<16> source = size == 1 ? i * step : ((i >> 1) * step) + (i & 1);
  for (int k = 0; k < loads.count(); ++k) {
    const Bytes<16> byte = source - static_cast<uint8_t>(loads.offset(k));
    store(tile.masks[k].data(), byte < 16 ? byte : splat<Bytes<16>>(kNoByte));
  }
  return kByLoads[loads.count() - 2];
}

// Fills the masks: [0] for 16 bytes that start on a pixel, and [1] and [2] for the two loads that
// make the last 16 of a row. Those start within a pixel, `spill` bytes after its first.
inline void make_masks(TileCopy& tile, bool reversed) {
  const int size = static_cast<int>(tile.pixel.size);
  const int spill = (size - (16 % size)) % size;
  const auto index = [&](int64_t distance) { return shuffle_index(distance, reversed); };
  // `distance` is how far along the source, in its direction of travel, byte i of the result lies.
  for (int i = 0, within = 0; i < 16 + spill; ++i, within = within + 1 == size ? 0 : within + 1) {
    const int64_t distance = i - within + distance_in_pixel(tile.pixel, within, reversed);
    if (i < 16) tile.masks[0][i] = index(distance);
    if (i < spill) continue;
    tile.masks[1][i - spill] = index(distance - spill);
    tile.masks[2][i - spill] = distance < spill ? index(distance) : kNoByte;
  }
}

// For dense rows of pixels of up to 16 bytes.
inline TileCopy::Kernel choose_shuffle(TileCopy& tile, bool reversed) {
  make_masks(tile, reversed);
  if (16 % tile.pixel.size == 0) return reversed ? shuffle_rows<true> : shuffle_rows<false>;
  return reversed ? shuffle_windows<true> : shuffle_windows<false>;
}

}  // namespace MYLIB_ISA
}  // namespace mylib::copy
