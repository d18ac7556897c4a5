#include "mylib/copy/blocks.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "mylib/base/cache.h"
#include "mylib/base/divide.h"

namespace mylib::copy {
namespace {

using detail::ceil_div;
using detail::kCacheLine;

// A side of a block is this long if it can be: the hardware then fetches ahead within it.
constexpr int64_t kSideBytes = 256;
// A shorter side uses a part of most lines that it touches, so it spans more dimensions.
constexpr int64_t kShortSideBytes = 2 * kCacheLine;
// A block with a short side grows to this size in other directions. Both its copies fit L1.
constexpr int64_t kBlockBytes = int64_t{16} << 10;
// Making a longer list would take a small call as long as its copy.
constexpr int64_t kMostListed = 256;
// A row of fewer pixels, moved one at a time, is mostly the overhead of its loop.
constexpr int64_t kFewPixels = 16;

// Of dims[first] and later ones, that with the shortest step in the source. It is `first` if the
// source moves along none.
size_t innermost_in_source(const loop::Dims<2>& dims, size_t first) {
  const auto step = [](const loop::Dim<2>& dim) {
    return static_cast<uint64_t>(std::abs(dim.stride[1])) - 1;  // A step of 0 comes last.
  };
  return std::ranges::min_element(dims.begin() + static_cast<int64_t>(first), dims.end(), {},
                                  step) -
         dims.begin();
}

bool transposes(const loop::Dims<2>& dims, int64_t size) {
  const size_t inner = innermost_in_source(dims, 0);
  // Repeating a pixel along a row is a transposition only to a kernel for channels.
  if (dims[0].stride[1] == 0) return inner == 1 && are_channels(dims[0].size, size);
  return inner > 0;
}

bool has_tiny_tiles(const loop::Dims<2>& dims, const Pixel& pixel) {
  const int64_t tile = dims[0].size * dims[1].size;
  return dims.size() > 2 && tile < 2 * kFewPixels && tile * pixel.size < kShortSideBytes &&
         !pixel.shuffled && dims[0].stride[0] == pixel.size && loop::count(dims) > 4 * kMostListed;
}

// Whether more than `ways` of the lines at offset(0) to offset(count - 1) share a set of L1.
template <class Offset>
bool crowd(int64_t count, int64_t ways, Offset offset) {
  constexpr uint64_t kSets = 64;
  std::array<uint8_t, kSets> lines{};
  uint64_t previous = 1;
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t line = static_cast<uint64_t>(offset(i)) / kCacheLine;
    if (std::exchange(previous, line) != line && ++lines[line % kSets] > ways) return true;
  }
  return false;
}

// The lines of the columns must last for the four strips that use them, and those of a strip's rows
// until they are full.
bool is_crowded(const BlockCopy& block, int64_t width) {
  constexpr int64_t kWays = 8;
  const int64_t size = block.tile.pixel.size;
  const auto column = [&](int64_t i) {
    return block.columns.empty() ? i * block.tile.from_stride[0] : block.columns[i][1];
  };
  const auto row = [&](int64_t j) { return block.row(j)[0]; };
  return crowd(std::min(width, kSideBytes / size), kWays, column) ||
         (size <= 2 && crowd(kNarrowestVector / size, kWays / 2, row));
}

}  // namespace

bool Blocks::suit(const loop::Dims<2>& dims, const Pixel& pixel) {
  return (transposes(dims, pixel.size) || has_tiny_tiles(dims, pixel)) &&
         std::ranges::none_of(dims, &loop::Dim<2>::pinned);
}

