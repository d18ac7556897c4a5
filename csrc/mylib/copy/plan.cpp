#include "mylib/copy/plan.h"

#include <algorithm>
#include <utility>

#include "mylib/loop/tiles.h"

namespace mylib::drivers {
namespace {

using kernels::Pixel;

constexpr int64_t kGrainBytes = int64_t{96} << 10;
constexpr int64_t kWidestPixel = 256;
constexpr int64_t kFitsCache = int64_t{256} << 10;

// Takes a short, dense dimension into the pixel, which frees both sides of a tile for longer ones.
bool absorb(const loop::Dim<2>& dim, Pixel& pixel, int64_t& from_offset) {
  const int64_t part = pixel.size;
  const int64_t whole = part * dim.size;
  const bool reversed = dim.stride[1] == -part;
  if (dim.pinned || dim.stride[0] != part || (dim.stride[1] != part && !reversed)) return false;
  if (reversed || pixel.shuffled) {
    if (whole > Pixel::kMostShuffled) return false;
    const auto inner = pixel.order;
    for (int64_t i = 0; i < dim.size; ++i) {
      const int64_t source = (reversed ? dim.size - 1 - i : i) * part;
      for (int64_t j = 0; j < part; ++j) {
        pixel.order[(i * part) + j] = source + (pixel.shuffled ? inner[j] : j);
      }
    }
    pixel.shuffled = true;
    if (reversed) from_offset -= whole - part;
  } else if (whole > kWidestPixel) {
    return false;
  }
  pixel.size = whole;
  return true;
}

// Hardware prefetchers lose the thread when each row is read backwards, or rows come in reverse. So
// while a kernel moves one row, it fetches a later one in address order.
int64_t choose_lookahead(const loop::Dims<2>& dims, int64_t pixel_size) {
  constexpr int64_t kLongRow = int64_t{32} << 10;
  constexpr int64_t kDistance = 1536;

  const int64_t row = dims[0].size * pixel_size;
  const bool reversed = dims[0].stride[1] < 0;
  if (row > kLongRow || dims[1].size == 1) return reversed ? 0 : kDistance;
  const int64_t rows = std::min((kDistance + row - 1) / row, (dims[1].size + 1) / 2);
  return (rows * dims[1].stride[1]) - (reversed ? row - pixel_size : 0);
}

}  // namespace

Mover::Mover(loop::Dims<2> all, int64_t item_size, int64_t offset, int64_t bytes)
    : dims(std::move(all)), from_offset(offset) {
  loop::simplify(dims);
  move.pixel.size = item_size;
  while (dims.size() > 1) {
    // A shuffle pays only where the pixels then follow each other.
    const int64_t whole = move.pixel.size * dims[0].size;
    const bool dense_next = dims[1].stride[0] == whole && std::abs(dims[1].stride[1]) == whole;
    const bool shuffles = move.pixel.shuffled || dims[0].stride[1] < 0;
    if ((shuffles && !dense_next) || !absorb(dims[0], move.pixel, from_offset)) break;
    dims.erase(dims.begin());
  }
  loop::pad(dims, 2);
  move.to_stride = {dims[0].stride[0], dims[1].stride[0]};
  move.from_stride = {dims[0].stride[1], dims[1].stride[1]};
  if (bytes > kFitsCache) move.lookahead = choose_lookahead(dims, move.pixel.size);
  kernels::move_kernels().prepare(move);
}

Mover Mover::plan(const FlipArrays& arrays, DimSet flipped, DimSet skipped, DimSet pinned) {
  loop::Dims<2> dims;
  dims.reserve(arrays.sizes.size() + 2);
  int64_t from_offset = 0;
  int64_t bytes = arrays.item_size;
  for (size_t d = arrays.sizes.size(); d-- > 0;) {
    bytes *= arrays.sizes[d];
    if (contains(skipped, d)) continue;
    int64_t from_stride = arrays.from_strides[d] * arrays.item_size;
    if (contains(flipped, d)) {
      from_offset += (arrays.sizes[d] - 1) * from_stride;
      from_stride = -from_stride;
    }
    dims.push_back({arrays.sizes[d],
                    {arrays.to_strides[d] * arrays.item_size, from_stride},
                    contains(pinned, d)});
  }
  return {std::move(dims), arrays.item_size, from_offset, bytes};
}

int64_t Mover::grain() const { return std::max<int64_t>(kGrainBytes / move.pixel.size, 1); }

void Mover::run(char* to, const char* from, int64_t begin, int64_t end) const {
  loop::for_each_tile(dims, begin, end,
                      [&](const loop::Offsets<2>& at, int64_t size0, int64_t size1) {
                        move(to + at[0], from + (from_offset + at[1]), size0, size1);
                      });
}

}  // namespace mylib::drivers
