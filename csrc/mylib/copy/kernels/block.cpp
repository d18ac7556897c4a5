// The one place where a block gets its kernel.
#include "mylib/copy/kernels/block.h"

#include <span>

#include "mylib/copy/kernels/channels.h"
#include "mylib/copy/kernels/pixels.h"
#include "mylib/copy/kernels/transposes.h"

namespace mylib::copy {
namespace {

void tile_by_tile(const BlockCopy& copy, Block block) {
  for_each_tile(copy, block, [&](char* to, const char* from) {
    if (copy.rows.list == nullptr) return copy.tile(to, from, block.size[0], block.size[1]);
    for (const Offsets& row : std::span(copy.rows.list, block.size[1]))
      copy.tile(to + row[0], from + row[1], block.size[0], 1);
  });
}

// One pixel at a time, for listed columns.
void copy_listed(const BlockCopy& copy, Block block) {
  with_pixel_copy(copy.tile.pixel.size, [&]<int N>(auto copy_pixel) MYLIB_LAMBDA {
    const int64_t size = copy.tile.pixel.size;
    const std::span columns(copy.columns.list, block.size[0]);
    const Starts rows = copy.rows;
    const int64_t height = block.size[1];
    // Down a column there is no list to read. That pays if the rows are many, and stay in L1.
    const bool goes_down = rows.list == nullptr && height > std::ssize(columns) &&
                           std::max(rows.stride[0], std::abs(rows.stride[1])) <= 4 * kCacheLine;
    for_each_tile(copy, block, [=](char* to, const char* from) MYLIB_LAMBDA {
      if (goes_down) {
        for (const Offsets column : columns) {
          char* out = std::exchange(to, to + size);
          const char* in = from + column[1];
#pragma GCC unroll 4
          for (int64_t j = 0; j < height; ++j)
            copy_pixel(out + (j * rows.stride[0]), in + (j * rows.stride[1]));
        }
        return;
      }
      for (int64_t j = 0; j < height; ++j) {
        char* out = to + rows[j][0];
        const char* in = from + rows[j][1];
#pragma GCC unroll 4
        for (const Offsets& column : columns)
          copy_pixel(std::exchange(out, out + size), in + column[1]);
      }
    });
  });
}

void choose(BlockCopy& copy) {
  copy.kernel = copy.has_dense_columns ? choose_channels(copy) : nullptr;
  if (copy.kernel == nullptr && copy.fills_vectors) copy.kernel = choose_transposition(copy);
  if (copy.kernel != nullptr) return;
  copy.kernel = copy.columns.list == nullptr ? tile_by_tile : copy_listed;
  TileCopy& tile = copy.tile;
  tile.to_stride = {copy.columns.stride[0], copy.rows.stride[0]};
  tile.from_stride = {copy.columns.stride[1], copy.rows.stride[1]};
  choose_kernel(tile);
}

}  // namespace

MYLIB_DEFINE_PER_ISA(choose_block_kernel) = choose;

}  // namespace mylib::copy
