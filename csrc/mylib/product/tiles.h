// Cuts a product into tiles of results, shares those among threads, and rounds their totals.
#pragma once

#include "mylib/base/function_ref.h"
#include "mylib/product/batch.h"

namespace mylib::product {

// totals (+)= alpha * left @ right, for a method to carry out. The totals' rows are padded.
struct Tile {
  Rows result;
  Rows totals;
  Rows left;
  Rows right;
  double alpha;
  bool adds;  // Or else the totals are unset.

  // The kernel's job for operands that begin at this depth and column of the tile. It reads the
  // rows of `lines`, which are rows or columns of `right`.
  Block block(const Rows& staged_left, const Rows& lines, int64_t start, int64_t column,
              int64_t columns) const;
};

// A tile has at most the rows and columns of `most`. `cost` is that of a term, as a share of the
// time that it takes to read an element.
void for_each_tile(const Batch& batch, int64_t most_rows, int64_t most_columns, double cost,
                   detail::FunctionRef<int64_t(const Tile&)> add);

// A buffer whose rows are padded for a kernel with these sums, and do not crowd the cache's sets.
Rows take_padded(memory::Room& room, Type type, Type sums, int64_t count, int64_t width);

// Converts `from` into a corner of such a buffer, and fills the padding with zeros.
Rows to_padded(const Rows& buffer, Type sums, const Rows& from);

}  // namespace mylib::product
