// A tiny matrix times planes, as in a transform of an image's colours. With so little depth, a trip
// through the totals would cost more than the products, so they only hold the bias.
#include "mylib/product/tiles.h"

namespace mylib::product {

void multiply_planes(const Batch& batch) {
  constexpr int64_t kColumns = 4096;
  constexpr int64_t kAhead = 1024;
  const int64_t depth = batch.shape().depth;
  const bool is_shallow = batch.type() == Type::kF32 && depth <= kShallow;
  const Type sums = is_shallow ? Type::kF32 : sums_of(batch.type());
  for_each_tile(batch, {sums, kTinySide, kColumns, /*rounds_itself=*/true}, [&](const Tile& tile) {
    for_each_stretch(tile, depth, [&](const Rows& left, const Rows& right, int64_t /*start*/) {
      const auto write = [&](const Rows& to, const Rows& planes, int64_t column) {
        Block block = tile.block(left, planes, 0, column, planes.width);
        block.ahead = kAhead;
        block.result = to.data;
        block.result_stride = to.row_stride;
        add_rows(block, depth);
      };
      // Whole vectors go straight to a dense result, and the rest by way of buffers.
      const int64_t whole =
          tile.result.has_dense_rows() ? right.width / padding_of(sums) * padding_of(sums) : 0;
      write(tile.result, right.columns(0, whole), 0);
      if (whole == right.width) return;
      memory::Room room;
      const Rows rest = right.columns(whole, right.width);
      const Rows to = take_padded(room, rest.type, sums, left.count, rest.width);
      write(to, to_padded(take_padded(room, rest.type, sums, depth, rest.width), sums, rest),
            whole);
      from_buffer(tile.result.columns(whole, rest.width), to);
    });
  });
}

}  // namespace mylib::product
