#include "mylib/pairwise/rows.h"

#include <algorithm>

namespace mylib::pairwise {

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

Rows with_dense_rows(memory::Room& room, Type type, const Rows& rows) {
  if (rows.type == type && rows.has_dense_rows()) return rows;
  const Rows staged = take_rows(room, type, rows.count, rows.width);
  to_buffer(staged, rows);
  return staged;
}

void to_panels(char* panels, Type type, int64_t lanes, const Rows& from) {
  const int64_t panel_bytes = lanes * from.width * size_of(type);
  const int64_t at_once = copy::kMostStaged / (lanes * from.width);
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
