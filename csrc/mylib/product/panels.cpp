// Large products of a half type. A tile's totals stay in float32, while one *panel* after another
// of each operand is widened into L2. The three take about 600 KiB.
#include "mylib/product/tiles.h"

namespace mylib::product {

void multiply_panels(const Batch& batch) {
  constexpr Tiling kTiling{.sums = Type::kF32, .most_rows = 288, .most_columns = 256};
  constexpr int64_t kDepth = 128;  // So many rows of the kernel's columns stay in L1.
  for_each_tile(batch, kTiling, [&](const Tile& tile) {
    memory::Room room;
    const Rows panel = take_padded(room, kTiling.sums, kTiling.sums, kDepth, tile.right.width);
    for_each_stretch(tile, kDepth, [&](const Rows& left, const Rows& right, int64_t start) {
      const Rows lines = to_padded(panel, kTiling.sums, right);
      add_rows(tile.block(left, lines, start, 0, lines.width), kDepth);
    });
  });
}

}  // namespace mylib::product
