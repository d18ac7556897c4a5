// Shares a search among threads. Every part of it is exact, so no way of sharing changes a result.
#include <algorithm>
#include <vector>

#include "mylib/memory/room.h"
#include "mylib/pairwise/kernels/kernels.h"
#include "mylib/pairwise/search.h"
#include "mylib/parallel/parallel.h"

namespace mylib::pairwise {
namespace {

using detail::ceil_div;

// A task searches one part of a corpus for one group of its queries.
struct SearchPlan {
  int64_t group;   // Queries in one.
  int64_t groups;  // For each corpus.
  int64_t parts = 1;
  int workers;

  SearchPlan(int64_t matrices, int64_t queries, int64_t corpus, int64_t width, int64_t k) {
    // Each group stages the whole corpus, which this many queries make up for.
    constexpr int64_t kManyQueries = 256;
    constexpr int64_t kBytesInCache = int64_t{384} << 10;
    constexpr int64_t kMostBytes = int64_t{4} << 20;
    // Each part scores k rows of its own exactly.
    constexpr int64_t kLeastRowsPerNeighbour = 16;
    const int64_t panel = screen_kernels().lanes;
    const int64_t bytes = bytes_per_query(width, k);
    const int64_t budget = std::clamp(kManyQueries * bytes, kBytesInCache, kMostBytes);
    groups = ceil_div(queries, rows_that_fit(budget, bytes, panel, queries));

    // In the time that a reduction takes for an element.
    const auto real = [](int64_t n) { return static_cast<double>(n); };
    const double work = real(matrices) * (real(corpus) * real(width + 8) * (1 + real(queries) / 8) +
                                          real(queries) * real(k) * real(width + 256));
    workers = detail::workers_for(detail::Work(work / 2));  // Each repeats some of the staging.
    if (corpus > queries && matrices * groups < workers) {
      const int64_t most = std::max<int64_t>(corpus / (k * kLeastRowsPerNeighbour), 1);
      parts = std::min(workers / (matrices * groups), most);
    }
    // An equal number of tasks for each worker, as far as one matrix can see to that.
    if (matrices < workers) groups = round_up(groups, ceil_div(workers / parts, matrices));
    group = ceil_div(queries, groups);
    if (group > kHandful) group = std::min(round_up(group, panel), queries);
    groups = ceil_div(queries, group);
  }
};

void write_neighbours(std::span<const Neighbour> best, Metric metric, const Array& values,
                      int64_t* indices, int64_t place) {
  std::array<double, 256> scores;
  for (size_t first = 0; first < best.size(); first += scores.size()) {
    const auto count = static_cast<int64_t>(std::min(scores.size(), best.size() - first));
    for (int64_t i = 0; i < count; ++i) {
      scores[i] = best[first + i].score(metric);
      indices[place + i] = best[first + i].index;
    }
    from_buffer(Rows::in(values.data + (place * size_of(values.type)), values.type, 1, count, 0),
                Rows::of(scores.data(), 1, count, count));
    place += count;
  }
}

// Leaves the best of all in the first part's lists. Each part has `size` entries, in lists of k.
void merge_parts(Neighbour* lists, int64_t parts, int64_t size, int64_t used, int64_t k) {
  std::vector<Neighbour> merged(2 * k);
  for (Neighbour* best = lists; best < lists + used; best += k) {
    for (int64_t part = 1; part < parts; ++part) {
      std::ranges::merge(std::span(best, k), std::span(best + (part * size), k), merged.begin());
      std::copy_n(merged.begin(), k, best);
    }
  }
}

}  // namespace

void nearest(const Problem& problem, Metric metric, int64_t k, const Array& values,
             int64_t* indices) {
  const Batch batch(problem);
  const int64_t queries = batch.left(0).count;
  const SearchPlan plan(batch.count(), queries, problem.right_rows, problem.width, k);
  const Scoring scoring{metric, values.type};
  const int64_t groups = batch.count() * plan.groups;
  const int64_t size = plan.group * k;

  const auto queries_of = [&](int64_t group) {
    return batch.left(group / plan.groups).slice(group % plan.groups * plan.group, plan.group);
  };
  const auto search_part = [&](int64_t group, int64_t part, Neighbour* best) {
    const Range rows = Range{0, problem.right_rows}.part(part, plan.parts);
    search(scoring, queries_of(group),
           batch.right(group / plan.groups).slice(rows.start, rows.size()), rows.start, k, best);
  };
  const auto write = [&](int64_t group, const Neighbour* best) {
    const int64_t first = (group / plan.groups * queries) + (group % plan.groups * plan.group);
    write_neighbours(std::span(best, queries_of(group).count * k), metric, values, indices,
                     first * k);
  };

  if (plan.parts == 1) {
    return detail::run_tasks(groups, plan.workers, [&](int64_t group, int /*worker*/) {
      memory::Room room;
      auto* best = room.take<Neighbour>(size);
      search_part(group, 0, best);
      write(group, best);
    });
  }
  memory::Room room;
  auto* lists = room.take<Neighbour>(groups * plan.parts * size);
  detail::run_tasks(groups * plan.parts, plan.workers, [&](int64_t task, int /*worker*/) {
    search_part(task / plan.parts, task % plan.parts, lists + (task * size));
  });
  for (int64_t group = 0; group < groups; ++group) {
    Neighbour* best = lists + (group * plan.parts * size);
    merge_parts(best, plan.parts, size, queries_of(group).count * k, k);
    write(group, best);
  }
}

}  // namespace mylib::pairwise