Blocks::Blocks(loop::Dims<2> dims, const TileCopy& tile, Target target)
    : dims_(std::move(dims)), column_stride_(dims_[0].stride[0]) {
  copy_.tile = tile;
  const int64_t size = tile.pixel.size;
  const bool turns = transposes(dims_, size);
  const size_t inner = turns ? innermost_in_source(dims_, 0) : 1;
  copy_.has_dense_columns = turns && std::abs(dims_[inner].stride[1]) == size;
  const bool lists = turns ? dims_[0].size < kFewPixels : has_tiny_tiles(dims_, tile.pixel);
  const loop::Dims<2> in_order = lists ? dims_ : loop::Dims<2>();
  std::rotate(&dims_[1], &dims_[inner], &dims_[inner] + 1);
  const int64_t row_stride = dims_[1].stride[1];
  if (!span_for_vectors() && lists && column_stride_ == size) {
    dims_ = in_order;
    span_for_lists();
  }
  loop::pad(dims_, 3);
  cut_all(turns, target);

  TileCopy& plane = copy_.tile;
  if (turns) plane.lookahead = 0;
  plane.to_stride = {column_stride_, dims_[1].stride[0]};
  plane.from_stride = {dims_[0].stride[1],
                       copy_.has_dense_columns ? row_stride : dims_[1].stride[1]};
  copy_.plane_stride = dims_[2].stride;
  copy_.columns = list(0);
  copy_.rows = list(1);
  if (target == Target::kBuffer) {
    rows_ = copy_.rows;
    plane.to_stride = {size, sides_[0].most() * size};
    copy_.plane_stride[0] = plane.to_stride[1] * sides_[1].most();
    for (int64_t j = 0; j < std::ssize(rows_); ++j) copy_.rows[j][0] = j * plane.to_stride[1];
  }
  const bool fills_strips = std::min(sides_[0].least(), sides_[1].least()) * size >= kCacheLine / 2;
  copy_.is_crowded = copy_.has_dense_columns && fills_strips && is_crowded(copy_, sides_[0].most());
  choose_block_kernel(copy_, {sides_[0].least(), sides_[1].least(), 1});
}

// Returns false, and changes nothing, if no vectors could move the blocks.
bool Blocks::span_for_vectors() {
  const int64_t size = copy_.tile.pixel.size;
  if (!copy_.has_dense_columns || column_stride_ != size) return false;
  const auto fill = [&](size_t side) { return length(side) * size >= kNarrowestVector; };
  if (!is_lane(size)) return fill(0) && fill(1);
  if (are_channels(length(0), size) && dims_[1].stride[0] == length(0) * size && fill(1))
    return true;
  if (are_channels(length(1), size) && std::abs(dims_[0].stride[1]) == length(1) * size && fill(0))
    return true;

  // Side 0 goes on where its dimension ends in the result, and side 1 in the source.
  const auto grow = [&](size_t side) {
    if (length(side) * size >= kShortSideBytes) return false;
    for (size_t d = 2; d < dims_.size(); ++d) {
      if (dims_[d].stride[side] != dims_[side].size * dims_[side].stride[side]) continue;
      span(side, d);
      return true;
    }
    return false;
  };
  if (std::min(length(0), length(1)) * size >= kShortSideBytes) return true;
  const loop::Dims<2> before = dims_;
  for (bool grew = true; grew;) {
    const size_t shorter = length(1) < length(0) ? 1 : 0;
    grew = grow(shorter) || grow(1 - shorter);
  }
  if (fill(0) && fill(1)) return true;
  dims_ = before;
  sides_ = {};
  return false;
}

// For pixels that move one at a time: a row is the result's first dimensions, and a column those of
// the others that lie closest in the source. Needs dims_ in the result's order.
void Blocks::span_for_lists() {
  const int64_t size = copy_.tile.pixel.size;
  copy_.has_dense_columns = false;
  dims_.insert(dims_.begin() + 1, {});
  while (dims_.size() > 2 && length(0) < 4 * kFewPixels && dims_[2].stride[0] == length(0) * size &&
         length(0) * dims_[2].size <= kMostListed) {
    span(0, 2);
  }
  const bool lists_columns = !sides_[0].inner.empty();
  while (dims_.size() > 2 && (length(1) == 1 || (lists_columns && length(1) < kFewPixels)))
    span(1, innermost_in_source(dims_, 2));
}

