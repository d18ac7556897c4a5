#include "mylib/product/tiles.h"

#include <bit>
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

// Of a tile, in the result.
struct Place {
  int64_t matrix;
  Range rows;
  Range columns;

  Rows in(const Matrices& all) const {
    return all.present() ? cut_out(all[matrix], rows, columns) : Rows{};
  }
  Rows corner_of(const Rows& buffer) const {
    return buffer.slice(0, rows.size()).columns(0, columns.size());
  }
};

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

void for_each_tile(const Batch& batch, const Tiling& tiling,
                   detail::FunctionRef<void(const Tile&)> add) {
  constexpr int64_t kUnit = 64;  // The most columns that a kernel takes in one step.
  const Shape shape = batch.shape();
  const Type sums = tiling.sums;
  // About four terms take as long as the read of an element.
  const detail::Work work(batch.count, shape.depth, shape.columns, 1 + (shape.rows / 4));
  const Cuts parts{shape.depth, kUnit, count_parts(batch)};
  Cuts rows{shape.rows, 1, ceil_div(shape.rows, tiling.most_rows)};
  Cuts columns{shape.columns, kUnit, ceil_div(shape.columns, tiling.most_columns / kUnit * kUnit)};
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

  // The parts of one tile follow each other. If there are several, each keeps its totals.
  const auto take_totals = [&](memory::Room& room, int64_t count) {
    return take_padded(room, sums, sums, count * rows.longest(), columns.longest());
  };
  const auto place_of = [&](int64_t index) {
    const int64_t tile = index / parts.count;
    return Place{tile / columns.count / rows.count, rows[tile / columns.count % rows.count],
                 columns[tile % columns.count]};
  };
  memory::Room shared;
  const Rows kept = take_totals(shared, parts.count > 1 ? tiles() : 0);
  const auto kept_by = [&](int64_t index) {
    return kept.slice(index * rows.longest(), rows.longest());
  };
  parallel_for(0, tiles(), work, [&](int64_t first, int64_t last) {
    memory::Room room;
    const Rows own = take_totals(room, 1);
    for (int64_t index = first; index < last; ++index) {
      const Place place = place_of(index);
      const Range depth = parts[index % parts.count];
      const Rows totals = place.corner_of(parts.count > 1 ? kept_by(index) : own);
      const Rows result = place.in(batch.result);
      const bool adds = depth.start == 0 && start_totals(batch, totals, place.in(batch.bias));
      add({result, totals, cut_out(batch.left[place.matrix], place.rows, depth),
           cut_out(batch.right[place.matrix], depth, place.columns), batch.alpha, adds});
      if (parts.count == 1 && !tiling.rounds_itself) finish_totals(batch, totals, result);
    }
  });
  for (int64_t index = 0; parts.count > 1 && index < tiles(); index += parts.count) {
    const Place place = place_of(index);
    const Rows totals = place.corner_of(kept_by(index));
    for (int64_t part = 1; part < parts.count; ++part) {
      const Rows more = kept_by(index + part);
      for_each_total(totals, [&]<class Sum>(Sum& total, int64_t i, int64_t j) {
        total += reinterpret_cast<const Sum*>(more.row(i))[j];
      });
    }
    finish_totals(batch, totals, place.in(batch.result));
  }
}

}  // namespace mylib::product
