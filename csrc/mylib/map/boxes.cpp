#include "mylib/map/boxes.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "mylib/base/divide.h"
#include "mylib/loop/tiles.h"
#include "mylib/memory/room.h"

namespace mylib::map {
namespace {

// Fewer elements do not repay a call of the kernel.
constexpr int64_t kLeastPiece = 256;

}  // namespace

Boxes::Boxes(loop::Sizes sizes, std::span<const Operand> operands, double cost)
    : arrays_(operands.size()) {
  std::ranges::copy(operands, operands_.begin());
  const Array absent;
  PerArray<const Array*> arrays;
  for (size_t k = 0; k < arrays.size(); ++k) arrays[k] = k < arrays_ ? operands[k].array : &absent;
  dims_ = loop::dims_of(sizes, arrays);
  arrange_dims();
  choose_extent(cost);
  for (size_t d = 0; d < dims_.size(); ++d) count *= d < cuts_.size() ? cuts_[d] : dims_[d].size;
}

void Boxes::arrange_dims() {
  std::erase_if(dims_, [&](const loop::Dim<kMostArrays>& dim) {
    const bool expanded = dim.size > 0 && dim.stride == loop::Offsets<kMostArrays>{};
    repeats *= expanded ? dim.size : 1;
    return expanded;
  });
  loop::pad(dims_, extent_.size());
  // 256 crops of 3 x 3 x 3 should be boxes of 256 x 3 x 3, and not 256 boxes.
  if (dims_[0].size * dims_[1].size * dims_[2].size < kLeastPiece) {
    const auto outer = std::span(dims_).subspan(2);
    std::swap(outer[0], *std::ranges::max_element(outer, {}, &loop::Dim<kMostArrays>::size));
  }
}

void Boxes::choose_extent(double cost) {
  // A staged box stays in L1. Any other may be larger, but an early end waits for it.
  constexpr int64_t kStaged = copy::kMostStaged / 2;
  constexpr int64_t kInPlace = 2 * copy::kMostStaged;
  // An array that has to be transposed needs several rows in a box to fill its vectors.
  constexpr int64_t kTransposedRows = 32;

  in_place_ = dims_[0].size >= kLeastPiece || dims_[1].size == 1;
  int64_t rows = 1;
  for (size_t k = 0; k < arrays_; ++k) {
    in_place_ = in_place_ && needs_no_stage(k, 1);
    const int64_t down = dims_[1].stride[k];
    if (0 < down && down < dims_[0].stride[k])
      rows = std::clamp<int64_t>(dims_[1].size, 1, kTransposedRows);
  }
  const auto for_the_cost = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(2 * kInPlace / std::max(cost, 1.0))));
  int64_t room = std::clamp(for_the_cost, kStaged / 4, in_place_ ? kInPlace : kStaged);
  for (size_t d = 0; d < extent_.size(); ++d) {
    const int64_t size = dims_[d].size;
    extent_[d] = std::clamp<int64_t>(size, 1, d == 0 ? room / rows : room);
    cuts_[d] = size == extent_[d] ? 1 : detail::ceil_div(size, extent_[d]);
    room /= extent_[d];
    elements *= extent_[d];
  }
}

bool Boxes::is_constant(size_t k) const {
  const auto stands_still = [&](size_t d) { return extent_[d] == 1 || dims_[d].stride[k] == 0; };
  return operands_[k].role == Role::kReadOrRepeated && stands_still(0) &&
         (in_place_ || (stands_still(1) && stands_still(2)));
}

// Whether the first `rank` dimensions of a box lie in array k just as a piece has them.
bool Boxes::needs_no_stage(size_t k, size_t rank) const {
  const auto& [array, type, role] = operands_[k];
  if (!array->present()) return true;
  if (array->type != type) return false;
  if (is_constant(k)) return true;
  int64_t bytes = size_of(type);
  for (size_t d = 0; d < rank; ++d) {
    if (dims_[d].size > 1 && dims_[d].stride[k] != bytes) return false;
    if (d + 1 < rank && extent_[d] < dims_[d].size) return false;
    bytes *= dims_[d].size;
  }
  return true;
}

