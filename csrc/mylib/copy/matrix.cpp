#include "mylib/copy/matrix.h"

#include <algorithm>

namespace mylib::copy {
namespace {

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

void to_buffer(const Rows& buffer, const Rows& from) {
  in_pieces(buffer, from, [](const Buffer& piece, const View& view, const Extent& extent) {
    to_buffer(piece, view, extent);
  });
}

void from_buffer(const Rows& to, const Rows& buffer) {
  in_pieces(buffer, to, [](const Buffer& piece, const View& view, const Extent& extent) {
    from_buffer(view, piece, extent);
  });
}

Rows take_rows(memory::Room& room, Type type, int64_t count, int64_t width) {
  return Rows::in(room.take(count * width * size_of(type)), type, count, width, width);
}

}  // namespace mylib::copy
