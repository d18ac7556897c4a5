#include "mylib/map/boxes.h"

#include <algorithm>

#include "mylib/base/divide.h"
#include "mylib/loop/tiles.h"
#include "mylib/memory/scratch.h"

namespace mylib::map {
namespace {

// Fewer elements do not repay a call of the kernel.
constexpr int64_t kLeastPiece = 256;

}  // namespace

Boxes::Boxes(const Problem& problem, Type read_as, Type written_as)
    : types_{read_as, read_as, Type::kBool, written_as},
      arrays_{&problem.inputs.front(), &problem.inputs[1], &problem.inputs[kMask], &problem.output},
      dims_(loop::dims_of(problem.sizes, arrays_)) {
  arrange_dims();
  choose_extent();
  for (size_t d = 0; d < dims_.size(); ++d) count *= d < cuts_.size() ? cuts_[d] : dims_[d].size;
}

void Boxes::arrange_dims() {
  std::erase_if(dims_, [&](const loop::Dim<4>& dim) {
    const bool expanded = dim.size > 0 && dim.stride == loop::Offsets<4>{};
    repeats *= expanded ? dim.size : 1;
    return expanded;
  });
  loop::pad(dims_, extent_.size());
  // 256 crops of 3 x 3 x 3 should be boxes of 256 x 3 x 3, and not 256 boxes.
  if (dims_[0].size * dims_[1].size * dims_[2].size < kLeastPiece) {
    const auto outer = std::span(dims_).subspan(2);
    std::swap(outer[0], *std::ranges::max_element(outer, {}, &loop::Dim<4>::size));
  }
}

void Boxes::choose_extent() {
  // A staged box stays in L1. Any other may be larger, but an early end waits for it.
  constexpr int64_t kStaged = copy::kMostStaged / 2;
  constexpr int64_t kInPlace = 2 * copy::kMostStaged;
  // An array that has to be transposed needs several rows in a box to fill its vectors.
  constexpr int64_t kTransposedRows = 32;

  in_place_ = dims_[0].size >= kLeastPiece || dims_[1].size == 1;
  int64_t rows = 1;
  for (size_t k = 0; k < arrays_.size(); ++k) {
    in_place_ = in_place_ && is_dense(k, 1);
    const int64_t down = dims_[1].stride[k];
    if (0 < down && down < dims_[0].stride[k])
      rows = std::clamp<int64_t>(dims_[1].size, 1, kTransposedRows);
  }
  int64_t room = in_place_ ? kInPlace : kStaged;
  for (size_t d = 0; d < extent_.size(); ++d) {
    const int64_t size = dims_[d].size;
    extent_[d] = std::clamp<int64_t>(size, 1, d == 0 ? room / rows : room);
    cuts_[d] = size == extent_[d] ? 1 : detail::ceil_div(size, extent_[d]);
    room /= extent_[d];
    elements *= extent_[d];
  }
}

// Whether the first `rank` dimensions of a box lie in array k just as a piece has them.
bool Boxes::is_dense(size_t k, size_t rank) const {
  if (!arrays_[k]->present()) return true;
  int64_t bytes = size_of(types_[k]);
  for (size_t d = 0; d < rank; ++d) {
    if (dims_[d].size > 1 && dims_[d].stride[k] != bytes) return false;
    if (d + 1 < rank && extent_[d] < dims_[d].size) return false;
    bytes *= dims_[d].size;
  }
  return arrays_[k]->type == types_[k];
}

bool Boxes::visit(int64_t first, int64_t last, Body body) const {
  memory::Scratch scratch;
  PerArray<Stage> stages;
  for (size_t k = 0; k < stages.size() && !in_place_; ++k) {
    if (arrays_[k]->present()) stages[k].buffer = scratch.take(elements * size_of(types_[k]));
  }
  for (int64_t index = first; index < last; ++index) {
    copy::Extent extent = extent_;
    const loop::Offsets<4> offsets = loop::locate_box(dims_, cuts_, extent, index);
    PerArray<copy::View> views{};
    for (size_t k = 0; k < views.size(); ++k) {
      if (!arrays_[k]->present()) continue;
      views[k] = {arrays_[k]->data + offsets[k],
                  arrays_[k]->type,
                  {dims_[0].stride[k], dims_[1].stride[k], dims_[2].stride[k]}};
    }
    if (in_place_ ? row_by_row(views, extent, body) : staged(views, extent, stages, body))
      return true;
  }
  return false;
}

bool Boxes::row_by_row(const PerArray<copy::View>& views, const copy::Extent& extent,
                       Body body) const {
  for (int64_t plane = 0; plane < extent[2]; ++plane) {
    for (int64_t row = 0; row < extent[1]; ++row) {
      const auto at = [&](size_t k) {
        return views[k].data + (row * views[k].strides[1]) + (plane * views[k].strides[2]);
      };
      if (body({{at(0), at(1), at(kMask)}, types_[0], at(kOutput), extent[0]})) return true;
    }
  }
  return false;
}

bool Boxes::staged(const PerArray<copy::View>& views, const copy::Extent& extent,
                   PerArray<Stage>& stages, Body body) const {
  const int64_t size = extent[0] * extent[1] * extent[2];
  const size_t rank = extent[2] > 1 ? 3 : (extent[1] > 1 ? 2 : 1);
  PerArray<char*> at{};
  for (size_t k = 0; k < at.size(); ++k) {
    at[k] = views[k].data;
    if (is_dense(k, rank)) continue;
    Stage& stage = stages[k];
    at[k] = stage.buffer;
    if (k == kOutput || (stage.from == views[k].data && stage.extent == extent)) continue;
    copy::to_buffer({at[k], types_[k], extent[0]}, views[k], extent);
    stage = {at[k], views[k].data, extent};
  }
  const bool done = body({{at[0], at[1], at[kMask]}, types_[0], at[kOutput], size});
  if (at[kOutput] != views[kOutput].data)
    copy::from_buffer(views[kOutput], {at[kOutput], types_[kOutput], extent[0]}, extent);
  return done;
}

}  // namespace mylib::map
