// The one place where a block gets its kernel.
#include "mylib/copy/kernels/block.h"

#include "mylib/copy/kernels/channels.h"
#include "mylib/copy/kernels/pixels.h"
#include "mylib/copy/kernels/transposes.h"

namespace mylib::copy {
namespace {

void tile_by_tile(const BlockCopy& block, char* to, const char* from, const BlockSize& extent) {
  for (int64_t plane = 0; plane < extent[2]; ++plane) {
    block.tile(to + (plane * block.plane_stride[0]), from + (plane * block.plane_stride[1]),
               extent[0], extent[1]);
  }
}

// One pixel at a time, for listed columns.
void copy_listed(const BlockCopy& block, char* to, const char* from, const BlockSize& extent) {
  const int64_t size = block.tile.pixel.size;
  const int64_t width = extent[0];
  const Offsets* columns = block.columns.data();
  with_pixel_copy(size, [&]<int N>(auto copy) MYLIB_LAMBDA {
    for (int64_t plane = 0; plane < extent[2]; ++plane) {
      for (int64_t j = 0; j < extent[1]; ++j) {
        const Offsets row = block.row(j);
        char* out = to + (plane * block.plane_stride[0]) + row[0];
        const char* in = from + (plane * block.plane_stride[1]) + row[1];
#pragma GCC unroll 4
        for (int64_t i = 0; i < width; ++i) copy(out + (i * size), in + columns[i][1]);
      }
    }
  });
}

void choose(BlockCopy& block, const BlockSize& least) {
  const TileCopy& tile = block.tile;
  block.kernel = nullptr;
  if (block.has_dense_columns && tile.to_stride[0] == tile.pixel.size && !tile.pixel.shuffled) {
    block.kernel = choose_channels(block, least);
    if (block.kernel == nullptr) block.kernel = choose_transposition(block, least);
  }
  if (block.kernel != nullptr) return;
  block.kernel = block.columns.empty() ? tile_by_tile : copy_listed;
  choose_kernel(block.tile);
}

}  // namespace

MYLIB_DEFINE_PER_ISA(choose_block_kernel) = choose;

}  // namespace mylib::copy
