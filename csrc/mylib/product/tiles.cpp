#include "mylib/product/tiles.h"

#include <cmath>

#include "mylib/base/cache.h"
#include "mylib/parallel/parallel.h"

namespace mylib::product {
namespace {

// Calls f(total, row, column) with a reference to each.
void for_each_total(const Rows& totals, const auto& f) {
  const auto visit = [&]<class Sum>(Sum /*type*/) {
    for (int64_t i = 0; i < totals.count; ++i) {
      for (int64_t j = 0; j < totals.width; ++j) f(reinterpret_cast<Sum*>(totals.row(i))[j], i, j);
    }
  };
  totals.type == Type::kF32 ? visit(0.0F) : visit(0.0);
}

// A few results cannot keep the threads busy, so their depth is cut into parts, whose totals are
// added in order. Only the shape decides, so that the bits do not depend on the threads.
int64_t count_parts(const Batch& batch) {
  constexpr int64_t kFewResults = 4096;
  constexpr int64_t kFewColumns = 512;
  constexpr int64_t kLeastDepth = 1024;
  constexpr int64_t kMostParts = 64;
  constexpr int64_t kMostTotals = 8 * kFewResults;
  const Shape shape = batch.shape();
  const int64_t totals = batch.count * shape.rows * round_up(shape.columns, kFewRows);
  if (totals > kFewResults || batch.count * shape.columns > kFewColumns) return 1;
  const int64_t parts =
      std::min({shape.depth / kLeastDepth, shape.depth * shape.columns / kGrainSize, kMostParts,
                kMostTotals / totals});
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(parts, 1)));
}

// Some pieces that are about even, and start at multiples of `unit`.
struct Cuts {
  int64_t size;
  int64_t unit;
  int64_t count;

  int64_t units() const { return ceil_div(size, unit); }
  int64_t longest() const { return std::min(ceil_div(units(), count) * unit, size); }
  Range operator[](int64_t index) const {
    const Range some = Range{0, units()}.part(index, count);
    return {some.start * unit, std::min(some.stop * unit, size)};
  }
};

Rows cut_out(const Rows& matrix, Range rows, Range columns) {
  return matrix.slice(rows.start, rows.size()).columns(columns.start, columns.size());
}

// Returns whether there is a bias to start from.
bool start_totals(const Batch& batch, const Rows& totals, const Rows& bias) {
  if (!batch.bias.present()) return false;
  to_padded(totals, totals.type, bias);
  if (batch.beta != 1) {
    for_each_total(totals, [&]<class Sum>(Sum& total, int64_t, int64_t) {
      total = static_cast<Sum>(batch.beta * total);
    });
  }
  return true;
}

void finish_totals(const Batch& batch, const Rows& totals, const Rows& result) {
  if (batch.term == Term::kSquaredDifference)
    for_each_total(totals, [](auto& total, int64_t, int64_t) { total = std::sqrt(total); });
  from_buffer(result, totals);
}

}  // namespace

Block Tile::block(const Rows& staged_left, const Rows& lines, int64_t start, int64_t column,
                  int64_t columns) const {
  return {lines.type,
          totals.type,
          totals.count,
          staged_left.width,
          columns,
          staged_left.data,
          staged_left.row_stride,
          lines.data,
          lines.row_stride,
          totals.data + (column * totals.column_stride),
          totals.row_stride,
          alpha,
          adds || start > 0};
}

Rows take_padded(memory::Room& room, Type type, Type sums, int64_t count, int64_t width) {
  const int64_t lines =
      ceil_div(round_up(width, padding_of(sums)) * size_of(type), detail::kCacheLine);
  const int64_t bytes = (lines | 1) * detail::kCacheLine;
  return Rows::in(room.take(count * bytes), type, count, width, bytes / size_of(type));
}

Rows to_padded(const Rows& buffer, Type sums, const Rows& from) {
  const Rows corner = buffer.slice(0, from.count).columns(0, from.width);
  to_buffer(corner, from);
  const int64_t size = size_of(buffer.type);
  const int64_t spare = round_up(from.width, padding_of(sums)) - from.width;
  for (int64_t i = 0; spare > 0 && i < from.count; ++i)
    std::fill_n(corner.row(i) + (from.width * size), spare * size, 0);
  return corner;
}

void for_each_tile(const Batch& batch, int64_t most_rows, int64_t most_columns, double cost,
                   detail::FunctionRef<int64_t(const Tile&)> add) {
  constexpr int64_t kUnit = 64;  // Of columns: the most that a kernel takes in one step.
  const Shape shape = batch.shape();
  const Type sums = sums_of(batch.type());
  const detail::Work work(batch.count, shape.depth, shape.columns,
                          1 + (cost * static_cast<double>(shape.rows)));
  const Cuts parts{shape.depth, kUnit, count_parts(batch)};
  Cuts rows{shape.rows, 1, ceil_div(shape.rows, most_rows)};
  Cuts columns{shape.columns, kUnit, ceil_div(shape.columns, most_columns / kUnit * kUnit)};
  const auto tiles = [&] { return batch.count * parts.count * rows.count * columns.count; };

  // A few tiles are cut smaller, until all threads have as many.
  constexpr int64_t kFewTilesEach = 4;
  const int64_t workers = detail::workers_for(work);
  while (tiles() % workers != 0 && tiles() < kFewTilesEach * workers) {
    if (rows.longest() > std::max(columns.longest(), kUnit)) {
      ++rows.count;
    } else if (columns.count < columns.units()) {
      ++columns.count;
    } else {
      break;
    }
  }

  memory::Room shared;
  const Rows partial =
      take_padded(shared, sums, sums, parts.count > 1 ? batch.count * parts.count * shape.rows : 0,
                  shape.columns);
  const auto totals_of = [&](int64_t matrix, int64_t part) {
    return partial.slice(((matrix * parts.count) + part) * shape.rows, shape.rows);
  };
  parallel_for(0, tiles(), work, [&](int64_t first, int64_t last) {
    memory::Room room;
    const Rows own = take_padded(room, sums, sums, rows.longest(), columns.longest());
    for (int64_t i = first; i < last; ++i) {
      const Range x = columns[i % columns.count];
      const Range y = rows[i / columns.count % rows.count];
      const int64_t part = i / columns.count / rows.count % parts.count;
      const int64_t matrix = i / columns.count / rows.count / parts.count;
      const Rows totals = parts.count > 1 ? cut_out(totals_of(matrix, part), y, x)
                                          : own.slice(0, y.size()).columns(0, x.size());
      const bool adds = part == 0 && start_totals(batch, totals, cut_out(batch.bias[matrix], y, x));
      const Rows result = cut_out(batch.result[matrix], y, x);
      const int64_t done = add({result, totals, cut_out(batch.left[matrix], y, parts[part]),
                                cut_out(batch.right[matrix], parts[part], x), batch.alpha, adds});
      if (parts.count == 1 && done < x.size())
        finish_totals(batch, totals.columns(done, x.size()), result.columns(done, x.size()));
    }
  });
  for (int64_t matrix = 0; parts.count > 1 && matrix < batch.count; ++matrix) {
    for (int64_t part = 1; part < parts.count; ++part) {
      const Rows more = totals_of(matrix, part);
      for_each_total(totals_of(matrix, 0), [&]<class Sum>(Sum& total, int64_t i, int64_t j) {
        total += reinterpret_cast<const Sum*>(more.row(i))[j];
      });
    }
    finish_totals(batch, totals_of(matrix, 0), batch.result[matrix]);
  }
}

}  // namespace mylib::product
