// A flip in place exchanges each tile with its mirror image: directly where a kernel can, and
// otherwise through a buffer.
#include <algorithm>

#include "mylib/base/cache.h"
#include "mylib/copy/plan.h"
#include "mylib/loop/tiles.h"
#include "mylib/parallel/parallel.h"

namespace mylib::copy {
namespace {

// The buffer, a tile and its image fit L1 together.
constexpr int64_t kBufferBytes = 8192;

// A flipped block can go through the buffer whole, or its halves can be exchanged. That saves a
// copy, but takes a kernel call for each half, so smaller blocks than these go whole. The second
// limit is for a single row that a kernel exchanges with no buffer.
constexpr int64_t kBlockWorthHalving = 512;
constexpr int64_t kRowWorthHalving = 64;

bool is_flipped(const loop::Dim<2>& dim) { return dim.stride[1] < 0; }

class InPlaceFlip {
 public:
  InPlaceFlip(const CopyPlan& plan, char* data) : plan_(plan), data_(data) {
    from_buffer_.pixel.size = plan.tile.pixel.size;
    from_buffer_.to_stride = plan.tile.to_stride;
    from_buffer_.from_stride[0] = plan.tile.pixel.size;
    choose_kernel(from_buffer_);
  }

  // `dims` are the plan's or a part of them, starting at `origin`.
  void flip(loop::Dims<2> dims, loop::Offsets<2> origin) const {
    // A block is the dimensions up to the outermost flipped one. No pixel leaves its block.
    size_t rank = dims.size();
    while (rank > 0 && !is_flipped(dims[rank - 1])) --rank;
    if (rank == 0 && !plan_.tile.pixel.shuffled) return;
    const int64_t block = loop::count(loop::Dims<2>(dims.begin(), dims.begin() + rank));
    const int64_t worth_halving =
        plan_.tile.exchange == nullptr || rank > 1 ? kBlockWorthHalving : kRowWorthHalving;
    if (rank <= 2 && block * plan_.tile.pixel.size < worth_halving)
      return fill_from_images(dims, origin, block, /*both_ways=*/false);

    loop::Dim<2>& halved = dims[rank - 1];
    const bool has_middle = halved.size % 2 == 1;
    halved.size /= 2;
    fill_from_images(dims, origin, 1, /*both_ways=*/true);
    if (!has_middle) return;
    loop::advance(origin, halved, halved.size);
    halved = {1, {}};
    flip(dims, origin);
  }

 private:
  // Overwrites each tile with its image, and with `both_ways` the image with the tile. A tile holds
  // whole blocks of `block` pixels.
  void fill_from_images(const loop::Dims<2>& dims, loop::Offsets<2> origin, int64_t block,
                        bool both_ways) const {
    const int64_t pixel = plan_.tile.pixel.size;
    const int64_t row = dims[0].size;
    const int64_t unit = block == 1 && row * pixel <= kBufferBytes ? row : block;
    const auto needs_no_buffer = [&](int64_t width) {
      return both_ways && plan_.tile.exchange != nullptr && width * pixel >= kNarrowestVector;
    };
    const int64_t step = kBufferBytes / pixel / unit * unit;
    const detail::Work work = plan_.work(loop::count(dims) * (both_ways ? 2 : 1));
    parallel_for(0, loop::count(dims) / unit, work, [&](int64_t first, int64_t last) {
      alignas(detail::kCacheLine) char buffer[kBufferBytes];
      TileCopy to_buffer = plan_.tile;
      TileCopy from_buffer = from_buffer_;
      const auto fill = [&](const loop::Offsets<2>& at, int64_t width, int64_t height) {
        char* tile = data_ + origin[0] + at[0];
        char* image = data_ + origin[1] + at[1];
        if (needs_no_buffer(width))
          return plan_.tile.exchange(plan_.tile, tile, image, width, height);
        to_buffer.to_stride = {pixel, width * pixel};
        to_buffer(buffer, image, width, height);
        if (both_ways) {
          // From a tile's first pixel to its last, along the flipped sides.
          const auto span = [&](int d, int64_t size) {
            return is_flipped(dims[d]) ? (size - 1) * dims[d].stride[0] : 0;
          };
          const int64_t corner = span(0, width) + span(1, height);
          plan_.tile(image - corner, tile + corner, width, height);
        }
        from_buffer.from_stride[1] = width * pixel;
        const bool one_row = from_buffer.to_stride == to_buffer.to_stride;
        from_buffer(tile, buffer, one_row ? width * height : width, one_row ? 1 : height);
      };
      if (needs_no_buffer(row) && unit == row)
        return loop::for_each_tile(dims, first * unit, last * unit, fill);
      for (int64_t at = first * unit; at < last * unit; at += step) {
        loop::for_each_tile(dims, at, std::min(at + step, last * unit), fill);
      }
    });
  }

  const CopyPlan& plan_;
  char* data_;
  TileCopy from_buffer_;
};

}  // namespace

void flip_in_place(const Problem& problem, DimSet flipped) {
  const CopyPlan plan = CopyPlan::of_flip(problem, flipped);
  InPlaceFlip(plan, problem.to.data).flip(plan.dims, {0, plan.from_offset});
}

}  // namespace mylib::copy
