// All distances, tile by tile. The sizes alone pick the formula, so no tiling changes a bit.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>

#include "mylib/base/dim_set.h"
#include "mylib/memory/room.h"
#include "mylib/pairwise/exact.h"
#include "mylib/pairwise/kernels/kernels.h"
#include "mylib/parallel/parallel.h"
#include "mylib/product/product.h"

namespace mylib::pairwise {
namespace {

using detail::ceil_div;

// Up to here differences cost no more than products, with their norms and their test.
constexpr int64_t kFewColumns = 8;
// Wider rows would have more leaves than the error bound allows, and panels beyond the cache. They
// go to the reduce family. Sums of float64 have fewer bits to spare.
constexpr int64_t kWidestTiled = 64 * kTermsInLeaf;
constexpr int64_t kWidestTiledOfFloat64 = 32 * kTermsInLeaf;
// So do a few rows against many, which do not repay panels. That changes the last bits of a sum,
// which only a float64 result would keep.
constexpr int64_t kFewRows = 3;
constexpr int64_t kManyRows = 64;
// And so do many matrices with no more pairs than this.
constexpr int64_t kFewPairs = 32;
constexpr int64_t kManyMatrices = 64;
// The 2-norm of a few long rows against many has a kernel that reads each of those once for
// several.
constexpr int64_t kFewRowsAlong = 6;
constexpr int64_t kLeastWidthAlong = 32;
// Beyond this, a tile has too few of the many rows to repay staging the few.
constexpr int64_t kWidestAlong = 8192;

// A tile is a block of one side's rows against a block of the other's, which lies in panels.
struct DistancePlan {
  const DistanceKernels& kernels = distance_kernels();
  Formula formula = Formula::kAny;
  bool tiled;             // In panels.
  bool along;             // Or else by product::distances, and not by the reduce family.
  bool swapped = false;   // Whether `left` lies in panels, so that a tile is transposed.
  bool buffered = false;  // Whether a kernel cannot write to the result itself.
  int64_t panel = 1;      // Lanes in one.
  int64_t rows = 0;       // Of a block.
  int64_t lanes = 0;

  DistancePlan(const Problem& problem, int64_t left, double p, Type result, Pairs pairs) {
    constexpr int64_t kPanelBytes = int64_t{256} << 10;  // They stay in L2.
    constexpr int64_t kRowBytes = int64_t{32} << 10;
    constexpr int64_t kBufferBytes = int64_t{64} << 10;
    constexpr int64_t kMostBufferedLanes = 256;
    const int64_t right = problem.right_rows;
    const int64_t row_bytes = problem.width * size_of(Type::kF64);
    const bool narrow = fits_float(problem);
    const int64_t few = std::min(left, right);
    const bool lopsided = narrow && result != Type::kF64 && std::max(left, right) >= kManyRows;
    along = lopsided && p == 2 && kLeastWidthAlong <= problem.width &&
            problem.width <= kWidestAlong && 1 < few &&
            few <= std::min(1 + (problem.width / 16), kFewRowsAlong);
    const bool few_rows =
        along || (lopsided && few <= std::min(1 + (problem.width / 32), kFewRows));
    tiled = !few_rows && problem.width <= (narrow ? kWidestTiled : kWidestTiledOfFloat64);
    if (!tiled) {
      constexpr int64_t kMostRows = 8;
      constexpr int64_t kMostResults = 1024;
      buffered = true;
      swapped = right < left;
      rows = rows_that_fit(kPanelBytes, row_bytes, 1, std::min(few, kMostRows));
      lanes = rows_that_fit(kPanelBytes, row_bytes, 1,
                            std::min(std::max(left, right), kMostResults / rows));
      return;
    }
    if (p == 2 && narrow)
      formula = problem.width <= kFewColumns ? Formula::kSquares : Formula::kExpandedSquare;
    panel = kernels.lanes;
    swapped = pairs == Pairs::kAll &&
              cost(right, left, problem.width, true) < cost(left, right, problem.width, false);
    buffered = swapped || is_half(result) || pairs != Pairs::kAll;
    const int64_t all_lanes = swapped ? left : right;
    // Each block of lanes stages all rows again, so very wide ones may leave L2 instead.
    const int64_t enough = std::min(2 * kPanelBytes, kLeastLanes * row_bytes);
    lanes = rows_that_fit(std::max(kPanelBytes, enough), row_bytes, panel,
                          buffered ? std::min(all_lanes, kMostBufferedLanes) : all_lanes);
    lanes = round_up(ceil_div(all_lanes, ceil_div(all_lanes, lanes)), panel);
    rows = rows_that_fit(kBufferBytes, std::max(lanes * 8, row_bytes * kBufferBytes / kRowBytes),
                         kRowGroup, swapped ? right : left);
  }

