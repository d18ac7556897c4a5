#include "mylib/pairwise/rows.h"

#include <algorithm>

namespace mylib::pairwise {
namespace {

using copy::kMostStaged;

// Calls move(buffer, view, extent) for pieces that staging can take.
template <class Move>
void in_pieces(Rows buffer, Rows other, const Move& move) {
  if (buffer.is_dense() && other.is_dense()) {
    const int64_t size = other.count * other.width;
    return move({buffer.data, buffer.type, size},
                {other.data, other.type, {size_of(other.type), 0, 0}}, {size, 1, 1});
  }
  const int64_t pitch = buffer.row_stride / size_of(buffer.type);
  const int64_t rows = std::max<int64_t>(kMostStaged / pitch, 1);
  for (int64_t row = 0; row < other.count; row += rows) {
    for (int64_t column = 0; column < other.width; column += kMostStaged) {
      const Rows piece = other.slice(row, rows).columns(column, kMostStaged);
      move({buffer.row(row) + (column * size_of(buffer.type)), buffer.type,
            piece.count == 1 ? piece.width : pitch},
           {piece.data, piece.type, {piece.column_stride, piece.row_stride, 0}},
           {piece.width, piece.count, 1});
    }
  }
}

}  // namespace

Rows Rows::slice(int64_t first, int64_t most) const {
  return {row(first), type, std::min(most, count - first), width, row_stride, column_stride};
}

Rows Rows::columns(int64_t first, int64_t most) const {
  return transposed().slice(first, most).transposed();
}

Rows matrix_at(const Array& matrices, std::span<const int64_t> batch, int64_t index) {
  const size_t rank = batch.size() + 2;
  char* data = matrices.data;
  for (size_t d = batch.size(); index > 0; index /= batch[d]) {
    --d;
    data += index % batch[d] * matrices.step(d, rank);
  }
  return {data,
          matrices.type,
          matrices.sizes.end()[-2],
          matrices.sizes.back(),
          matrices.step(rank - 2, rank),
          matrices.step(rank - 1, rank)};
}

Batch::Batch(const Problem& problem) : problem_(problem) {
  const size_t rank = problem.batch.size() + 2;
  left_stride_ = problem.left.step(rank - 2, rank);
  for (size_t d = problem.batch.size(); d-- > 0;) {
    const int64_t size = problem.batch[d];
    const int64_t rows = joined_ * problem.left_rows;
    const int64_t stride = problem.left.step(d, rank);
    if (size == 1) continue;
    if (count_ == 1 && problem.right.step(d, rank) == 0 &&
        (rows == 1 || stride == rows * left_stride_)) {
      left_stride_ = stride / rows;
      joined_ *= size;
    } else {
      count_ *= size;
    }
  }
}

Rows Batch::left(int64_t index) const {
  Rows rows = matrix_at(problem_.left, problem_.batch, index * joined_);
  rows.count *= joined_;
  rows.row_stride = left_stride_;
  return rows;
}

Rows Batch::right(int64_t index) const {
  return matrix_at(problem_.right, problem_.batch, index * joined_);
}

void to_buffer(const Rows& buffer, const Rows& from) { in_pieces(buffer, from, copy::to_buffer); }

void from_buffer(const Rows& to, const Rows& buffer) {
  in_pieces(buffer, to,
            [](const copy::Buffer& piece, const copy::View& view, const copy::Extent& extent) {
              copy::from_buffer(view, piece, extent);
            });
}

Rows take_rows(memory::Room& room, Type type, int64_t count, int64_t width) {
  return Rows::in(room.take(count * width * size_of(type)), type, count, width, width);
}

Rows with_dense_rows(memory::Room& room, Type type, const Rows& rows) {
  if (rows.type == type && rows.has_dense_rows()) return rows;
  const Rows staged = take_rows(room, type, rows.count, rows.width);
  to_buffer(staged, rows);
  return staged;
}

void to_panels(char* panels, Type type, int64_t lanes, const Rows& from) {
  const int64_t panel_bytes = lanes * from.width * size_of(type);
  const int64_t at_once = kMostStaged / (lanes * from.width);
  const int64_t whole = at_once == 0 ? 0 : from.count / lanes;
  for (int64_t i = 0; i < whole; i += at_once) {
    copy::to_buffer({panels + (i * panel_bytes), type, lanes},
                    {from.row(i * lanes),
                     from.type,
                     {from.row_stride, from.column_stride, lanes * from.row_stride}},
                    {lanes, from.width, std::min(at_once, whole - i)});
  }
  for (int64_t i = whole; i * lanes < from.count; ++i) {
    const Rows some = from.slice(i * lanes, lanes);
    const Rows panel = Rows::in(panels + (i * panel_bytes), type, from.width, some.count, lanes);
    to_buffer(panel, some.transposed());
    const auto fill_up = [&]<class T>(T* lane) {
      for (int64_t d = 0; d < from.width; ++d, lane += lanes)
        std::fill(lane + some.count, lane + lanes, lane[some.count - 1]);
    };
    if (type == Type::kF32) fill_up(reinterpret_cast<float*>(panel.data));
    if (type == Type::kF64) fill_up(reinterpret_cast<double*>(panel.data));
  }
}

int64_t rows_that_fit(int64_t budget, int64_t bytes, int64_t unit, int64_t count) {
  return std::clamp(budget / bytes / unit * unit, unit, round_up(count, unit));
}

}  // namespace mylib::pairwise
