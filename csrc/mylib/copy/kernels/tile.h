// The inner loops of a flip: each moves one 2D tile of pixels, bit for bit.
#pragma once

#include <array>
#include <cstdint>

#include "mylib/simd/isa.h"

namespace mylib::kernels {

// The unit that a kernel moves: one element, or a short dense run of them such as an RGB triple.
struct Pixel {
  static constexpr int64_t kMostShuffled = 16;

  int64_t size = 1;       // In bytes.
  bool shuffled = false;  // If so, byte i of the result is byte order[i] of the source.
  std::array<uint8_t, kMostShuffled> order{};
};

// All that is the same for each tile of a call. Strides are in bytes: [0] along a row, [1] between
// rows.
struct Move {
  using Kernel = void (*)(const Move&, char* to, const char* from, int64_t size0, int64_t size1);

  Pixel pixel;
  std::array<int64_t, 2> to_stride{};
  std::array<int64_t, 2> from_stride{};
  int64_t lookahead = 0;  // From a row's first pixel to the source bytes to prefetch; 0 for none.

  // Set by `prepare`, and valid for any stride between rows.
  Kernel kernel = nullptr;
  // Moves both ways at once, for rows of at least 16 bytes. Null where no kernel does that.
  void (*exchange)(const Move&, char* to, char* from, int64_t size0, int64_t size1) = nullptr;
  std::array<std::array<uint8_t, 16>, 4> masks{};

  // Touches no byte outside the tile. The two sides must not overlap.
  void operator()(char* to, const char* from, int64_t size0, int64_t size1) const {
    kernel(*this, to, from, size0, size1);
  }
};

struct MoveKernels {
  void (*prepare)(Move&);
};

MYLIB_DECLARE_PER_ISA(MoveKernels, move_kernels);

}  // namespace mylib::kernels