// Makes dims_[dim] the outermost dimension of a side.
void Blocks::span(size_t side, size_t dim) {
  if (dims_[side].size > 1) sides_[side].inner.push_back(dims_[side]);
  sides_[side].pixels *= dims_[side].size;
  dims_[side] = dims_[dim];
  dims_.erase(dims_.begin() + static_cast<int64_t>(dim));
}

// Into even parts of about so many pixels. They are whole cache lines where that is little to add,
// and the last takes in a rest that could not fill a vector.
void Blocks::cut(size_t side, int64_t pixels) {
  Side& cut = sides_[side];
  const int64_t size = dims_[side].size;
  cut.steps = cut.last_steps = size;
  if (!cut.inner.empty()) pixels = std::min(pixels, kMostListed);
  if (length(side) <= pixels) return;
  const int64_t most = ceil_div(pixels, cut.pixels);
  const int64_t bytes = cut.pixels * copy_.tile.pixel.size;
  const int64_t in_lines = ceil_div(kCacheLine, bytes & -bytes);
  const int64_t unit = side < 2 && in_lines <= most ? in_lines : 1;
  cut.steps = ceil_div(ceil_div(size, ceil_div(size, most)), unit) * unit;
  if (side < 2) cut.steps = std::max(cut.steps, ceil_div(kNarrowestVector, bytes));
  cut.cuts = ceil_div(size, cut.steps);
  const int64_t rest = size - ((cut.cuts - 1) * cut.steps);
  if (side < 2 && cut.cuts > 1 && rest * bytes < kNarrowestVector) --cut.cuts;
  cut.last_steps = size - ((cut.cuts - 1) * cut.steps);
  if (cut.cuts == 1) cut.steps = size;
}

void Blocks::cut_all(bool transposes, Target /*target*/) {
  const int64_t size = copy_.tile.pixel.size;
  const int64_t in_block = kBlockBytes / size;
  const auto in_side = static_cast<int64_t>(std::bit_ceil<uint64_t>(ceil_div(kSideBytes, size)));
  const int64_t least = transposes ? std::max<int64_t>(in_side, 8) : 1;
  cut(0, std::max(least, in_block / std::min(least, length(1))));
  cut(1, std::max(least, in_block / sides_[0].most()));
  cut(2, std::max<int64_t>(in_block / sides_[0].most() / sides_[1].most(), 1));
  for (size_t d = 0; d < dims_.size(); ++d) count_ *= d < 3 ? sides_[d].cuts : dims_[d].size;
}

// Empty for a side of one dimension.
std::vector<loop::Offsets<2>> Blocks::list(size_t side) const {
  if (sides_[side].inner.empty()) return {};
  std::vector<loop::Offsets<2>> offsets(sides_[side].most());
  int64_t done = 1;
  const auto repeat = [&](const loop::Dim<2>& dim, int64_t steps) {
    for (int64_t i = done; i < done * steps; ++i) {
      offsets[i] = offsets[i - done];
      loop::advance(offsets[i], dim, 1);
    }
    done *= steps;
  };
  for (const loop::Dim<2>& dim : sides_[side].inner) repeat(dim, dim.size);
  repeat(dims_[side], std::ssize(offsets) / done);
  return offsets;
}

loop::Offsets<2> Blocks::locate(int64_t index, Extent& extent) const {
  loop::Offsets<2> offsets{};
  for (size_t d = 0; d < sides_.size(); ++d) {
    const Side& side = sides_[d];
    const int64_t rest = index < side.cuts ? 0 : index / side.cuts;
    const int64_t cut = index - (rest * side.cuts);
    loop::advance(offsets, dims_[d], cut * side.steps);
    extent[d] = side.pixels * (cut + 1 == side.cuts ? side.last_steps : side.steps);
    index = rest;
  }
  const loop::Offsets<2> outer = loop::locate(dims_, sides_.size(), index);
  return {offsets[0] + outer[0], offsets[1] + outer[1]};
}

}  // namespace mylib::copy
