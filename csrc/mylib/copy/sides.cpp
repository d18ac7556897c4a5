#include "mylib/copy/sides.h"

#include <algorithm>
#include <span>
#include <utility>

#include "mylib/base/cache.h"
#include "mylib/copy/kernels/block.h"

namespace mylib::copy {
namespace {

// A shorter side uses only a part of most cache lines that it touches.
constexpr int64_t kShortSide = 2 * int64_t{detail::kCacheLine};
// A loop over fewer pixels, one at a time, is mostly overhead.
constexpr int64_t kFewPixels = 16;

// Of dims[first] and later ones, that with the shortest step in the source. It is `first` if the
// source moves along none.
size_t innermost_in_source(const loop::Dims<2>& dims, size_t first) {
  const auto step = [](const loop::Dim<2>& dim) {
    return static_cast<uint64_t>(std::abs(dim.stride[1])) - 1;  // A step of 0 comes last.
  };
  const std::span later = std::span(dims).subspan(first);
  return first + (std::ranges::min_element(later, {}, step) - later.begin());
}

bool is_transposition(const loop::Dims<2>& dims, int64_t size) {
  const size_t inner = innermost_in_source(dims, 0);
  // Repeating a pixel along a row is one only to a kernel for channels.
  if (dims[0].stride[1] == 0) return inner == 1 && are_channels(dims[0].size, size);
  return inner > 0;
}

bool has_tiny_tiles(const loop::Dims<2>& dims, const Pixel& pixel) {
  const int64_t tile = dims[0].size * dims[1].size;
  return dims.size() > 2 && tile < 2 * kFewPixels && tile * pixel.size < kShortSide &&
         !pixel.shuffled && dims[0].stride[0] == pixel.size &&
         loop::count(dims) > 4 * Sides::kMostListed;
}

}  // namespace

bool Sides::are_needed(const loop::Dims<2>& dims, const Pixel& pixel) {
  return (is_transposition(dims, pixel.size) || has_tiny_tiles(dims, pixel)) &&
         std::ranges::none_of(dims, &loop::Dim<2>::pinned);
}

Sides::Sides(loop::Dims<2> plan_dims, const Pixel& pixel, bool long_rows)
    : dims(std::move(plan_dims)), transposes(is_transposition(dims, pixel.size)) {
  if (transposes) {
    loop::Dim<2>* along_source = &dims[innermost_in_source(dims, 0)];
    std::rotate(&dims[1], along_source, along_source + 1);
  }
  if (dims[0].stride[0] != pixel.size || pixel.shuffled) return;
  fills_vectors = transposes && span_for_vectors(pixel.size);
  has_dense_columns = has_dense_columns && fills_vectors;
  const bool has_short_loops = transposes
                                   ? length(0) < kFewPixels || length(0) * length(1) < kMostListed
                                   : has_tiny_tiles(dims, pixel);
  if (!fills_vectors && has_short_loops) span_for_lists(pixel.size, long_rows);
}

void Sides::stack(int64_t tiles) {
  loop::pad(dims, 3);
  while (dims.size() > 3 && 2 * length(2) <= std::min(tiles, kMostListed)) span(2, 3);
}

loop::Offsets<2> Sides::start(size_t side, int64_t i) const {
  const bool spans = !inner[side].empty();
  loop::Offsets<2> offsets = loop::locate(inner[side], 0, spans ? i % step(side) : 0);
  loop::advance(offsets, dims[side], spans ? i / step(side) : i);
  return offsets;
}

// Returns false, and spans nothing, if vectors could not turn the tiles.
bool Sides::span_for_vectors(int64_t size) {
  const auto fills = [&](size_t side) { return length(side) * size >= kNarrowestVector; };
  has_dense_columns = std::abs(dims[1].stride[1]) == size;
  // Gathering them is a second pass, which only a large tile of small pixels repays.
  if (!has_dense_columns) return size <= 4 && std::min(length(0), length(1)) >= 2 * kFewPixels;
  if (!is_lane(size)) return fills(0) && fills(1);
  if (std::min(length(0), length(1)) * size >= kShortSide) return true;

  // Side 0 goes on where it ends in operand 0, the result, and side 1 in the source.
  const auto grow = [&](size_t side) {
    if (length(side) * size >= kShortSide) return false;
    for (size_t d = 2; d < dims.size(); ++d) {
      if (dims[d].stride[side] != dims[side].size * dims[side].stride[side]) continue;
      span(side, d);
      return true;
    }
    return false;
  };
  const auto are_interleaved = [&](size_t side) {
    return are_channels(length(side), size) && inner[1 - side].empty() && fills(1 - side) &&
           std::abs(dims[1 - side].stride[side]) == length(side) * size;
  };
  loop::Dims<2> before = dims;
  for (bool grew = true; grew;) {
    if (are_interleaved(0) || are_interleaved(1)) return true;
    const size_t shorter = length(1) < length(0) ? 1 : 0;
    grew = grow(shorter) || grow(1 - shorter);
  }
  if (fills(0) && fills(1)) return true;
  dims = std::move(before);
  inner = {};
  return false;
}

// For pixels that move one at a time. A row is the result's first dimensions, and a column those of
// the others that lie closest in the source.
void Sides::span_for_lists(int64_t size, bool long_rows) {
  loop::order(dims);
  dims.insert(dims.begin() + 1, loop::Dim<2>());
  const auto row_goes_on = [&] { return dims.size() > 2 && dims[2].stride[0] == length(0) * size; };
  while (row_goes_on() && length(0) < 4 * kFewPixels && length(0) * dims[2].size <= kMostListed)
    span(0, 2);
  // A row that is still short may take a part of the next dimension, unless the columns need that.
  if (row_goes_on() && length(0) < kFewPixels) {
    const size_t closest = innermost_in_source(dims, 2);
    const bool has_no_long_side = inner[0].empty() && dims[closest].size < kFewPixels;
    if (closest != 2 && (has_no_long_side || long_rows)) span(0, 2);
  }

  // A column of one long dimension needs no list. It may pass a few pixels that lie closer, which
  // then come from the cache.
  for (size_t d = 2, passed = 1; d < dims.size() && passed <= kFewPixels; ++d) {
    loop::Dim<2>* closest = &dims[innermost_in_source(dims, d)];
    std::rotate(&dims[d], closest, closest + 1);
    if (dims[d].size >= 2 * kFewPixels) return span(1, d);
    passed *= dims[d].size;
  }
  while (dims.size() > 2 && (length(1) == 1 || (!inner[0].empty() && length(1) < kFewPixels)))
    span(1, innermost_in_source(dims, 2));
}

// Makes dims[dim] the outermost dimension of a side.
void Sides::span(size_t side, size_t dim) {
  if (dims[side].size > 1) inner[side].push_back(dims[side]);
  dims[side] = dims[dim];
  dims.erase(dims.begin() + static_cast<int64_t>(dim));
}

}  // namespace mylib::copy
