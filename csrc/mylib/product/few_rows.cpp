// A few rows against a large matrix, which is read once, where it lies and in its own type. Its
// *lines* are whichever of its rows and columns are dense.
#include "mylib/base/cache.h"
#include "mylib/product/tiles.h"

namespace mylib::product {
namespace {

class LineReader {
 public:
  LineReader(const Batch& batch, const Rows& lines)
      : type_(batch.type()),
        end_(lines.row(lines.count - 1) + ((batch.count - 1) * batch.right.step) +
             (lines.width * size_of(lines.type))) {}

  // Calls f(some, first) for the lines, in pieces that start at multiples of `unit`. A kernel reads
  // their padding too, so those at the end of the array are staged, as are strided ones.
  void for_each_piece(const Rows& lines, int64_t unit, const auto& f) const {
    const Type sums = sums_of(type_);
    const int64_t bytes = round_up(lines.width, padding_of(sums)) * size_of(type_);
    int64_t in_place = lines.type == type_ && lines.has_dense_rows() ? lines.count : 0;
    while (in_place > 0 && end_ - lines.row(in_place - 1) < bytes)
      in_place = (in_place - 1) / unit * unit;
    if (in_place > 0) f(lines.slice(0, in_place), 0);
    if (in_place == lines.count) return;
    memory::Room room;
    const int64_t count = round_up(ceil_div(copy::kMostStaged / 2, lines.width), unit);
    const Rows buffer = take_padded(room, type_, sums, count, lines.width);
    for (int64_t first = in_place; first < lines.count; first += count)
      f(to_padded(buffer, sums, lines.slice(first, count)), first);
  }

 private:
  Type type_;
  const char* end_;
};

// In bytes: the same place in a later line, at least `unit` lines and some pages on.
int64_t ahead_in(const Rows& lines, int64_t unit) {
  const int64_t kLeast = tune(1, 4096);
  if (tune(15, 0)) return tune(15, 0) - 1;
  return round_up(ceil_div(kLeast, lines.width * size_of(lines.type)), unit) * lines.row_stride;
}

// The lines are columns, as in a linear layer.
void multiply_by_dots(const Batch& batch) {
  const int64_t kLeftBytes = tune(2, 8192);       // Of a row. Several stay in L1.
  const int64_t kPieceBytes = tune(3, 64) << 10;  // A second group of rows finds it in L2.
  const Type sums = sums_of(batch.type());
  const int64_t depth = kLeftBytes / size_of(sums);
  const LineReader reader(batch, batch.right.first.transposed());
  for_each_tile(batch, kFewRows, tune(4, 1024), 0.25, [&](const Tile& tile) {
    memory::Room room;
    const Rows buffer =
        take_padded(room, sums, sums, tile.left.count, std::min(depth, tile.left.width));
    for (int64_t start = 0; start < tile.left.width; start += depth) {
      const Rows left = to_padded(buffer, sums, tile.left.columns(start, depth));
      const Rows all = tile.right.slice(start, depth).transposed();
      const int64_t count = round_up(ceil_div(kPieceBytes, all.width * size_of(all.type)), 4);
      for (int64_t column = 0; column < all.count; column += count) {
        reader.for_each_piece(all.slice(column, count), 4, [&](const Rows& lines, int64_t first) {
          Block block = tile.block(left, lines, start, column + first, lines.count);
          block.ahead = ahead_in(lines, 4);
          add_dots(block, batch.term);
        });
      }
    }
    return int64_t{0};
  });
}

// The lines are rows. A run of them is read side by side.
void multiply_by_rows(const Batch& batch) {
  const int64_t kTotalsBytes = tune(5, 32) << 10;
  const int64_t kPieceBytes = tune(3, 64) << 10;
  constexpr int64_t kDepth = 512;
  const Type sums = sums_of(batch.type());
  const Shape shape = batch.shape();
  const int64_t run = shape.columns <= tune(8, 64) ? 32 : tune(6, 8);
  const int64_t columns =
      std::max<int64_t>(kTotalsBytes / size_of(sums) / shape.rows, tune(7, 512));
  const LineReader reader(batch, batch.right.first);
  for_each_tile(batch, kFewRows, columns, 0.25, [&](const Tile& tile) {
    memory::Room room;
    const Rows buffer =
        take_padded(room, sums, sums, tile.left.count, std::min(kDepth, tile.left.width));
    // With little depth, as in a transform of colours, totals would cost more than the products.
    const int64_t whole = tile.right.width / padding_of(sums) * padding_of(sums);
    if (shape.depth <= run && whole > 0 && tile.right.has_dense_rows() &&
        tile.result.has_dense_rows()) {
      const Rows left = to_padded(buffer, sums, tile.left);
      Block block = tile.block(left, tile.right, 0, 0, whole);
      block.ahead = tune(16, 1024);
      block.result = tile.result.data;
      block.result_stride = tile.result.row_stride;
      add_rows(block, run);
      if (whole < tile.right.width) {
        reader.for_each_piece(tile.right.columns(whole, padding_of(sums)), run,
                              [&](const Rows& lines, int64_t /*first*/) {
                                add_rows(tile.block(left, lines, 0, whole, lines.width), run);
                              });
      }
      return whole;
    }
    const int64_t count =
        round_up(ceil_div(kPieceBytes, tile.right.width * size_of(tile.right.type)), run);
    for (int64_t start = 0; start < tile.left.width; start += kDepth) {
      const Rows left = to_padded(buffer, sums, tile.left.columns(start, kDepth));
      const Rows all = tile.right.slice(start, kDepth);
      for (int64_t row = 0; row < all.count; row += count) {
        reader.for_each_piece(all.slice(row, count), run, [&](const Rows& lines, int64_t first) {
          Block block = tile.block(left.columns(row + first, lines.count), lines,
                                   start + row + first, 0, lines.width);
          block.ahead = ahead_in(lines, run);
          add_rows(block, run);
        });
      }
    }
    return int64_t{0};
  });
}

}  // namespace

void multiply_few_rows(const Batch& batch) {
  const Rows& right = batch.right.first;
  const bool lies_in_rows = right.width >= padding_of(sums_of(batch.type())) / 2 &&
                            (right.row_stride == 0 ||
                             (0 < right.column_stride && right.column_stride < right.row_stride));
  lies_in_rows&& batch.term == Term::kProduct ? multiply_by_rows(batch) : multiply_by_dots(batch);
}

}  // namespace mylib::product
