// Cuts the results into groups, and shares them out among threads. None of this changes a bit.
#include <algorithm>

#include "mylib/parallel/parallel.h"
#include "mylib/reduce/passes.h"
#include "mylib/reduce/plan.h"

namespace mylib::reduce {
namespace {

// Threads take columns in units of this many, so that two of them seldom read one cache line.
constexpr int64_t kColumnsInUnit = 64;
// With fewer units than this for each worker, the shares would be uneven or their rows short. Then
// the workers share out the leaves of each group instead.
constexpr int64_t kRowsPerWorker = 8;
constexpr int64_t kColumnUnitsPerWorker = 16;
// Finishing and storing a result costs about as much as reading this many elements.
constexpr int64_t kCostOfResult = 4;

}  // namespace

void for_each_group(const Problem& problem, detail::FunctionRef<void(Passes&)> body,
                    Positions positions) {
  for (size_t d = 0; d < problem.sizes.size(); ++d) {
    if (problem.sizes[d] == 0 && !contains(problem.reduced, d)) return;  // There are no results.
  }
  const ReducePlan plan(problem, positions);
  const int64_t width = plan.kept[0].size;
  const int64_t results = loop::count(plan.kept);

  const int64_t unit = plan.along ? 1 : std::min(width, kColumnsInUnit);
  const int64_t units = detail::ceil_div(width, unit) * (results / width);
  const int64_t grain = std::max<int64_t>(kGrainSize / unit / (plan.count + kCostOfResult), 1);
  const int64_t workers = results * plan.count > kGrainSize ? worker_count() : 1;
  const bool by_leaves = workers > 1 && plan.leaves >= 2 * workers &&
                         units < workers * (plan.along ? kRowsPerWorker : kColumnUnitsPerWorker);

  parallel_for(Range{0, results / width}, Range{0, width, unit}, by_leaves ? units : grain,
               [&](int /*worker*/, Range rows, Range columns) {
                 const int64_t most = plan.group_size;
                 for (int64_t row = rows.start; row < rows.stop; ++row) {
                   for (int64_t first = columns.start, size = 0; first < columns.stop;
                        first += size) {
                     // The last two groups are evened out, where one would not fill a vector.
                     const int64_t left = columns.stop - first;
                     const bool uneven = most < left && left < most + kMinDense;
                     size = std::min(uneven ? (left + 1) / 2 : left, most);
                     Offsets origin = loop::locate(plan.kept, 1, row);
                     loop::advance(origin, plan.kept[0], first);
                     Passes passes(problem, plan, origin, size, by_leaves);
                     body(passes);
                   }
                 }
               });
}

}  // namespace mylib::reduce
