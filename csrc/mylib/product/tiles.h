// Cuts a product into tiles of results, shares those among threads, and rounds their totals.
#pragma once

#include "mylib/base/function_ref.h"
#include "mylib/product/batch.h"

namespace mylib::product {

// totals (+)= alpha * left @ right, for a method to carry out. The rows of the totals are padded.
struct Tile {
  Rows result;
  Rows totals;
  Rows left;
  Rows right;
  double alpha;
  bool adds;  // Or else the totals are unset.

  // A kernel's job, for the operands that begin at this depth and column of the tile. `lines` are
  // their rows of `right`, or its columns.
  Block block(const Rows& staged_left, const Rows& lines, int64_t start, int64_t column,
              int64_t columns) const;
};

struct Tiling {
  Type sums;
  int64_t most_rows;
  int64_t most_columns;
  bool rounds_itself = false;  // The method writes the result. Needs a tiny depth.
};

void for_each_tile(const Batch& batch, const Tiling& tiling,
                   detail::FunctionRef<void(const Tile&)> add);

// A buffer whose rows are padded for a kernel with these sums, and do not crowd the cache's sets.
Rows take_padded(memory::Room& room, Type type, Type sums, int64_t count, int64_t width);

// Converts `from` into a corner of such a buffer, and fills the padding with zeros.
Rows to_padded(const Rows& buffer, Type sums, const Rows& from);

// Calls f(left, right, start) for each stretch of the depth, with `left` in the type of the sums.
void for_each_stretch(const Tile& tile, int64_t depth, const auto& f) {
  const Type sums = tile.totals.type;
  memory::Room room;
  const Rows buffer =
      take_padded(room, sums, sums, tile.left.count, std::min(depth, tile.left.width));
  for (int64_t start = 0; start < tile.left.width; start += depth)
    f(to_padded(buffer, sums, tile.left.columns(start, depth)), tile.right.slice(start, depth),
      start);
}

}  // namespace mylib::product
