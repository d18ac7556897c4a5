// A flip in place trades each tile with its mirror image, directly where a kernel can, and
// otherwise through a buffer that stays in L1.
#include <algorithm>

#include "mylib/copy/copy.h"
#include "mylib/loop/tiles.h"
#include "mylib/parallel/parallel.h"

namespace mylib::drivers {
namespace {

constexpr int64_t kTileBytes = 8192;

bool is_flipped(const loop::Dim<2>& dim) { return dim.stride[1] < 0; }

class Trader {
 public:
  Trader(const Mover& mover, char* data) : mover_(mover), data_(data) {
    put_back_.pixel.size = mover.move.pixel.size;
    put_back_.to_stride = mover.move.to_stride;
    put_back_.from_stride[0] = mover.move.pixel.size;
    kernels::move_kernels().prepare(put_back_);
  }

  // `dims` are the mover's or a part of them, starting at `origin`.
  void flip(loop::Dims<2> dims, loop::Offsets<2> origin) const {
    // The pixels up to the outermost flipped dimension are their own mirror image.
    size_t rank = dims.size();
    while (rank > 0 && !is_flipped(dims[rank - 1])) --rank;
    if (rank == 0 && !mover_.move.pixel.shuffled) return;
    const int64_t block = loop::count(loop::Dims<2>(dims.begin(), dims.begin() + rank));
    const int64_t bytes = block * mover_.move.pixel.size;
    // Halving saves a pass through the buffer, or the buffer itself, unless the halves are tiny.
    const int64_t worth_halving = mover_.move.exchange == nullptr || rank > 1 ? 512 : 64;
    if (rank <= 2 && bytes < worth_halving) return sweep(dims, origin, block, false);

    loop::Dim<2>& halved = dims[rank - 1];
    const bool has_middle = halved.size % 2 == 1;
    halved.size /= 2;
    sweep(dims, origin, 1, true);
    if (!has_middle) return;
    loop::advance(origin, halved, halved.size);
    halved = {1, {}};
    flip(dims, origin);
  }

 private:
  // Tiles hold whole blocks of `block` pixels. With `paired`, each also writes its mirror image.
  void sweep(const loop::Dims<2>& dims, loop::Offsets<2> origin, int64_t block, bool paired) const {
    const int64_t pixel = mover_.move.pixel.size;
    const int64_t row = dims[0].size;
    const int64_t unit = block == 1 && row * pixel <= kTileBytes ? row : block;
    const bool direct = paired && mover_.move.exchange != nullptr && row * pixel >= 16;
    const int64_t step = kTileBytes / pixel / unit * unit;
    const int64_t grain = std::max<int64_t>(mover_.grain() / unit / (paired ? 2 : 1), 1);
    parallel_for(0, loop::count(dims) / unit, grain, [&](int64_t first, int64_t last) {
      alignas(64) char buffer[kTileBytes];
      kernels::Move take = mover_.move;
      kernels::Move put_back = put_back_;
      const auto trade = [&](const loop::Offsets<2>& at, int64_t size0, int64_t size1) {
        char* tile = data_ + origin[0] + at[0];
        char* image = data_ + origin[1] + at[1];
        if (direct && size0 * pixel >= 16)
          return take.exchange(mover_.move, tile, image, size0, size1);
        take.to_stride = {pixel, size0 * pixel};
        take(buffer, image, size0, size1);
        if (paired) {
          // From a tile's first pixel to its last, along the flipped sides.
          const auto span = [&](int d, int64_t size) {
            return is_flipped(dims[d]) ? (size - 1) * dims[d].stride[0] : 0;
          };
          const int64_t corner = span(0, size0) + span(1, size1);
          mover_.move(image - corner, tile + corner, size0, size1);
        }
        put_back.from_stride[1] = size0 * pixel;
        const bool one_row = put_back.to_stride == take.to_stride;
        put_back(tile, buffer, one_row ? size0 * size1 : size0, one_row ? 1 : size1);
      };
      if (direct && unit == row) return loop::for_each_tile(dims, first * unit, last * unit, trade);
      for (int64_t at = first * unit; at < last * unit; at += step) {
        loop::for_each_tile(dims, at, std::min(at + step, last * unit), trade);
      }
    });
  }

  const Mover& mover_;
  char* data_;
  kernels::Move put_back_;
};

}  // namespace

void flip_in_place(const FlipArrays& arrays, DimSet flipped) {
  const Mover mover = Mover::plan(arrays, flipped);
  Trader(mover, arrays.to).flip(mover.dims, {0, mover.from_offset});
}

}  // namespace mylib::drivers
