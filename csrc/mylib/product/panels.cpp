// Large products of a half type. For each stretch of the depth, a tile's rows of `left` are widened
// into L2, and then one panel of `right` after another into L1.
#include "mylib/product/tiles.h"

namespace mylib::product {

void multiply_panels(const Batch& batch) {
  const int64_t kRows = tune(9, 288);
  const int64_t kColumns = tune(10, 384);
  const int64_t kDepth = tune(11, 128);
  const int64_t kPanel = tune(12, 64);
  constexpr Type kSums = Type::kF32;
  for_each_tile(batch, kRows, kColumns, 0.125, [&](const Tile& tile) {
    memory::Room room;
    const int64_t depth = std::min(kDepth, tile.left.width);
    const Rows rows = take_padded(room, kSums, kSums, tile.left.count, depth);
    const Rows panel = take_padded(room, kSums, kSums, depth, kPanel);
    for (int64_t start = 0; start < tile.left.width; start += kDepth) {
      const Rows left = to_padded(rows, kSums, tile.left.columns(start, kDepth));
      for (int64_t column = 0; column < tile.right.width; column += kPanel) {
        const Rows lines =
            to_padded(panel, kSums, tile.right.slice(start, kDepth).columns(column, kPanel));
        add_rows(tile.block(left, lines, start, column, lines.width), kDepth);
      }
    }
    return int64_t{0};
  });
}

}  // namespace mylib::product