// How many operands from k on are the interleaved channels of one array, such as the x, y and z of
// points. Those are staged together, as the planes of a box, three times as fast as one by one.
int64_t Boxes::channels_from(size_t k) const {
  const Operand& first = operands_[k];
  const int64_t size = size_of(first.type);
  const auto is_next = [&](int64_t channel) {
    const auto& [array, type, role] = operands_[k + channel];
    const auto moves_alike = [&](const auto& dim) {
      return dim.stride[k + channel] == dim.stride[k];
    };
    return role == first.role && type == first.type && array->type == first.array->type &&
           array->present() && array->data == first.array->data + (channel * size) &&
           channel * size < dims_[0].stride[k] && std::ranges::all_of(dims_, moves_alike);
  };
  int64_t channels = 1;
  while (extent_[2] == 1 && first.type == first.array->type && k + channels < arrays_ &&
         is_next(channels))
    ++channels;
  return channels;
}

bool Boxes::visit(int64_t first, int64_t last, Body body) const {
  memory::Room room;
  PerArray<Stage> stages;
  for (size_t k = 0; k < arrays_ && !in_place_; k += stages[k].channels) {
    const int64_t channels = channels_from(k);
    stages[k] = {
        room.take(channels * elements * size_of(operands_[k].type)), channels, nullptr, {}};
  }
  for (int64_t index = first; index < last; ++index) {
    copy::Extent extent = extent_;
    const loop::Offsets<kMostArrays> offsets = loop::locate_box(dims_, cuts_, extent, index);
    PerArray<copy::View> views;
    for (size_t k = 0; k < arrays_; ++k) {
      views[k] = {operands_[k].array->data + offsets[k],
                  operands_[k].array->type,
                  {dims_[0].stride[k], dims_[1].stride[k], dims_[2].stride[k]}};
    }
    if (in_place_ ? row_by_row(views, extent, body) : staged(views, extent, stages, body))
      return true;
  }
  return false;
}

bool Boxes::row_by_row(const PerArray<copy::View>& views, const copy::Extent& extent,
                       Body body) const {
  PerArray<char*> at;
  for (int64_t plane = 0; plane < extent[2]; ++plane) {
    for (int64_t row = 0; row < extent[1]; ++row) {
      for (size_t k = 0; k < arrays_; ++k)
        at[k] = views[k].data + (row * views[k].strides[1]) + (plane * views[k].strides[2]);
      if (body({at.data(), arrays_}, extent[0])) return true;
    }
  }
  return false;
}

bool Boxes::staged(const PerArray<copy::View>& views, const copy::Extent& extent,
                   PerArray<Stage>& stages, Body body) const {
  const size_t rank = extent[2] > 1 ? 3 : (extent[1] > 1 ? 2 : 1);
  const int64_t size = extent[0] * extent[1] * extent[2];
  const auto move = [&](size_t k) {
    copy::View view = views[k];
    copy::Extent all = extent;
    if (stages[k].channels > 1)
      std::tie(all[2], view.strides[2]) = std::pair(stages[k].channels, size_of(view.type));
    const copy::Buffer buffer{stages[k].buffer, operands_[k].type, extent[0]};
    operands_[k].role == Role::kWritten ? copy::from_buffer(view, buffer, all)
                                        : copy::to_buffer(buffer, view, all);
  };
  PerArray<char*> at;
  for (size_t k = 0; k < arrays_; k += stages[k].channels) {
    Stage& stage = stages[k];
    at[k] = views[k].data;
    if (needs_no_stage(k, rank)) continue;
    for (int64_t c = 0; c < stage.channels; ++c)
      at[k + c] = stage.buffer + (c * size * size_of(operands_[k].type));
    if (operands_[k].role == Role::kWritten ||
        (stage.from == views[k].data && stage.extent == extent))
      continue;
    move(k);
    stage.from = views[k].data;
    stage.extent = extent;
  }
  const bool done = body({at.data(), arrays_}, size);
  for (size_t k = 0; k < arrays_; k += stages[k].channels) {
    if (operands_[k].role == Role::kWritten && at[k] != views[k].data) move(k);
  }
  return done;
}

}  // namespace mylib::map
