#include "mylib/copy/plan.h"

#include <algorithm>
#include <utility>

#include "mylib/base/cache.h"
#include "mylib/base/divide.h"
#include "mylib/loop/tiles.h"
#include "mylib/parallel/range.h"

namespace mylib::copy {
namespace {

// Takes a short, dense dimension into the pixel, which frees both sides of a tile for longer ones.
// So H x W x 3 bytes, flipped along W, become H x W pixels of 3 bytes.
bool absorb(const loop::Dim<2>& dim, Pixel& pixel, int64_t& from_offset) {
  const int64_t part = pixel.size;
  const int64_t whole = part * dim.size;
  const bool reversed = dim.stride[1] == -part;
  if (dim.pinned || dim.stride[0] != part || (dim.stride[1] != part && !reversed)) return false;
  if (reversed || pixel.shuffled) {
    if (whole > Pixel::kWidestShuffled) return false;
    const auto inner = pixel.order;
    for (int64_t i = 0; i < dim.size; ++i) {
      const int64_t source = (reversed ? dim.size - 1 - i : i) * part;
      for (int64_t j = 0; j < part; ++j) {
        pixel.order[(i * part) + j] = source + (pixel.shuffled ? inner[j] : j);
      }
    }
    pixel.shuffled = true;
    if (reversed) from_offset -= whole - part;
  } else if (whole > Pixel::kWidest) {
    return false;
  }
  pixel.size = whole;
  return true;
}

// Hardware prefetchers do not follow rows that are read backwards, or that come in reverse order.
// So while a kernel moves one row, it fetches a later one, in the direction in which the rows
// follow each other: all its fetches then form one stream. Within a long row it fetches in its own
// direction.
void choose_lookahead(const loop::Dims<2>& dims, TileCopy& tile) {
  // A longer row would leave L1 between its prefetch and its turn.
  constexpr int64_t kLongRow = int64_t{32} << 10;

  const int64_t row = dims[0].size * tile.pixel.size;
  const bool reversed = dims[0].stride[1] < 0;
  const bool repeats = dims[0].stride[1] == 0;
  const detail::Prefetching prefetching = detail::prefetching();
  tile.result_ahead = prefetching.ahead_of_copy;
  if (row > kLongRow || dims[1].size == 1 || repeats) {
    tile.look_direction = repeats ? 0 : (reversed ? -1 : 1);
    tile.lookahead = reversed ? -prefetching.ahead : prefetching.ahead;
    return;
  }
  const int64_t rows =
      std::min(detail::ceil_div(prefetching.rows_ahead, row), (dims[1].size + 1) / 2);
  const bool descends = dims[1].stride[1] < 0;
  const int64_t to_other_end = (reversed ? -1 : 1) * (row - tile.pixel.size);
  tile.look_direction = descends ? -1 : 1;
  tile.lookahead = (rows * dims[1].stride[1]) + (reversed != descends ? to_other_end : 0);
}

}  // namespace

CopyPlan::CopyPlan(loop::Dims<2> elements, int64_t item_size, int64_t first_to_read, int64_t bytes)
    : dims(std::move(elements)), from_offset(first_to_read) {
  loop::simplify(dims);
  tile.pixel.size = item_size;
  while (dims.size() > 1) {
    // A shuffle pays only where the pixels then follow each other.
    const int64_t whole = tile.pixel.size * dims[0].size;
    const bool dense_next = dims[1].stride[0] == whole && std::abs(dims[1].stride[1]) == whole;
    const bool shuffles = tile.pixel.shuffled || dims[0].stride[1] < 0;
    if ((shuffles && !dense_next) || !absorb(dims[0], tile.pixel, from_offset)) break;
    dims.erase(dims.begin());
  }
  loop::pad(dims, 2);
  tile.to_stride = {dims[0].stride[0], dims[1].stride[0]};
  tile.from_stride = {dims[0].stride[1], dims[1].stride[1]};
  if (bytes > detail::prefetching().near_copy) choose_lookahead(dims, tile);
  choose_kernel(tile);
  if (Sides::are_needed(dims, tile.pixel)) blocks.emplace(dims, tile, Blocks::Target::kResult);
}

CopyPlan CopyPlan::of_flip(const Problem& problem, DimSet flipped, DimSet skipped, DimSet pinned) {
  loop::Dims<2> dims;
  dims.reserve(problem.to.sizes.size() + 2);
  int64_t first_to_read = 0;
  int64_t bytes = problem.from.item_size;
  for (size_t d = problem.to.sizes.size(); d-- > 0;) {
    bytes *= problem.to.sizes[d];
    if (contains(skipped, d)) continue;
    loop::Offsets<2> stride = byte_strides(problem, d);
    if (contains(flipped, d)) {
      first_to_read += (problem.to.sizes[d] - 1) * stride[1];
      stride[1] = -stride[1];
    }
    dims.push_back({problem.to.sizes[d], stride, contains(pinned, d)});
  }
  return {std::move(dims), problem.from.item_size, first_to_read, bytes};
}

// A block takes longer than as many bytes of rows.
detail::Work CopyPlan::work(int64_t pixels) const {
  return detail::Work(pixels, tile.pixel.size, blocks ? 2 : 1, double{kGrainSize} / kGrainBytes);
}

bool CopyPlan::reads_straight() const {
  const bool one_dense_row = pixels() == dims[0].size && dims[0].stride[1] == tile.pixel.size;
  return !tile.pixel.shuffled && (one_dense_row || pixels() == 1);
}

void CopyPlan::run(char* to, const char* from, int64_t begin, int64_t end) const {
  if (blocks) {
    return blocks->for_each(begin, end, [&](Offsets at, const BlockSize& size) {
      blocks->move(to + at[0], from + (from_offset + at[1]), size);
    });
  }
  loop::for_each_tile(dims, begin, end,
                      [&](const loop::Offsets<2>& at, int64_t width, int64_t height) {
                        tile(to + at[0], from + (from_offset + at[1]), width, height);
                      });
}

void CopyPlan::run_part(char* to, const char* from, int64_t part, int64_t parts) const {
  if (parts == 1) return run(to, from);
  const Range range = Range{0, pixels()}.part(part, parts);
  run(to, from, range.start, range.stop);
}

}  // namespace mylib::copy
