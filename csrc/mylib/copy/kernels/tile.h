// The inner loops of a copy: each moves one 2D tile of pixels, bit for bit.
#pragma once

#include <array>
#include <cstdint>

#include "mylib/simd/isa.h"

namespace mylib::copy {

using detail::kNarrowestVector;

// The unit that a kernel moves: one element, or a short dense run of them such as an RGB triple.
struct Pixel {
  static constexpr int64_t kWidest = 256;  // A longer run is a row: it repays aligned stores.
  static constexpr int64_t kWidestShuffled = kNarrowestVector;

  int64_t size = 1;       // In bytes.
  bool shuffled = false;  // If so, byte i of the result is byte order[i] of the source.
  std::array<uint8_t, kWidestShuffled> order{};
};

using TileStrides = std::array<int64_t, 2>;  // In bytes: along a row, and between rows.

// All that is the same for each tile of a call.
struct TileCopy {
  using Kernel = void (*)(const TileCopy&, char* to, const char* from, int64_t width,
                          int64_t height);

  Pixel pixel;
  TileStrides to_stride{};
  TileStrides from_stride{};
  int64_t lookahead = 0;  // From a row's first pixel to the source bytes to prefetch; 0 for none.
  int64_t look_direction = 1;  // Which way those move as the row goes on: 1, 0 or -1.
  int64_t result_ahead = 0;    // In bytes, where there is a lookahead.

  // The rest is set by choose_kernel.
  Kernel kernel = nullptr;  // Holds for any stride between rows.
  // Moves both ways at once, for rows of kNarrowestVector bytes or more. May be null.
  void (*exchange)(const TileCopy&, char* to, char* from, int64_t width, int64_t height) = nullptr;
  std::array<std::array<uint8_t, kNarrowestVector>, 4> masks{};  // For byte shuffles.

  // Touches no byte outside the tile. The two sides must not overlap.
  void operator()(char* to, const char* from, int64_t width, int64_t height) const {
    kernel(*this, to, from, width, height);
  }
};

MYLIB_DECLARE_PER_ISA(choose_kernel, void(TileCopy& tile));

}  // namespace mylib::copy
