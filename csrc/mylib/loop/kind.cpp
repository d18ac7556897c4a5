#include "mylib/loop/kind.h"

#include <algorithm>
#include <bit>

namespace mylib::loop {
namespace {

// The loops over the arrays. Stride 3 is that of dense results, and so 0 in a reduced dimension.
using Loop = Dim<4>;
constexpr size_t kResults = 3;

Dims<4> loops_of(const Layout& layout) {
  const size_t rank = layout.rank();
  Dims<4> loops;
  loops.reserve(rank);
  int64_t results = 1;
  for (size_t d = rank; d-- > 0;) {
    Loop& each = loops.emplace_back(Loop{layout.size(d)});
    for (size_t k = 0; k < kResults; ++k) each.stride[k] = layout.arrays[k].step(d, rank);
    if (layout.dims != 0 && !contains(layout.dims, d))
      each.stride[kResults] = std::exchange(results, results * each.size);
  }
  simplify(loops);
  return loops;
}

// `shortest` is that of rows or of columns.
Kind by_length(int64_t length, Kind shortest) {
  const int longer = (length >= kLanes ? 1 : 0) + (length >= kLanes * kLanes ? 1 : 0);
  return static_cast<Kind>(static_cast<int>(shortest) + longer);
}

bool are_pieces(const Dims<4>& loops) {
  return loops.size() > 2 && loops[0].size * loops[1].size < kLanes * kLanes;
}

// Rows are moved in vectors of bytes, so their length counts the float32 that they have room for.
Kind by_bytes(int64_t length, const Array& array, Kind shortest) {
  return by_length(length * array.item_size / size_of(Type::kF32), shortest);
}

// The dimension of several elements that has this stride, or the rank.
size_t find_stride(const Array& array, int64_t stride) {
  size_t d = 0;
  while (d < array.sizes.size() && (array.sizes[d] == 1 || array.strides[d] != stride)) ++d;
  return d;
}

bool is_expanded(const Array& array) { return find_stride(array, 0) < array.sizes.size(); }

bool ends_with(const Array& array, size_t dim) {
  return dim < array.sizes.size() && count_in(array.sizes.subspan(dim + 1), ~DimSet{0}) == 1;
}

// How many elements follow each other in memory along these dimensions.
int64_t dense_run(const Array& array, DimSet dims) {
  int64_t run = 1;
  for (size_t d = find_stride(array, 1); run > 0 && d < array.sizes.size() && contains(dims, d);
       d = find_stride(array, run))
    run *= array.sizes[d];
  return run;
}

// No index changes along the dimensions in `shared`. Along the others there are so many `entries`.
Kind kind_of_indexing(const Layout& layout, DimSet shared, int64_t entries) {
  const auto& [table, index, items] = layout.arrays;
  const size_t rank = table.sizes.size();
  const size_t inner = find_stride(table, 1);
  if (is_expanded(table)) return Kind::kExpanded;
  if (inner == rank) return Kind::kStepped;
  const bool is_in_order = ends_with(table, inner);
  const bool items_differ = !items.sizes.empty() && !ends_with(items, find_stride(items, 1));
  if (!contains(shared, inner)) {
    const bool items_have_gaps =
        dense_run(items, ~DimSet{0}) < std::min(kLanes, count_in(items.sizes, ~DimSet{0}));
    if (items_differ || items_have_gaps) return Kind::kStepped;
    if (count_in(table.sizes, ~layout.dims) == 1) return Kind::kSingle;
    if (!is_in_order) return Kind::kStepped;
    if (contains(layout.dims, inner))
      return by_length(count_in(table.sizes, layout.dims), Kind::kShortColumns);
    const auto side_by_side = table.sizes.subspan(std::bit_width(layout.dims));
    return count_in(side_by_side, ~DimSet{0}) < kLanes ? Kind::kNarrow : Kind::kPieces;
  }
  if (!is_in_order) return Kind::kTransposed;
  if (items_differ) return Kind::kBroadcast;
  const Kind rows = by_bytes(dense_run(table, shared), table, Kind::kShortRows);
  return rows == Kind::kLongRows && entries < kLanes ? Kind::kExpanded : rows;
}

}  // namespace

size_t Layout::rank() const {
  return std::max({arrays[0].sizes.size(), arrays[1].sizes.size(), arrays[2].sizes.size()});
}

int64_t Layout::size(size_t dim) const {
  const size_t from_end = rank() - dim;
  int64_t size = 1;
  for (const Array& array : arrays) {
    if (from_end <= array.sizes.size())
      size = std::max(size, array.sizes[array.sizes.size() - from_end]);
  }
  return size;
}

double Layout::elements() const {
  double product = 1;
  for (size_t d = rank(); d-- > 0;) product *= static_cast<double>(size(d));
  return product;
}

Kind kind_of_reduction(const Layout& layout) {
  const auto& [first, second, unused] = layout.arrays;
  Dims<4> loops = loops_of(layout);
  int64_t count = 1;
  int64_t copies = 1;
  std::erase_if(loops, [&](const Loop& each) {
    const bool expanded = each.stride[0] == 0 && each.stride[1] == 0;
    count *= each.stride[kResults] == 0 ? each.size : 1;
    copies *= expanded ? each.size : 1;
    return expanded;
  });
  if (count == 1) return Kind::kSingle;
  if (copies >= kLanes || loops.empty()) return Kind::kExpanded;
  if (are_pieces(loops)) return Kind::kPieces;
  if (second.present()) {
    const auto is_still = [](const Loop& each) {
      return each.stride[0] == 0 || each.stride[1] == 0;
    };
    if (std::ranges::any_of(loops, is_still)) return Kind::kBroadcast;
    if (!std::ranges::is_sorted(loops, {}, [](const Loop& each) { return each.stride[1]; }))
      return Kind::kTransposed;
  }
  const Loop& inner = loops[0];
  if (inner.stride[0] > first.item_size || inner.stride[1] > second.item_size)
    return Kind::kStepped;
  if (inner.stride[kResults] == 0) return by_length(inner.size, Kind::kShortRows);
  return inner.size < kLanes ? Kind::kNarrow : by_length(count, Kind::kShortColumns);
}

Kind kind_of_selection(const Layout& layout) {
  const Array& array = layout.arrays[0];
  int64_t length = 1;
  bool dense = false;
  bool expanded = false;
  for (size_t d = 0; d < array.sizes.size(); ++d) {
    if (array.sizes[d] == 1) continue;
    expanded = expanded || array.strides[d] == 0;
    if (!contains(layout.dims, d)) continue;
    if (array.strides[d] == 0) return Kind::kBroadcast;
    length *= array.sizes[d];
    dense = dense || array.strides[d] == 1;
  }
  if (length == 1) return Kind::kSingle;
  return expanded ? Kind::kExpanded
                  : by_length(length, dense ? Kind::kShortRows : Kind::kShortColumns);
}

Kind kind_of_map(const Layout& layout) {
  const Dims<4> loops = loops_of(layout);
  if (loops.empty()) return Kind::kSingle;
  const Loop& inner = loops[0];
  bool constant = false;
  for (size_t k = 0; k < kResults; ++k) {
    const auto stride = [k](const Loop& each) { return each.stride[k]; };
    constant = constant ||
               (stride(inner) == 0 && std::ranges::count(loops, 0, stride) < std::ssize(loops));
    if (stride(inner) <= layout.arrays[k].item_size) continue;
    const auto dense = std::ranges::find(loops, layout.arrays[k].item_size, stride);
    if (dense == loops.end()) return Kind::kStepped;
    return inner.size < kLanes ? Kind::kNarrow : by_length(dense->size, Kind::kShortColumns);
  }
  if (are_pieces(loops)) return Kind::kPieces;
  const Kind rows = by_bytes(inner.size, layout.arrays[0], Kind::kShortRows);
  return constant && rows != Kind::kShortRows ? Kind::kBroadcast : rows;
}

Kind kind_of_pairs(const Layout& layout) {
  constexpr int64_t kNarrowestVector = 4;
  const Sizes left = layout.arrays[0].sizes;
  const Sizes right = layout.arrays[1].sizes;
  if (left.back() == 1) return Kind::kSingle;
  if (layout.rank() > 2 && left.end()[-2] * right.end()[-2] < kLanes * kLanes) return Kind::kPieces;
  return left.back() <= kNarrowestVector ? Kind::kNarrow : by_length(left.back(), Kind::kShortRows);
}

Kind kind_of_slices(const Layout& layout) {
  return kind_of_indexing(layout, ~layout.dims, count_in(layout.arrays[1].sizes, ~DimSet{0}));
}

Kind kind_of_elements(const Layout& layout) {
  const Array& index = layout.arrays[1];
  DimSet shared = 0;
  for (size_t d = 0; d < index.sizes.size(); ++d) shared |= index.strides[d] == 0 ? only(d) : 0;
  shared &= ~layout.dims;
  return kind_of_indexing(layout, shared, count_in(index.sizes, ~shared));
}

Kind kind_of_join(const Layout& layout) {
  const Array& piece = layout.arrays[0];
  const size_t inner = find_stride(piece, 1);
  if (is_expanded(piece)) return Kind::kExpanded;
  if (inner == piece.sizes.size()) return Kind::kStepped;
  const int64_t run = count_in(piece.sizes, ~(layout.dims - 1));
  if (!ends_with(piece, inner)) return by_bytes(run, piece, Kind::kShortColumns);
  if (run == count_in(piece.sizes, ~DimSet{0})) return Kind::kPieces;
  return run == 1 ? Kind::kSingle : by_bytes(run, piece, Kind::kShortRows);
}

Kind kind_of_windows(const Layout& layout) {
  const Array& array = layout.arrays[0];
  const size_t inner = find_stride(array, 1);
  const int64_t longest = std::ranges::max(array.sizes.subspan(std::countr_zero(layout.dims)));
  if (count_in(array.sizes, ~DimSet{0}) < kLanes * longest) return Kind::kSingle;
  if (is_expanded(array)) return Kind::kExpanded;
  if (inner == array.sizes.size()) return Kind::kStepped;
  const bool is_interleaved = !contains(layout.dims, inner);
  if (is_interleaved && array.sizes[inner] >= kLanes) return Kind::kMiddlingColumns;
  if (count_in(array.sizes, layout.dims) < kLanes * kLanes) return Kind::kPieces;
  if (array.sizes.back() < kLanes) return is_interleaved ? Kind::kShortColumns : Kind::kShortRows;
  if (is_interleaved) return Kind::kNarrow;
  return ends_with(array, inner) ? by_length(array.sizes.back(), Kind::kShortRows)
                                 : Kind::kTransposed;
}

}  // namespace mylib::loop
