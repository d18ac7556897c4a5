// A few rows against a large matrix, which is read once, where it lies and in its own type. Its
// *lines* are whichever of its rows and columns are dense.
#include "mylib/product/tiles.h"

namespace mylib::product {
namespace {

class LineReader {
 public:
  LineReader(const Batch& batch, const Rows& lines)
      : type_(batch.type()),
        end_(lines.row(lines.count - 1) + ((batch.count - 1) * batch.right.step) +
             (lines.width * size_of(lines.type))) {}

  // Calls f(some, first) for pieces of the lines, which start at multiples of `unit`. A kernel
  // reads their padding too, so those at the end of the array are staged, as strided ones are.
  void for_each_piece(const Rows& lines, int64_t unit, const auto& f) const {
    // A second group of the few rows finds a piece in L2.
    constexpr int64_t kPieceBytes = int64_t{64} << 10;
    const Type sums = sums_of(type_);
    const int64_t bytes = round_up(lines.width, padding_of(sums)) * size_of(type_);
    const int64_t count = round_up(ceil_div(kPieceBytes, bytes), unit);
    int64_t in_place = lines.type == type_ && lines.has_dense_rows() ? lines.count : 0;
    while (in_place > 0 && end_ - lines.row(in_place - 1) < bytes)
      in_place = (in_place - 1) / unit * unit;
    for (int64_t first = 0; first < in_place; first += count)
      f(lines.slice(0, in_place).slice(first, count), first);
    if (in_place == lines.count) return;
    memory::Room room;
    const int64_t staged = round_up(ceil_div(count, 4), unit);
    const Rows buffer = take_padded(room, type_, sums, staged, lines.width);
    for (int64_t first = in_place; first < lines.count; first += staged)
      f(to_padded(buffer, sums, lines.slice(first, staged)), first);
  }

 private:
  Type type_;
  const char* end_;
};

// In bytes: to the same place in a later group of `unit` lines, which is a page or more on.
int64_t ahead_in(const Rows& lines, int64_t unit) {
  constexpr int64_t kPage = 4096;
  return round_up(ceil_div(kPage, lines.width * size_of(lines.type)), unit) * lines.row_stride;
}

// The lines are columns, as in a linear layer.
void multiply_by_dots(const Batch& batch) {
  constexpr int64_t kLeftBytes = 8192;  // Of one row, so that several stay in L1.
  constexpr int64_t kColumns = 1024;
  constexpr int64_t kAtOnce = 4;  // The most lines that the kernel reads side by side.
  const Type sums = sums_of(batch.type());
  const LineReader reader(batch, batch.right.first.transposed());
  for_each_tile(batch, {sums, kFewRows, kColumns}, [&](const Tile& tile) {
    for_each_stretch(
        tile, kLeftBytes / size_of(sums), [&](const Rows& left, const Rows& right, int64_t start) {
          reader.for_each_piece(right.transposed(), kAtOnce, [&](const Rows& lines, int64_t first) {
            Block block = tile.block(left, lines, start, first, lines.count);
            block.ahead = ahead_in(lines, kAtOnce);
            add_dots(block, batch.term);
          });
        });
  });
}

// The lines are rows, and a run of them is read side by side. A long run saves trips to the totals,
// but memory serves a few streams best.
void multiply_by_rows(const Batch& batch) {
  constexpr int64_t kTotalsBytes = int64_t{128} << 10;
  constexpr int64_t kDepth = 512;
  constexpr int64_t kNarrow = 64;  // A run of such rows is one stream.
  const Type sums = sums_of(batch.type());
  const Shape shape = batch.shape();
  const int64_t run = shape.columns <= kNarrow ? 32 : std::min<int64_t>(4 * shape.rows, 16);
  const int64_t columns = kTotalsBytes / size_of(sums) / std::max<int64_t>(shape.rows, 4);
  const LineReader reader(batch, batch.right.first);
  for_each_tile(batch, {sums, kFewRows, columns}, [&](const Tile& tile) {
    for_each_stretch(tile, kDepth, [&](const Rows& left, const Rows& right, int64_t start) {
      reader.for_each_piece(right, run, [&](const Rows& lines, int64_t first) {
        Block block =
            tile.block(left.columns(first, lines.count), lines, start + first, 0, lines.width);
        block.ahead = ahead_in(lines, run);
        add_rows(block, run);
      });
    });
  });
}

}  // namespace

void multiply_few_rows(const Batch& batch) {
  const Rows& right = batch.right.first;
  const bool fills_lanes = 2 * right.width >= padding_of(sums_of(batch.type()));
  const bool lies_in_rows =
      0 < right.column_stride && (right.column_stride < right.row_stride || right.row_stride == 0);
  if (fills_lanes && lies_in_rows && batch.term == Term::kProduct) return multiply_by_rows(batch);
  multiply_by_dots(batch);
}

}  // namespace mylib::product
