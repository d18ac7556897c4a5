// Cuts the results into groups, shares them out, and gives each to the recipe.
#include "mylib/reduce/problem.h"

#include <algorithm>
#include <bit>

#include "mylib/parallel/parallel.h"
#include "mylib/reduce/results.h"

namespace mylib::drivers {
namespace {

using detail::ceil_div;

constexpr int64_t kCachedBytes = int64_t{128} << 10;

// How many results to take at a time.
int64_t group_size(const ReduceCall& call, const ReducePlan& plan) {
  if (plan.fold > 1) return plan.kept[0].size;
  // The tree holds one array of states for each level, and they must fit the scratch memory.
  const int64_t levels = std::bit_width<uint64_t>(plan.leaves);
  const int64_t most = kernels::kMaxGroup / (1 + (levels / 10));
  if (!plan.along && !plan.innermost) return most;
  int64_t bytes = 0;
  for (const Array& input : call.inputs) bytes += input.present ? size_of(input.type) : 0;
  const int64_t cached = kCachedBytes / bytes / std::max<int64_t>(plan.count, 1);
  const int64_t leaf = std::min(plan.leaf_size0, plan.reduced[0].size) * plan.leaf_size1;
  const int64_t filling = plan.along ? kStagedElements / std::max<int64_t>(leaf, 1) : 256;
  return std::clamp<int64_t>(std::max(cached, filling), 1, most);
}

}  // namespace

void reduce(const ReduceCall& call, kernels::Recipe recipe) {
  for (size_t d = 0; d < call.sizes.size(); ++d) {
    if (call.sizes[d] == 0 && !contains(call.reduced, d)) return;  // There are no results.
  }
  const ReducePlan plan(call);
  const int64_t width = plan.kept[0].size;
  const int64_t results = loop::count(plan.kept);

  // Threads share out units of results if there are enough, and otherwise the leaves of each group.
  const int64_t unit = plan.along ? 1 : std::min<int64_t>(width, 64);
  const int64_t units = ceil_div(width, unit) * (results / width);
  const int64_t grain = std::max<int64_t>(kGrainSize / unit / (plan.count + 4), 1);
  const int64_t workers = results * plan.count > kGrainSize ? worker_count() : 1;
  const bool by_leaves =
      workers > 1 && plan.leaves >= 2 * workers && units < workers * (plan.along ? 8 : 16);
  const int64_t most = results == 1 ? 1 : group_size(call, plan);

  parallel_for(
      Range{0, results / width}, Range{0, width, unit}, by_leaves ? units : grain,
      [&](int /*worker*/, Range rows, Range columns) {
        Results group(call, plan, by_leaves);
        for (int64_t row = rows.start; row < rows.stop; ++row) {
          for (int64_t first = columns.start, size = 0; first < columns.stop; first += size) {
            // Leave no sliver too narrow for a vector.
            const int64_t left = columns.stop - first;
            size = std::min(most < left && left < most + kernels::kMinDense ? (left + 1) / 2 : left,
                            most);
            Offsets origin = loop::locate(plan.kept, 1, row);
            loop::advance(origin, plan.kept[0], first);
            group.run(recipe, origin, size);
          }
        }
      });
}

}  // namespace mylib::drivers
