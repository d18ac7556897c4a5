// The gradient of all distances by one side. Each element sums its terms in the order of the other
// side's rows, so no tiling changes a bit.
#include "mylib/memory/room.h"
#include "mylib/pairwise/kernels/kernels.h"
#include "mylib/pairwise/rows.h"
#include "mylib/parallel/parallel.h"

namespace mylib::pairwise {

void distance_gradient(const Problem& problem, double p, const Array& gradients, const Array& found,
                       const Array& result) {
  // A tile's rows, its panels and their sums each take up to 128 KiB.
  constexpr int64_t kMostRows = 128;
  constexpr int64_t kMostLanes = 128;
  constexpr int64_t kMostColumns = 126;  // A multiple of the three that the kernel takes at once.
  const int64_t left = problem.left_rows;
  const int64_t right = problem.right_rows;
  const DistanceKernels& kernels = distance_kernels();
  const int64_t panel = kernels.lanes;
  const int64_t spans = detail::ceil_div(problem.width, kMostColumns);
  const int64_t columns = detail::ceil_div(problem.width, spans);
  int64_t matrices = 1;
  for (const int64_t size : problem.batch) matrices *= size;
  const detail::Work work(matrices, spans, round_up(left, panel), columns + 8, right);
  // A few rows against very many are cut finer, so that each worker has some.
  const int64_t share = detail::ceil_div(left * matrices * spans, detail::workers_for(work));
  const int64_t lanes = round_up(std::min({left, share, kMostLanes}), panel);
  const int64_t rows = std::min(right, kMostRows);

  const auto write_block = [&](int64_t matrix, int64_t first_column, int64_t first_lane) {
    const auto at = [&](const Array& of) { return matrix_at(of, problem.batch, matrix); };
    const Rows own = at(problem.left).slice(first_lane, lanes).columns(first_column, columns);
    const Rows others = at(problem.right).columns(first_column, columns);
    const int64_t width = own.width;
    memory::Room room;
    auto* panels = room.take<double>(lanes * width);
    auto* sums = room.take<double>(lanes * width);
    auto* staged = room.take<double>(rows * width);
    auto* weights = room.take<double>(rows * lanes);
    auto* distances = room.take<double>(rows * lanes);
    to_panels(panels, panel, own);
    std::fill_n(sums, lanes * width, 0);
    for (int64_t first = 0; first < right; first += rows) {
      const Rows some = others.slice(first, rows);
      const auto stage_pairs = [&](double* to, const Array& from) {
        to_panels(to, panel, at(from).slice(first_lane, lanes).columns(first, rows));
      };
      to_buffer(Rows::of(staged, some.count, width, width), some);
      stage_pairs(weights, gradients);
      if (p != 1) stage_pairs(distances, found);
      for (int64_t lane = 0; lane < own.count; lane += panel) {
        kernels.add_slopes({p, width, staged, some.count, panels + (lane * width),
                            weights + (lane * some.count), distances + (lane * some.count),
                            sums + (lane * width)});
      }
    }
    const Rows to =
        Rows::in(result.data, result.type, matrices * left, problem.width, problem.width)
            .slice((matrix * left) + first_lane, own.count)
            .columns(first_column, columns);
    for (int64_t lane = 0; lane < own.count; lane += panel) {
      const Rows part = to.slice(lane, panel).transposed();
      from_buffer(part, Rows::of(sums + (lane * width), width, part.width, panel));
    }
  };

  parallel_for(Range{0, matrices}, Range{0, problem.width, columns}, Range{0, left, lanes}, work,
               [&](int /*worker*/, Range of_batch, Range of_columns, Range of_lanes) {
                 for (int64_t matrix = of_batch.start; matrix < of_batch.stop; ++matrix) {
                   for (int64_t c = 0; c < of_columns.size(); ++c) {
                     for (int64_t i = 0; i < of_lanes.size(); ++i)
                       write_block(matrix, of_columns[c], of_lanes[i]);
                   }
                 }
               });
}

}  // namespace mylib::pairwise
