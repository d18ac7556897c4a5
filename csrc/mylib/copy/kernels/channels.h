// Kernels between a few interleaved channels and as many planes. 16 bytes of each of N planes are
// N pieces of interleaved pixels, and each piece of the result is picked from all N of the source.
// So the size of a pixel and the direction of travel are all in the masks.
#pragma once

#include <algorithm>

#include "mylib/copy/kernels/block.h"
#include "mylib/copy/kernels/loops.h"
#include "mylib/simd/transpose.h"

namespace mylib::copy {
inline namespace MYLIB_ISA {

// Split goes from interleaved to planes. An N of 0 stands for any number of channels.
template <bool Split, int N>
class ChannelShuffle {
 public:
  static void run(const BlockCopy& block, char* to, const char* from, const BlockSize& extent) {
    const ChannelShuffle shuffle(block.tile, extent);
    with_vector_or_piece(shuffle.bytes_, [&]<int Width>() {
      shuffle.template move_planes<Width>(block, to, from, extent[2]);
    });
  }

 private:
  static constexpr int kPiece = kNarrowestVector;
  static constexpr int kMost = N > 0 ? N : kPiece - 1;

  ChannelShuffle(const TileCopy& tile, const BlockSize& extent)
      : channels_(static_cast<int>(extent[Split ? 1 : 0])),
        size_(tile.pixel.size),
        bytes_(extent[Split ? 0 : 1] * size_),
        pitch_(Split ? tile.to_stride[1] : tile.from_stride[0]),
        mirrored_(tile.from_stride[Split ? 0 : 1] < 0),
        swapped_(Split && tile.from_stride[1] < 0) {
    const int n = channels();
    const int within = static_cast<int>(size_) - 1;
    std::memset(masks_.data(), kNoByte, n * n * sizeof masks_[0]);
    for (int c = 0; c < n; ++c) {
      for (int byte = 0; byte < kPiece; ++byte) {
        const int pixel = (mirrored_ ? kPiece - 1 - byte : byte) & ~within;
        const int at = (pixel * n) + ((swapped_ ? n - 1 - c : c) * (within + 1)) + (byte & within);
        if (Split) masks_[(c * n) + (at / kPiece)][byte] = at % kPiece;
        if (!Split) masks_[(at / kPiece * n) + c][at % kPiece] = byte;
      }
    }
  }

  MYLIB_INLINE int channels() const { return N > 0 ? N : channels_; }

  template <class F>
  MYLIB_INLINE static void for_each_channel(int n, F f) {
    if constexpr (N > 0) {
      unroll<N>(f);
    } else {
      for (int c = 0; c < n; ++c) f(c);
    }
  }

  template <int Width>
  void move_planes(const BlockCopy& block, char* to, const char* from, int64_t planes) const {
    using V = Bytes<Width>;
    const int n = channels();
    const int64_t pitch = pitch_;
    const int64_t last = bytes_ - Width;
    const int64_t group = int64_t{n} * kPiece;
    std::array<V, size_t{kMost} * kMost> masks;
    for (int i = 0; i < n * n; ++i) masks[i] = repeat_piece<V>(masks_[i].data());
    // The source is read in its own direction. A split finds its groups of pieces in reverse order,
    // and a merge stores them so.
    const int64_t direction = mirrored_ ? -1 : 1;
    const int64_t first_group = mirrored_ && !Split ? (kPiecesOf<V> - 1) * group : 0;
    if (mirrored_) from -= Split ? group - (n * size_) : Width - size_;
    if (swapped_) from -= (n - 1) * size_;
    const Offsets plane_stride = block.plane_stride;

    for (int64_t plane = 0; plane < planes; ++plane) {
      char* out = to + (plane * plane_stride[0]);
      const char* in = from + (plane * plane_stride[1]);
      for (int64_t next = 0; next < last + Width; next += Width) {
        const int64_t at = std::min(next, last);
        std::array<V, kMost> sources;
        for_each_channel(n, [&](int k) MYLIB_LAMBDA {
          V v{};
          if constexpr (Split) {
            unroll<kPiecesOf<V>>([&](int p) MYLIB_LAMBDA {
              load_piece(v, p, in + (direction * ((at * n) + (p * group))) + (k * kPiece));
            });
          } else {
            v = load<V>(in + (k * pitch) + (direction * at));
          }
          sources[k] = v;
        });
        for_each_channel(n, [&](int c) MYLIB_LAMBDA {
          V v{};
          for_each_channel(n, [&](int k) MYLIB_LAMBDA {
            v |= shuffle_bytes<Width>(sources[k], masks[(c * n) + k]);
          });
          if constexpr (Split) {
            store(out + (c * pitch) + at, v);
          } else {
            unroll<kPiecesOf<V>>([&](int p) MYLIB_LAMBDA {
              store_piece(out + (at * n) + first_group + (direction * p * group) + (c * kPiece), p,
                          v);
            });
          }
        });
      }
    }
  }

  int channels_;
  int64_t size_;
  int64_t bytes_;  // Of one channel in a tile.
  int64_t pitch_;  // From channel to channel, where they are apart.
  bool mirrored_;
  bool swapped_;  // Whether interleaved channels are read in reverse order.
  std::array<std::array<uint8_t, kPiece>, size_t{kMost} * kMost> masks_;
};

template <bool Split>
BlockCopy::Kernel shuffle_of(int64_t channels) {
  if (channels == 2) return ChannelShuffle<Split, 2>::run;
  if (channels == 3) return ChannelShuffle<Split, 3>::run;
  if (channels == 4) return ChannelShuffle<Split, 4>::run;
  return ChannelShuffle<Split, 0>::run;
}

// For dense rows and dense columns. Null unless one side is a pixel's channels.
inline BlockCopy::Kernel choose_channels(const BlockCopy& block, const BlockSize& least) {
  if constexpr (kFastByteShuffle) {
    const TileCopy& tile = block.tile;
    const int64_t size = tile.pixel.size;
    const auto serves = [&](int64_t channels, int64_t stride, int64_t length) {
      return are_channels(channels, size) && std::abs(stride) == channels * size &&
             length * size >= kNarrowestVector;
    };
    if (!block.columns.empty() || !block.rows.empty()) return nullptr;
    if (serves(least[0], tile.to_stride[1], least[1])) return shuffle_of<false>(least[0]);
    if (serves(least[1], tile.from_stride[0], least[0])) return shuffle_of<true>(least[1]);
  }
  return nullptr;
}

}  // namespace MYLIB_ISA
}  // namespace mylib::copy
