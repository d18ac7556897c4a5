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

// Pixels in a row and in a column of a block that transposes a large matrix. A line of each column
// stays in L1, and even for bytes those must leave room for the rest.
std::array<int64_t, 2> usual_size(int64_t pixel) {
  constexpr uint64_t kLeast = 8;
  constexpr uint64_t kMostColumns = 128;
  const uint64_t in_side = std::max<uint64_t>(kSideBytes / pixel, kLeast);
  return {static_cast<int64_t>(std::min(std::bit_floor(in_side), kMostColumns)),
          static_cast<int64_t>(std::bit_ceil(in_side))};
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
bool is_crowded(const BlockCopy& copy, const BlockSize& block) {
  constexpr int64_t kWays = 8;
  const int64_t size = copy.tile.pixel.size;
  if (std::min(block[0], block[1]) * size < kCacheLine / 2) return false;
  const auto column = [&](int64_t i) { return copy.columns[i][1]; };
  const auto row = [&](int64_t j) { return copy.rows[j][0]; };
  return crowd(std::min(block[0], usual_size(size)[0]), kWays, column) ||
         (size <= 2 && crowd(kNarrowestVector / size, kWays / 2, row));
}

}  // namespace

bool Blocks::suit(const loop::Dims<2>& dims, const Pixel& pixel) {
  return (transposes(dims, pixel.size) || has_tiny_tiles(dims, pixel)) &&
         std::ranges::none_of(dims, &loop::Dim<2>::pinned);
}

Blocks::Blocks(loop::Dims<2> dims, const TileCopy& tile, Target target)
    : dims_(std::move(dims)), pixels_(loop::count(dims_)) {
  const int64_t size = tile.pixel.size;
  const bool turns = transposes(dims_, size);
  const bool has_short_rows =
      turns ? dims_[0].size < kFewPixels : has_tiny_tiles(dims_, tile.pixel);
  loop::Dim<2>* inner = &dims_[turns ? innermost_in_source(dims_, 0) : 1];
  copy_.tile = tile;
  if (turns) copy_.tile.lookahead = 0;
  copy_.has_dense_columns = turns && std::abs(inner->stride[1]) == size;
  // Making the columns dense first is a second pass, which only a large tile of small pixels
  // repays.
  const bool gathers = size <= 4 && std::min(dims_[0].size, inner->size) >= 2 * kFewPixels;
  copy_.transposes = copy_.has_dense_columns || (turns && gathers);
  std::rotate(&dims_[1], inner, inner + 1);
  if (!span_for_vectors() && has_short_rows && dims_[0].stride[0] == size) span_for_lists(target);
  cut_sides(turns);

  copy_.columns = sides_[0].starts;
  copy_.rows = sides_[1].starts;
  copy_.tiles = sides_[2].starts;
  if (target == Target::kBuffer) aim_at_buffer();
  const BlockSize least{sides_[0].least(), sides_[1].least(), sides_[2].least()};
  copy_.is_crowded = copy_.has_dense_columns && is_crowded(copy_, least);
  if (turns && tile.lookahead != 0) choose_lookahead(target);
  choose_block_kernel(copy_, least);
}

