// The kinds of layout that loops run at different speeds. A kind depends on sizes and strides
// alone, and its bounds come from the width of a vector, not from any timing.
#pragma once

#include "mylib/base/dim_set.h"
#include "mylib/loop/array.h"

namespace mylib::loop {

// The float32 in the widest vector. A length is short below this, and long from its square on.
inline constexpr int64_t kLanes = 16;

// Rows lie along the innermost dimension in memory, and columns across it.
enum class Kind : uint8_t {
  kShortRows,
  kMiddlingRows,
  kLongRows,
  kShortColumns,
  kMiddlingColumns,
  kLongColumns,
  kNarrow,      // Few columns side by side.
  kPieces,      // Many small planes that do not merge.
  kStepped,     // The innermost elements have gaps between them.
  kExpanded,    // All inputs repeat their elements many times.
  kBroadcast,   // One does, and another does not. Or the rows of a selection do.
  kTransposed,  // Two inputs of a reduction lie in different orders.
  kSingle       // Each result is of one element.
};
inline constexpr size_t kKinds = static_cast<size_t>(Kind::kSingle) + 1;

// The arrays come from the front, and have elements. If they do not broadcast, any kind may come
// out.
struct Layout {
  std::array<Array, 3> arrays;
  DimSet dims = 0;  // Those that are reduced, or indexed.

  size_t rank() const;
  int64_t size(size_t dim) const;  // Once they are broadcast.
  double elements() const;
};

// Of one array, or of two together.
Kind kind_of_reduction(const Layout& layout);
// Of a sort or a selection, where only the length of the rows and their stride matter.
Kind kind_of_selection(const Layout& layout);
// Of a function of each element.
Kind kind_of_map(const Layout& layout);
// Of each row of one matrix against each of another, by their width.
Kind kind_of_pairs(const Layout& layout);
// Of a table, an index that chooses in its `dims`, and the items to write, if any. The index has an
// entry for each slice of the table, or for each element.
Kind kind_of_slices(const Layout& layout);
Kind kind_of_elements(const Layout& layout);
// Of an array that is joined to others along `dims`, by the runs that it has in the result.
Kind kind_of_join(const Layout& layout);
// Of an array over whose last `dims` a window moves. Columns are interleaved channels, and a single
// row, or a few, has little to share the cost of a table of taps.
Kind kind_of_windows(const Layout& layout);

}  // namespace mylib::loop
