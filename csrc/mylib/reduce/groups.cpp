// Cuts the results into groups, and shares them out among threads. None of this changes a bit.
#include <algorithm>
#include <vector>

#include "mylib/parallel/parallel.h"
#include "mylib/reduce/pass.h"
#include "mylib/reduce/passes.h"

namespace mylib::reduce {
namespace {

// Threads take columns in units of this many, so that two of them seldom read one cache line.
constexpr int64_t kColumnsInUnit = 64;
// With fewer units than this for each worker, the shares of columns would have short rows, and
// those of rows may be uneven. Then the workers share out the leaves of each group instead.
constexpr int64_t kRowsPerWorker = 8;
constexpr int64_t kColumnUnitsPerWorker = 16;
// That takes a parallel region for each row, so shorter rows than this are better shared unevenly.
constexpr int64_t kWorthARegion = 8 * kGrainSize;
// Finishing and storing a result costs about as much as reading this many elements.
constexpr int64_t kCostOfResult = 4;

bool has_results(const Problem& problem) {
  for (size_t d = 0; d < problem.sizes.size(); ++d) {
    if (problem.sizes[d] == 0 && !contains(problem.reduced, d)) return false;
  }
  return true;
}

// Calls `body` for parts of `whole` with up to `width` results along kept[0], or `planes` whole
// planes. The last two parts of a plane are evened out, where one would not fill a vector.
template <class Body>
void cut(const ReducePlan& plan, const Group& whole, int64_t width, int64_t planes, Body body) {
  for (int64_t plane = 0; plane < whole.planes; plane += planes) {
    Group part = plan.part_of(whole, plane, 0);
    part.planes = std::min(planes, whole.planes - plane);
    for (int64_t left = whole.width; left > 0; left -= part.width) {
      const bool uneven = width < left && left < width + kMinDense;
      part.width = planes > 1 ? left : std::min(uneven ? (left + 1) / 2 : left, width);
      body(part);
      part = plan.part_of(part, 0, part.width);
    }
  }
}

// Calls body(results, by_leaves) for groups of any size that cover the results, on any thread. If
// `by_leaves`, threads are to share out the leaves.
void share_out(const Problem& problem, const ReducePlan& plan,
               detail::FunctionRef<void(const Group&, bool)> body) {
  const int64_t width = plan.kept[0].size;
  const int64_t height = plan.kept[1].size;
  const int64_t results = loop::count(plan.kept);
  const bool along = plan.walk == Walk::kAlong;
  // ATen's operators around such a call stay on one thread, so the others would have to be woken.
  const bool small = results * std::max<int64_t>(plan.count, 1) < kGrainSize;
  if (small && plan.kept.size() == 2) {
    body({{}, 0, width, height}, false);  // Spares a small call the divisions below.
    return repeat_results(problem, plan);
  }

  const int64_t unit = along ? 1 : std::min(width, kColumnsInUnit);
  const int64_t units = detail::ceil_div(width, unit) * (results / width);
  // Leaves are shared out for one group at a time, which has to repay the team by itself.
  const int64_t workers = detail::workers_for(detail::Work(
      std::min(width, plan.group_width), std::min(height, plan.group_planes), plan.count));
  const bool uneven = units < workers || (units % workers != 0 && plan.count >= kWorthARegion);
  const bool too_few =
      along ? units < workers * kRowsPerWorker && uneven : units < workers * kColumnUnitsPerWorker;
  // As in a batch of sequences reduced over time, where each worker can have one to itself.
  const bool own_planes =
      !along && height >= workers && loop::compare(plan.reduced[0], plan.kept[1]) < 0;
  const bool by_leaves = workers > 1 && plan.leaves >= 2 * workers && too_few && !own_planes;

  parallel_for(Range{0, results / width / height}, Range{0, height}, Range{0, width, unit},
               detail::Work(by_leaves || small ? 0 : results, plan.count + kCostOfResult),
               [&](int /*worker*/, Range outer, Range planes, Range columns) {
                 for (int64_t i = outer.start; i < outer.stop; ++i) {
                   const Group all{loop::locate(plan.kept, 2, i), i * height * width, width,
                                   height};
                   Group some = plan.part_of(all, planes.start, columns.start);
                   some.width = columns.stop - columns.start;
                   some.planes = planes.stop - planes.start;
                   body(some, by_leaves);
                 }
               });
  repeat_results(problem, plan);
}

void in_groups(const Problem& problem, const ReducePlan& plan, const Group& results, bool by_leaves,
               double parameter, detail::FunctionRef<void(Passes&)> body) {
  cut(plan, results, plan.group_width, plan.group_planes, [&](const Group& group) {
    Passes passes(problem, plan, group, parameter, by_leaves);
    body(passes);
  });
}

}  // namespace

void for_each_group(const Problem& problem, double parameter,
                    detail::FunctionRef<void(Passes&)> body) {
  if (!has_results(problem)) return;
  const ReducePlan plan(problem);
  share_out(problem, plan, [&](const Group& results, bool by_leaves) {
    in_groups(problem, plan, results, by_leaves, parameter, body);
  });
}

void write_projected(const Problem& problem, const Table& table, Projection projection,
                     double parameter, SettledBy settled_by) {
  // A kernel that finishes keeps no states, so it could take any number of results. But one sum in
  // doubt sends all of them the long way.
  constexpr int64_t kMostFinished = 16 * kMaxGroup;

  if (!has_results(problem)) return;
  const bool indexed = table[index_of(Type::kF32)].indexed;
  const ReducePlan plan(problem, indexed ? Positions::kCounted : Positions::kUnused);
  const Finisher finisher(problem, plan, table, projection, parameter);
  const auto write = [&](Passes& passes) {
    passes.settled_by = settled_by;
    const States results = passes.project(table, projection);
    for (int k = 0; k < kMaxOutputs && passes.has(k); ++k)
      passes.write(k, results[k], indexed && k == 0 ? Type::kI64 : results.type);
  };
  share_out(problem, plan, [&](const Group& results, bool by_leaves) {
    if (!finisher.serves()) return in_groups(problem, plan, results, by_leaves, parameter, write);
    const int64_t planes = std::max<int64_t>(kMostFinished / plan.kept[0].size, 1);
    // Where one group cannot, the next is likely to be the same.
    bool finishes = finisher.is_promising(results);
    cut(plan, results, kMostFinished, planes, [&](const Group& group) {
      finishes = finishes && finisher.run(group);
      if (!finishes) in_groups(problem, plan, group, by_leaves, parameter, write);
    });
  });
}

void write_mapped(const Problem& problem, const Table& table) {
  Array output = problem.per_result[0];
  // The results may lack the reduced dimensions, and an output may not.
  std::vector<int64_t> strides(output.strides.begin(), output.strides.end());
  for (size_t d = 0; strides.size() < problem.sizes.size(); ++d) {
    if (contains(problem.reduced, d)) strides.insert(strides.begin() + static_cast<int64_t>(d), 0);
  }
  output.sizes = problem.sizes;
  output.strides = strides;
  const Problem map{problem.sizes, ~DimSet{0}, problem.inputs, {}, {output}};
  for_each_group(map, [&](Passes& passes) { passes.map(0, table, {}); });
}

}  // namespace mylib::reduce
