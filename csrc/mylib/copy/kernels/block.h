// The inner loops of a copy that changes the order of dimensions: each moves one block of pixels,
// which is small enough for the cache.
#pragma once

#include <vector>

#include "mylib/copy/kernels/tile.h"

namespace mylib::copy {

using Offsets = std::array<int64_t, 2>;    // In bytes: in the result, and in the source.
using BlockSize = std::array<int64_t, 3>;  // Pixels in a row, rows in a tile, and tiles.

// A block is a stack of tiles. This is all that is the same for each block of a call.
struct BlockCopy {
  using Kernel = void (*)(const BlockCopy&, char* to, const char* from, const BlockSize& extent);

  TileCopy tile;
  Offsets plane_stride{};  // From tile to tile.
  // A side that spans several dimensions has no one stride, so it lists where each of its columns
  // or rows starts. Listed columns follow each other in the result.
  std::vector<Offsets> columns;
  std::vector<Offsets> rows;
  // Whether the pixels of each column follow each other in the source, in either direction.
  bool has_dense_columns = false;
  // Whether the lines that a kernel works on at once would push each other out of the cache.
  bool is_crowded = false;
  Kernel kernel = nullptr;

  // Touches no byte outside the block. The two sides must not overlap.
  void operator()(char* to, const char* from, const BlockSize& extent) const {
    kernel(*this, to, from, extent);
  }

  Offsets row(int64_t j) const {
    return rows.empty() ? Offsets{j * tile.to_stride[1], j * tile.from_stride[1]} : rows[j];
  }
};

// Whether pixels of this size are lanes of the narrowest vector.
constexpr bool is_lane(int64_t size) { return size <= 8 && (size & (size - 1)) == 0; }

// Whether so few pixels, side by side, are better taken as channels than as a side of a square.
constexpr bool are_channels(int64_t count, int64_t size) {
  return is_lane(size) && count > 1 && (count <= 4 || count * size < kNarrowestVector);
}

// Sets the kernels of the block and of its tile, for blocks of at least `least` pixels.
MYLIB_DECLARE_PER_ISA(choose_block_kernel, void(BlockCopy& block, const BlockSize& least));

}  // namespace mylib::copy
