// Kernels between a few interleaved channels and as many planes. 16 bytes of each of N planes are
// N pieces of interleaved pixels, and each piece of the result is picked from all N of the source.
// So the size of a pixel and the direction of travel are all in the masks.
#pragma once

#include <algorithm>

#include "mylib/copy/kernels/loops.h"
#include "mylib/simd/transpose.h"

namespace mylib::copy {
inline namespace MYLIB_ISA {

// Split goes from interleaved to planes. An N of 0 stands for any number of channels above 4.
template <bool Split, int N>
class ChannelShuffle {
 public:
  static void run(const BlockCopy& copy, Block block) {
    const ChannelShuffle shuffle(copy, block.size);
    with_vector_or_piece(shuffle.bytes_,
                         [&]<int Width>() { shuffle.template move<Width>(copy, block); });
  }

 private:
  static constexpr int kPiece = kNarrowestVector;
  static constexpr int kMost = N > 0 ? N : kPiece - 1;
  static constexpr int kAtOnce = N > 0 ? N : 4;  // Vectors of the result.

  ChannelShuffle(const BlockCopy& copy, const BlockSize& size)
      : channels_(static_cast<int>(size[Split ? 1 : 0])),
        size_(copy.tile.pixel.size),
        bytes_(size[Split ? 0 : 1] * size_),
        mirrored_((Split ? copy.columns : copy.rows).stride[1] < 0),
        swapped_(Split && copy.rows.stride[1] < 0) {
    const int n = channels();
    const int within = static_cast<int>(size_) - 1;
    std::memset(masks_.data(), kNoByte, sizeof masks_[0] * n * n);
    for (int c = 0; c < n; ++c) {
      for (int byte = 0; byte < kPiece; ++byte) {
        const int pixel = (mirrored_ ? kPiece - 1 - byte : byte) & ~within;
        const unsigned at =
            (pixel * n) + ((swapped_ ? n - 1 - c : c) * (within + 1)) + (byte & within);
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
  void move(const BlockCopy& copy, Block block) const {
    using V = Bytes<Width>;
    const int n = channels();
    std::array<int64_t, kMost> planes{};
    for (int c = 0; c < n; ++c) planes[c] = Split ? copy.rows[c][0] : copy.columns[c][1];
    const int64_t last = bytes_ - Width;
    const int64_t group = int64_t{n} * kPiece;
    std::array<V, size_t{kMost} * kMost> masks;
    for (int i = 0; i < n * n; ++i) masks[i] = repeat_piece<V>(masks_[i].data());
    // The source is read in its own direction. So if it is mirrored, a split finds its groups of
    // pieces in reverse order, and a merge stores them so.
    const int64_t direction = mirrored_ ? -1 : 1;
    if (mirrored_) block.from -= Split ? group - (n * size_) : Width - size_;
    if (mirrored_ && !Split) block.to += (kPiecesOf<V> - 1) * group;
    if (swapped_) block.from -= (n - 1) * size_;

    const auto read = [=](const char* from, int64_t at, int k) MYLIB_LAMBDA {
      if constexpr (!Split) return load<V>(from + planes[k] + (direction * at));
      V v{};
      unroll<kPiecesOf<V>>([&](int p) MYLIB_LAMBDA {
        load_piece(v, p, from + (direction * ((at * n) + (p * group))) + (int64_t{k} * kPiece));
      });
      return v;
    };
    const auto write = [=](char* to, int64_t at, int c, V v) MYLIB_LAMBDA {
      if constexpr (Split) return store(to + planes[c] + at, v);
      unroll<kPiecesOf<V>>([&](int p) MYLIB_LAMBDA {
        store_piece(to + (at * n) + (direction * p * group) + (int64_t{c} * kPiece), p, v);
      });
    };
    // Once for each cache line of a plane.
    const bool prefetches = N > 0 && copy.is_large;
    const int64_t in_planes = Split && prefetches ? detail::prefetching().ahead_in_planes : 0;
    const auto fetch = [=](const char* to, const char* from, int64_t at) MYLIB_LAMBDA {
      if (!prefetches || (at & (kCacheLine - 1)) >= Width) return;
      const int64_t ahead = (at * n) + kPrefetchDistance;
      prefetch<N * kCacheLine>(Split ? from : to, Split ? direction * ahead : ahead);
      if (in_planes == 0) return;
      for_each_channel(n, [&](int c) MYLIB_LAMBDA { prefetch<1>(to + planes[c], at + in_planes); });
    };
    for_each_tile(copy, block, [&](char* to, const char* from) MYLIB_LAMBDA {
      for (int64_t next = 0; next < last + Width; next += Width) {
        const int64_t at = std::min(next, last);
        fetch(to, from, next);
        for (int done = 0; done < n; done += kAtOnce) {
          const int first = std::min(done, n - kAtOnce);
          std::array<V, kAtOnce> results{};
          for_each_channel(n, [&](int k) MYLIB_LAMBDA {
            const V source = read(from, at, k);
            unroll<kAtOnce>([&](int c) MYLIB_LAMBDA {
              results[c] |= shuffle_bytes<Width>(source, masks[((first + c) * n) + k]);
            });
          });
          unroll<kAtOnce>([&](int c) MYLIB_LAMBDA { write(to, at, first + c, results[c]); });
        }
      }
    });
  }

  int channels_;
  int64_t size_;
  int64_t bytes_;  // Of one channel in a tile.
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
inline BlockCopy::Kernel choose_channels(const BlockCopy& copy) {
  if constexpr (kFastByteShuffle) {
    const int64_t size = copy.tile.pixel.size;
    const auto are_interleaved = [&](size_t side, const Starts& pixels) {
      return are_channels(copy.most[side], size) && copy.least[side] == copy.most[side] &&
             pixels.list == nullptr && std::abs(pixels.stride[side]) == copy.most[side] * size &&
             copy.least[1 - side] * size >= kNarrowestVector;
    };
    if (are_interleaved(0, copy.rows)) return shuffle_of<false>(copy.most[0]);
    if (are_interleaved(1, copy.columns)) return shuffle_of<true>(copy.most[1]);
  }
  return nullptr;
}

}  // namespace MYLIB_ISA
}  // namespace mylib::copy