 private:
  static constexpr int64_t kLeastLanes = 128;

  // Roughly, in cycles. Padding is computed like the rest, and a transposition is not free.
  double cost(int64_t in_rows, int64_t in_lanes, int64_t width, bool transposed) const {
    const auto real = [](int64_t n) { return static_cast<double>(n); };
    const double padded = real(round_up(in_rows, kernels.rows)) * real(round_up(in_lanes, panel));
    const double by_hand = transposed ? real(in_lanes) : 2 * real(in_lanes % panel);
    return (padded * (real(width) + 16) / real(panel)) + (real(in_rows) * by_hand) +
           (real(in_lanes) * real(width));
  }
};

// Or infinity. Needs dense rows.
double least_above_zero(const Rows& distances) {
  std::array<double, 512> part;
  double least = HUGE_VAL;
  for (int64_t row = 0; row < distances.count; ++row) {
    for (int64_t first = 0; first < distances.width; first += std::ssize(part)) {
      const Rows some = distances.slice(row, 1).columns(first, std::ssize(part));
      to_buffer(Rows::of(part.data(), 1, some.width, some.width), some);
      for (const double each : std::span(part).first(some.width)) {
        if (each < least && each > 0) [[unlikely]]
          least = each;
      }
    }
  }
  return least;
}

// One task's buffers, and the block of lanes that is in them.
class DistanceTiles {
 public:
  DistanceTiles(const DistancePlan& plan, int64_t width, double p, Type result)
      : plan_(plan), scoring_{Metric::kDistance, is_half(result) ? Type::kF32 : result, p} {
    const Type type = scoring_.rounded_to;  // A half type is rounded by way of float32.
    buffer_ = Rows::in(room_.take(plan.buffered ? plan.rows * plan.lanes * size_of(type) : 0), type,
                       plan.rows, plan.lanes, plan.lanes);
    if (!plan.tiled) return;
    staged_ = room_.take<double>((plan.rows * width) + kChains);
    panels_ = room_.take<double>(plan.lanes * width);
    row_squares_ = room_.take<double>(plan.rows);
    lane_squares_ = room_.take<double>(plan.lanes);
  }

  double least() const { return least_; }

  // The buffer, for a plan that has one.
  Rows buffer(int64_t rows, int64_t lanes) const {
    return buffer_.slice(0, rows).columns(0, lanes);
  }

  void set_lanes(const Rows& lanes) {
    lanes_ = lanes;
    if (!plan_.tiled) return;
    to_panels(panels_, plan_.panel, lanes);
    if (plan_.formula == Formula::kExpandedSquare)
      plan_.kernels.squares_of_lanes(panels_, lanes.count, lanes.width, lane_squares_);
  }

  // Leaves out the first `skipped` lanes, which must be whole panels.
  void write(const Rows& rows, int64_t skipped, const Rows& to) {
    const Rows lanes = lanes_.slice(skipped, lanes_.count);
    if (!plan_.tiled) {
      if (plan_.along) {
        product::distances(rows, lanes, to);
      } else {
        score_all(scoring_, rows, lanes, to);
      }
      least_ = std::min(least_, least_above_zero(to));
      return;
    }
    if (rows.data != staged_from_.data || rows.count != staged_from_.count) stage(rows);
    const double least =
        plan_.kernels.distances({plan_.formula, scoring_.p, rows.width, staged_, rows.count,
                                 panels_ + (skipped * rows.width), lanes.count, row_squares_,
                                 lane_squares_ + skipped, to.data, to.type, to.row_stride});
    least_ = std::min(least_, least);
  }

 private:
  void stage(const Rows& rows) {
    staged_from_ = rows;
    const Rows staged = Rows::of(staged_, rows.count, rows.width, rows.width);
    to_buffer(staged, rows);
    const int64_t filled = round_up(rows.count, plan_.kernels.rows);
    for (int64_t row = rows.count; row < filled; ++row)
      std::memcpy(staged.row(row), staged.row(rows.count - 1), staged.row_stride);
    if (plan_.formula == Formula::kExpandedSquare)
      plan_.kernels.squares_of_rows(staged_, filled, rows.width, row_squares_);
  }