// Returns false, and changes nothing, if no vectors could move the blocks.
bool Blocks::span_for_vectors() {
  const int64_t size = copy_.tile.pixel.size;
  if (!copy_.transposes || dims_[0].stride[0] != size) return false;
  const auto fill = [&](size_t side) { return length(side) * size >= kNarrowestVector; };
  if (!is_lane(size) || !copy_.has_dense_columns) return fill(0) && fill(1);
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
// the others that lie closest in the source.
void Blocks::span_for_lists(Target target) {
  const int64_t size = copy_.tile.pixel.size;
  copy_.transposes = copy_.has_dense_columns = false;
  loop::order(dims_);
  dims_.insert(dims_.begin() + 1, loop::Dim<2>());
  while (dims_.size() > 2 && length(0) < 4 * kFewPixels && dims_[2].stride[0] == length(0) * size &&
         length(0) * dims_[2].size <= kMostListed) {
    span(0, 2);
  }
  // A row that is still short takes a part of the next dimension too, if the columns could not go
  // along that instead. From a buffer it always does, since each run costs a call.
  if (dims_.size() > 3 && length(0) < kFewPixels && dims_[2].stride[0] == length(0) * size) {
    const size_t inner = innermost_in_source(dims_, 2);
    const bool has_no_long_side = sides_[0].inner.empty() && dims_[inner].size < kFewPixels;
    if (inner != 2 && (has_no_long_side || target == Target::kBuffer)) span(0, 2);
  }
  const bool lists_columns = !sides_[0].inner.empty();
  // One long dimension needs no list. It may pass a short one, which then comes from the cache.
  if (dims_.size() > 3) {
    const size_t first = innermost_in_source(dims_, 2);
    if (dims_[first].size < kFewPixels) {
      std::rotate(&dims_[2], &dims_[first], &dims_[first] + 1);
      const size_t second = innermost_in_source(dims_, 3);
      if (dims_[second].size >= 2 * kFewPixels) return span(1, second);
    }
  }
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

void Blocks::cut_sides(bool transposes) {
  const int64_t size = copy_.tile.pixel.size;
  // Channels need no room in the cache, but many pixels to repay their masks.
  const bool has_channels =
      copy_.has_dense_columns && are_channels(std::min(length(0), length(1)), size);
  const int64_t in_block = kBlockBytes * (has_channels ? 2 : 1) / size;
  const std::array usual = transposes ? usual_size(size) : std::array<int64_t, 2>{1, 1};
  // Halves of a side that is little longer would be too short.
  const auto least = [&](size_t side) { return length(side) < 2 * usual[side] ? length(side) : usual[side]; };
  cut(0, std::max(least(0), in_block / least(1)));
  cut(1, std::max(least(1), in_block / sides_[0].most()));
  const int64_t tiles = std::max<int64_t>(in_block / sides_[0].most() / sides_[1].most(), 1);
  loop::pad(dims_, 3);
  while (dims_.size() > 3 && 2 * length(2) <= std::min(tiles, kMostListed)) span(2, 3);
  cut(2, tiles);
  for (size_t d = 0; d < dims_.size(); ++d) count_ *= d < 3 ? sides_[d].cuts : dims_[d].size;
  for (size_t d = 0; d < 3; ++d) find_starts(d);
}

void Blocks::find_starts(size_t side) {
  Side& along = sides_[side];
  along.starts.stride = (along.inner.empty() ? dims_[side] : along.inner[0]).stride;
  if (along.inner.empty()) return;
  along.list = std::make_shared<Offsets[]>(along.most());
  Offsets* list = along.list.get();
  int64_t done = 1;
  const auto repeat = [&](const loop::Dim<2>& dim, int64_t steps) {
    for (int64_t i = done; i < done * steps; ++i)
      list[i] = {list[i - done][0] + dim.stride[0], list[i - done][1] + dim.stride[1]};
    done *= steps;
  };
  for (const loop::Dim<2>& dim : along.inner) repeat(dim, dim.size);
  repeat(dims_[side], along.most() / done);
  along.starts.list = list;
}

// The hardware follows neither many columns nor many rows at once. So a kernel fetches further down
// its columns, or later columns if these are short, and later rows of the result.
void Blocks::choose_lookahead(Target target) {
  constexpr int64_t kDown = 2 * kCacheLine;
  constexpr int64_t kRows = 8;
  const int64_t size = copy_.tile.pixel.size;
  if (sides_[1].cuts > 1 || length(1) * size > 2 * kSideBytes) {
    copy_.ahead[1] = kDown;
  } else if (sides_[0].cuts > 1) {
    copy_.ahead[1] = std::min(sides_[0].steps, usual_size(size)[0]) * dims_[0].stride[1];
  } else {
    copy_.ahead[1] = dims_[2].stride[1];
  }
  if (target == Target::kResult) {
    const int64_t steps = ceil_div(std::max(kRows, kNarrowestVector / size), sides_[1].pixels);
    copy_.ahead[0] = (is_reversed() ? -steps : steps) * dims_[1].stride[0];
  }
}

// The sides as they lie in the result, innermost first. A buffer has the same order, so that its
// runs are long.
std::array<size_t, 3> Blocks::order_of_sides() const {
  const auto stride = [&](size_t side) { return sides_[side].starts.stride[0]; };
  if (stride(2) != 0 && stride(2) < stride(1)) return {0, 2, 1};
  return {0, 1, 2};
}

void Blocks::aim_at_buffer() {
  const std::array all{&copy_.columns, &copy_.rows, &copy_.tiles};
  int64_t bytes = copy_.tile.pixel.size;
  for (const size_t d : order_of_sides()) {
    const int64_t stride = std::exchange(bytes, bytes * sides_[d].most());
    Starts& starts = *all[d];
    starts.stride[0] = stride;
    if (starts.list == nullptr) continue;
    buffer_lists_[d] = std::make_shared<Offsets[]>(sides_[d].most());
    for (int64_t i = 0; i < sides_[d].most(); ++i) buffer_lists_[d][i] = {i * stride, starts[i][1]};
    starts.list = buffer_lists_[d].get();
  }
}

// Counts in the order of the result, but takes reversed columns from their lowest address, as a
// kernel does.
Offsets Blocks::locate(int64_t index, BlockSize& size) const {
  Offsets offsets{};
  for (size_t d = 0; d < sides_.size(); ++d) {
    const Side& side = sides_[d];
    const int64_t rest = index < side.cuts ? 0 : index / side.cuts;
    const int64_t turn = index - (rest * side.cuts);
    const int64_t cut = d == 1 && is_reversed() ? side.cuts - 1 - turn : turn;
    loop::advance(offsets, dims_[d], cut * side.steps);
    size[d] = side.pixels * (cut + 1 == side.cuts ? side.last_steps : side.steps);
    index = rest;
  }
  const Offsets outer = loop::locate(dims_, sides_.size(), index);
  return {offsets[0] + outer[0], offsets[1] + outer[1]};
}

void Blocks::for_each(int64_t begin, int64_t end, Visit visit) const {
  const auto index_of_pixel = [&](int64_t pixel) {
    return static_cast<int64_t>(__int128_t{pixel} * count_ / pixels_);
  };
  const int64_t last = index_of_pixel(end);
  // A thread has a run of the result. Within a band of that, it goes along the columns, where both
  // prefetches lead.
  constexpr int64_t kBlocksDown = 8;
  const int64_t across = sides_[0].cuts;
  const int64_t band = across * std::min(sides_[1].cuts, kBlocksDown);
  for (int64_t first = index_of_pixel(begin); first < last; first += band) {
    const int64_t stop = std::min(first + band, last);
    for (int64_t top = first; top < std::min(first + across, stop); ++top) {
      for (int64_t index = top; index < stop; index += across) {
        BlockSize size{};
        const Offsets at = locate(index, size);
        visit(at, size);
      }
    }
  }
}

void Blocks::for_each_run(const BlockSize& size, Run run) const {
  // The run so far, which the next piece may continue.
  int64_t in_result = 0;
  int64_t in_buffer = 0;
  int64_t bytes = 0;
  const auto add = [&](int64_t result_offset, int64_t buffer_offset, int64_t more) {
    if (result_offset != in_result + bytes || buffer_offset != in_buffer + bytes) {
      run(in_result, in_buffer, std::exchange(bytes, 0));
      in_result = result_offset;
      in_buffer = buffer_offset;
    }
    bytes += more;
  };
  // A piece spans the sides that are dense, from the innermost on.
  const std::array order = order_of_sides();
  const std::array strides{copy_.columns.stride[0], copy_.rows.stride[0], copy_.tiles.stride[0]};
  BlockSize pieces = size;
  int64_t piece = copy_.tile.pixel.size;
  for (const size_t d : order) {
    const Starts& starts = sides_[d].starts;
    if (starts.stride[0] != piece || strides[d] != piece || (d > 0 && starts.list != nullptr))
      break;
    piece *= std::exchange(pieces[d], 1);
  }
  const auto offsets = [&](size_t level, int64_t i) {
    return std::pair{sides_[order[level]].starts[i][0], i * strides[order[level]]};
  };
  for (int64_t k = 0; k < pieces[order[2]]; ++k) {
    for (int64_t j = 0; j < pieces[order[1]]; ++j) {
      for (int64_t i = 0; i < pieces[0]; ++i) {
        add(offsets(2, k).first + offsets(1, j).first + offsets(0, i).first,
            offsets(2, k).second + offsets(1, j).second + offsets(0, i).second, piece);
      }
    }
  }
  run(in_result, in_buffer, bytes);
}

}  // namespace mylib::copy
