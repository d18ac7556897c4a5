#include "mylib/copy/blocks.h"

#include <bit>
#include <utility>

#include "mylib/base/cache.h"
#include "mylib/base/divide.h"

namespace mylib::copy {
namespace {

using detail::ceil_div;
using detail::kCacheLine;

// A block with a short side grows to this size in other directions. Both its copies fit L1.
constexpr int64_t kBlockBytes = int64_t{16} << 10;

// Pixels in a row and in a column of a block that transposes a large matrix. The result gets whole
// cache lines, and the source is read in long runs.
std::array<int64_t, 2> tall_block(int64_t pixel) {
  return {4 * band_of(pixel), is_lane(pixel) ? 256 : 128};
}

// The same for a block that goes through a buffer. It is read and written apart, so both sides need
// runs within which the hardware fetches ahead.
std::array<int64_t, 2> square_block(int64_t pixel) {
  constexpr uint64_t kSideBytes = 256;
  constexpr uint64_t kLeast = 8;
  const uint64_t in_side = std::max(kSideBytes / pixel, kLeast);
  return {static_cast<int64_t>(std::bit_floor(in_side)),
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

// The lines of a band's columns must last for the four strips that use them, and those of a strip's
// rows until they are full.
bool is_crowded(const Sides& sides, int64_t size, Blocks::Target target) {
  constexpr int64_t kWays = 8;
  constexpr int64_t kRowsInUse = 16;  // Of bytes, a strip has so many. Others are being fetched.
  if (!sides.has_dense_columns ||
      std::min(sides.length(0), sides.length(1)) * size < kCacheLine / 2)
    return false;
  const auto column = [&](int64_t i) { return sides.start(0, i)[1]; };
  const auto row = [&](int64_t j) { return sides.start(1, j)[0]; };
  return crowd(std::min(sides.length(0), band_of(size)), kWays, column) ||
         (target == Blocks::Target::kResult &&
          crowd(std::min(sides.length(1), kRowsInUse), size == 1 ? kWays / 2 : kWays, row));
}

// It is too large for a small stack, and a caller that stages may have used up the scratch memory.
char* kernel_buffer() {
  struct alignas(kCacheLine) Buffer {
    std::array<char, Block::kBufferBytes> bytes;
  };
  thread_local const auto buffer = std::make_unique_for_overwrite<Buffer>();
  return buffer->bytes.data();
}

}  // namespace

Blocks::Blocks(const loop::Dims<2>& dims, const TileCopy& tile, Target target)
    : sides_(dims, tile.pixel, /*long_rows=*/target == Target::kBuffer),
      pixels_(loop::count(dims)) {
  copy_.tile = tile;
  if (sides_.transposes) copy_.tile.lookahead = 0;
  copy_.is_crowded = is_crowded(sides_, tile.pixel.size, target);
  cut_sides(target);
  find_members(target);
  copy_.columns = find_starts(0);
  copy_.rows = find_starts(1);
  copy_.tiles = find_starts(2);
  copy_.least = {cuts_[0].least(), cuts_[1].least(), cuts_[2].least()};
  copy_.most = {cuts_[0].most(), cuts_[1].most(), cuts_[2].most()};
  copy_.fills_vectors = sides_.fills_vectors;
  copy_.has_dense_columns = sides_.has_dense_columns;
  copy_.is_large = tile.lookahead != 0;
  if (copy_.fills_vectors) copy_.ahead = lookahead(target);
  choose_block_kernel(copy_);
}

void Blocks::cut_sides(Target target) {
  const int64_t size = copy_.tile.pixel.size;
  // Channels need no room in the cache, but many pixels to repay their masks.
  const bool has_channels =
      sides_.has_dense_columns && are_channels(std::min(sides_.length(0), sides_.length(1)), size);
  const int64_t in_block = kBlockBytes * (has_channels ? 2 : 1) / size;
  std::array<int64_t, 2> usual{1, 1};
  if (sides_.transposes) {
    const bool is_direct = sides_.has_dense_columns && !copy_.is_crowded &&
                           target == Target::kResult && size <= kNarrowestVector;
    usual = is_direct ? tall_block(size) : square_block(size);
  }
  // A middling array still needs enough blocks to share out.
  constexpr int64_t kFewestBlocks = 8;
  const int64_t share = pixels_ / kFewestBlocks / std::min(usual[0], sides_.length(0));
  usual[1] = std::min(usual[1], std::max(share, ceil_div(2 * int64_t{kCacheLine}, size)));
  // From a buffer, each row costs a call.
  constexpr int64_t kWorthACall = 128;
  if (target == Target::kBuffer && is_lane(size)) usual[0] = std::max(usual[0], kWorthACall);
  // The halves of a side that is little longer than usual would be too short.
  const auto least = [&](size_t side) {
    return sides_.length(side) < 2 * usual[side] ? sides_.length(side) : usual[side];
  };
  cut(0, std::max(least(0), in_block / least(1)));
  cut(1, std::max(least(1), in_block / cuts_[0].most()));
  const int64_t tiles = std::max<int64_t>(in_block / cuts_[0].most() / cuts_[1].most(), 1);
  sides_.stack(tiles);
  cut(2, tiles);
  for (size_t d = 0; d < sides_.dims.size(); ++d)
    count_ *= d < cuts_.size() ? cuts_[d].count : sides_.dims[d].size;
}

// Into even parts of about so many pixels. Those of rows and columns are whole cache lines where
// that is little to add, and the last takes in a rest that could not fill a vector.
void Blocks::cut(size_t side, int64_t pixels) {
  const int64_t size = sides_.dims[side].size;
  const int64_t step = sides_.step(side);
  cuts_[side] = {step, size, size, 1};
  if (step > 1) pixels = std::min(pixels, Sides::kMostListed);
  if (step * size <= pixels) return;
  const int64_t most = ceil_div(pixels, step);
  int64_t steps = ceil_div(size, ceil_div(size, most));
  int64_t fewest = 1;
  if (side < 2) {
    const int64_t bytes = step * copy_.tile.pixel.size;
    const int64_t in_lines = ceil_div(kCacheLine, bytes & -bytes);
    if (in_lines <= most) steps = ceil_div(steps, in_lines) * in_lines;
    fewest = ceil_div(kNarrowestVector, bytes);
    steps = std::max(steps, fewest);
  }
  const int64_t count = (size / steps) + (size % steps >= fewest ? 1 : 0);
  if (count > 1) cuts_[side] = {step, steps, size - ((count - 1) * steps), count};
}

void Blocks::find_members(Target target) {
  members_.reserve(2 * cuts_.size());
  for (size_t side = 0; side < cuts_.size(); ++side) {
    for (const loop::Dim<2>& dim : sides_.inner[side])
      members_.push_back({dim, side, false, dim.stride[0]});
    const loop::Dim<2> outer{cuts_[side].most() / cuts_[side].step, sides_.dims[side].stride};
    members_.push_back({outer, side, true, outer.stride[0]});
  }
  if (target == Target::kResult) return;
  for (Member& member : members_) {
    member.in_target = copy_.tile.pixel.size;
    for (const Member& other : members_)
      member.in_target *= other.dim.stride[0] < member.dim.stride[0] ? other.dim.size : 1;
  }
}

Starts Blocks::find_starts(size_t side) {
  const auto strides_of = [](const Member& member) {
    return Offsets{member.in_target, member.dim.stride[1]};
  };
  const Offsets innermost = strides_of(*std::ranges::find(members_, side, &Member::side));
  if (sides_.inner[side].empty()) return {innermost};
  lists_[side] = std::make_shared<Offsets[]>(cuts_[side].most());
  Offsets* list = lists_[side].get();
  int64_t done = 1;
  for (const Member& member : members_) {
    if (member.side != side) continue;
    const Offsets stride = strides_of(member);
    for (int64_t i = done; i < done * member.dim.size; ++i)
      list[i] = {list[i - done][0] + stride[0], list[i - done][1] + stride[1]};
    done *= member.dim.size;
  }
  return {innermost, list};
}

// The hardware follows a few runs, or short ones that are adjacent. Elsewhere a kernel fetches a
// later row of the result. In the source it fetches further down long columns, or in the next
// block.
Offsets Blocks::lookahead(Target target) const {
  constexpr int64_t kFewRuns = 16;
  constexpr int64_t kRowsAhead = 8;
  const auto is_followed = [&](size_t side, int64_t pitch) {
    return sides_.length(side) <= kFewRuns || std::abs(pitch) <= kCacheLine;
  };
  const int64_t size = copy_.tile.pixel.size;
  const loop::Dims<2>& dims = sides_.dims;
  Offsets ahead{};
  if (copy_.is_large && target == Target::kResult && !is_followed(1, copy_.rows.stride[0])) {
    const int64_t steps = ceil_div(std::max(kRowsAhead, kNarrowestVector / size), cuts_[1].step);
    ahead[0] = (is_reversed() ? -steps : steps) * dims[1].stride[0];
  }
  // A small call finds its source in the cache, unless that is a narrow piece of a large array.
  const bool reaches_far = sides_.length(0) * std::abs(copy_.columns.stride[1]) > detail::kFitsL2;
  if (!(copy_.is_large || reaches_far) || is_followed(0, copy_.columns.stride[1])) return ahead;
  if (cuts_[1].count > 1 || sides_.length(1) * size > 8 * kCacheLine) {
    ahead[1] = kCacheLine;
  } else {
    ahead[1] = sides_.length(0) >= 4 * band_of(size) || dims[2].size == 1
                   ? ceil_div(2 * band_of(size), cuts_[0].step) * dims[0].stride[1]
                   : dims[2].stride[1];
  }
  return ahead;
}

// Counts in the order of the sides, but takes reversed columns from their lowest address, as a
// kernel does.
Offsets Blocks::locate(int64_t index, BlockSize& size) const {
  Offsets offsets{};
  for (size_t side = 0; side < cuts_.size(); ++side) {
    const Cut& cut = cuts_[side];
    const int64_t rest = index < cut.count ? 0 : index / cut.count;
    const int64_t turn = index - (rest * cut.count);
    const int64_t part = side == 1 && is_reversed() ? cut.count - 1 - turn : turn;
    loop::advance(offsets, sides_.dims[side], part * cut.steps);
    size[side] = cut.step * (part + 1 == cut.count ? cut.last_steps : cut.steps);
    index = rest;
  }
  const Offsets outer = loop::locate(sides_.dims, cuts_.size(), index);
  return {offsets[0] + outer[0], offsets[1] + outer[1]};
}

// A range is a run of the result, so that threads share few cache lines. Within a band of it the
// blocks go along the columns, where both prefetches lead.
void Blocks::for_each(int64_t begin, int64_t end, Visit visit) const {
  constexpr int64_t kBlocksDown = 4;
  const auto index_of_pixel = [&](int64_t pixel) {
    if (pixel == 0 || pixel == pixels_) return pixel == 0 ? 0 : count_;
    return static_cast<int64_t>(__int128_t{pixel} * count_ / pixels_);
  };
  const int64_t last = index_of_pixel(end);
  const int64_t across = cuts_[0].count;
  const int64_t band = across * std::min(cuts_[1].count, kBlocksDown);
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

void Blocks::move(char* to, const char* from, const BlockSize& size) const {
  const bool needs_buffer = copy_.is_crowded || (copy_.fills_vectors && !copy_.has_dense_columns);
  copy_.kernel(copy_, {to, from, size, needs_buffer ? kernel_buffer() : nullptr});
}

loop::Dims<2> Blocks::from_buffer(const BlockSize& size) const {
  loop::Dims<2> dims;
  dims.reserve(members_.size());
  for (const Member& member : members_) {
    dims.push_back({member.is_cut ? size[member.side] / cuts_[member.side].step : member.dim.size,
                    {member.dim.stride[0], member.in_target}});
  }
  loop::simplify(dims);
  loop::pad(dims, 2);
  return dims;
}

}  // namespace mylib::copy