  const DistancePlan& plan_;
  Scoring scoring_;
  memory::Room room_;
  Rows buffer_{};
  Rows staged_from_{};
  Rows lanes_{};
  double* staged_ = nullptr;
  double* panels_ = nullptr;
  double* row_squares_ = nullptr;
  double* lane_squares_ = nullptr;
  double least_ = HUGE_VAL;
};

// Copies what lies above the diagonal of a matrix of `size` rows, from a tile with its corner
// there.
void write_above_diagonal(const Array& result, int64_t size, const Rows& tile, int64_t first_row,
                          int64_t first_column) {
  for (int64_t row = first_row; row < first_row + tile.count; ++row) {
    const int64_t column = std::max(first_column, row + 1);
    if (column >= first_column + tile.width) return;
    const Rows part = tile.slice(row - first_row, 1).columns(column - first_column, tile.width);
    const int64_t place = (row * (size - 1)) - (row * (row + 1) / 2) + column - 1;
    from_buffer(
        Rows::in(result.data + (place * size_of(result.type)), result.type, 1, part.width, 0),
        part);
  }
}

}  // namespace

bool repeats_copies(const Problem& problem) {
  const DistancePlan plan(problem, problem.left_rows, 2, Type::kF64, Pairs::kAll);
  return !plan.tiled && plan.rows < std::min(problem.left_rows, problem.right_rows);
}

double distances(const Problem& problem, double p, const Array& result, Pairs pairs) {
  const Batch batch(problem);
  const int64_t left = batch.left(0).count;
  const int64_t right = problem.right_rows;
  if (batch.count() >= kManyMatrices && left * right <= kFewPairs &&
      problem.batch.size() + 3 <= kMaxDims) {
    reduce_to_distances(problem, p, result);
    return least_above_zero(Rows::in(result.data, result.type, 1, batch.count() * left * right, 0));
  }
  const DistancePlan plan(problem, left, p, result.type, pairs);
  const int64_t row_blocks = ceil_div(plan.swapped ? right : left, plan.rows);
  const int64_t lane_blocks = ceil_div(plan.swapped ? left : right, plan.lanes);

  double least = HUGE_VAL;
  std::mutex mutex;
  const auto write_tiles = [&](Range share) {
    DistanceTiles tiles(plan, problem.width, p, result.type);
    for (int64_t i = share.start; i < share.stop;) {
      const int64_t matrix = i / row_blocks / lane_blocks;
      const int64_t first_lane = i / row_blocks % lane_blocks * plan.lanes;
      const Rows all_rows = plan.swapped ? batch.right(matrix) : batch.left(matrix);
      const Rows lanes =
          (plan.swapped ? batch.left(matrix) : batch.right(matrix)).slice(first_lane, plan.lanes);
      const Rows whole = Rows::in(result.data + (matrix * left * right * size_of(result.type)),
                                  result.type, left, right, right);
      tiles.set_lanes(lanes);
      for (int64_t block = i % row_blocks; block < row_blocks && i < share.stop; ++block, ++i) {
        const int64_t first_row = block * plan.rows;
        const Rows rows = all_rows.slice(first_row, plan.rows);
        if (pairs == Pairs::kAboveDiagonal) {
          const int64_t below = std::max<int64_t>(first_row + 1 - first_lane, 0);
          if (below >= lanes.count) continue;
          const int64_t skipped = below / plan.panel * plan.panel;
          const Rows buffer = tiles.buffer(rows.count, lanes.count - skipped);
          tiles.write(rows, skipped, buffer);
          write_above_diagonal(result, left, buffer, first_row, first_lane + skipped);
          continue;
        }
        const Rows to = (plan.swapped ? whole.transposed() : whole)
                            .slice(first_row, rows.count)
                            .columns(first_lane, lanes.count);
        const Rows buffer = tiles.buffer(rows.count, lanes.count);
        tiles.write(rows, 0, plan.buffered ? buffer : to);
        if (plan.buffered) from_buffer(to, buffer);
      }
    }
    const std::scoped_lock lock(mutex);
    least = std::min(least, tiles.least());
  };

  // A pair costs about as much as a reduction takes for this many elements.
  const int64_t cost = plan.rows * plan.lanes * ((problem.width / 4) + 4);
  const int64_t count = batch.count() * lane_blocks * row_blocks;
  const int64_t grains = detail::count_grains(count, detail::Work(count, cost));
  const int workers = grains > 1 ? worker_count() : 1;
  // Shares of a triangle are uneven, so there are more of those.
  constexpr int64_t kTasksPerWorker = 8;
  const int64_t tasks = pairs == Pairs::kAll || workers == 1
                            ? detail::count_tasks(grains, workers)
                            : std::min(grains, workers * kTasksPerWorker);
  detail::run_tasks(tasks, workers, [&](int64_t task, int /*worker*/) {
    write_tiles(Range{0, count}.part(task, tasks));
  });
  return least;
}

}  // namespace mylib::pairwise
