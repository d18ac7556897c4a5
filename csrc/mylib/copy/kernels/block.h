// The inner loops of a copy that changes the order of dimensions: each moves one block of pixels,
// which is small enough for the cache.
#pragma once

#include "mylib/copy/kernels/tile.h"

namespace mylib::copy {

using Offsets = std::array<int64_t, 2>;    // In bytes: in the result, and in the source.
using BlockSize = std::array<int64_t, 3>;  // Pixels in a row, rows in a tile, and tiles.

// Where each column, row or tile of a block starts. If they span several dimensions there is no one
// stride, but a list.
struct Starts {
  Offsets stride{};  // Of the innermost of those dimensions.
  const Offsets* list = nullptr;

  Offsets operator[](int64_t i) const {
    return list != nullptr ? list[i] : Offsets{i * stride[0], i * stride[1]};
  }
};

// A stack of tiles.
struct Block {
  static constexpr int64_t kBufferBytes = int64_t{80} << 10;

  char* to;
  const char* from;
  BlockSize size;
  char* buffer;  // Aligned to a cache line. Only for columns that are crowded, or not dense.
};

// All that is the same for each block of a call.
struct BlockCopy {
  // Writes no byte outside the block. The two sides must not overlap.
  using Kernel = void (*)(const BlockCopy&, Block block);

  TileCopy tile;
  Starts columns;  // Listed ones follow each other in the result.
  Starts rows;
  Starts tiles;
  BlockSize least{};  // Of any block.
  BlockSize most{};
  // Whether rows are dense in the result, columns lie along the source's innermost dimension, and
  // each is channels or fills the narrowest vector.
  bool fills_vectors = false;
  // Whether the pixels of a column then follow each other in the source, in either direction.
  bool has_dense_columns = false;
  // Whether the lines that a kernel works on at once would push each other out of the cache.
  bool is_crowded = false;
  bool is_large = false;  // Whether the call finds little of its data in the cache.
  Offsets ahead{};        // From a pixel to the one to prefetch; 0 for none.
  Kernel kernel = nullptr;
};

// Whether pixels of this size are lanes of the narrowest vector.
constexpr bool is_lane(int64_t size) { return size <= 8 && (size & (size - 1)) == 0; }

// Whether so few pixels, side by side, are better taken as channels than as a side of a square.
constexpr bool are_channels(int64_t count, int64_t size) {
  return is_lane(size) && count > 1 && (count <= 4 || count * size < kNarrowestVector);
}

// How many columns a transposition reads side by side. They fill a cache line of each row, or a
// little more where the size of a pixel does not divide that.
constexpr int64_t band_of(int64_t size) { return (size % 3 == 0 ? 96 : 64) / size; }

MYLIB_DECLARE_PER_ISA(choose_block_kernel, void(BlockCopy& copy));

}  // namespace mylib::copy
