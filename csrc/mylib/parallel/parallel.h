// Parallel loops, with one contract on every backend:
// - An empty range does nothing, and a negative grain throws std::invalid_argument.
// - A range of at most one grain, a single worker and a nested call all run on the calling thread.
// - So does a parallel_for with no grain, if it is too short to repay waking all the workers.
// - The first exception from a body reaches the caller, once the bodies under way have finished.
// - Bodies must not wait for each other, and do not see the caller's thread-local state.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "mylib/base/divide.h"
#include "mylib/parallel/range.h"
#include "mylib/parallel/runtime.h"

namespace mylib {

namespace detail {

inline int64_t count_grains(int64_t size, int64_t grain) {
  if (grain < 0) {
    throw std::invalid_argument("mylib: grain must not be negative, got " + std::to_string(grain));
  }
  return size <= grain ? std::min<int64_t>(size, 1) : ceil_div(size, std::max<int64_t>(grain, 1));
}

// In place of a grain, a loop may state its work. It then runs inline unless that repays the team.
inline int64_t count_grains(int64_t size, Work work) {
  if (workers_for(work) == 1) return std::min<int64_t>(size, 1);
  const double grains = std::ceil(work.elements / kGrainSize);
  return grains < static_cast<double>(size) ? static_cast<int64_t>(grains) : size;
}

// One task a worker keeps data in that worker's cache from call to call. Work too long for any
// cache is cut finer, so that a slow worker or an uneven range holds nobody up.
inline int64_t count_tasks(int64_t grains, int workers) {
  constexpr int64_t kGrainsInCache = 32;      // Of 32,768 floats each, that is 4 MB.
  constexpr int64_t kMostTasksPerWorker = 8;  // The last task then leaves at most an eighth idle.
  if (workers == 1 || grains <= workers) return std::min<int64_t>(grains, workers);
  return workers * std::clamp<int64_t>(grains / (workers * kGrainsInCache), 1, kMostTasksPerWorker);
}

// Covers points [first, last) of the dimensions from D on, counted in row-major order, with boxes.
// `inner[d]` is the number of points in one step of dimension d.
template <size_t D, size_t N, class Emit>
void cover_with_boxes(std::array<Range, N> box, const std::array<int64_t, N>& inner, int64_t first,
                      int64_t last, const Emit& emit) {
  const Range whole = box[D];
  while (first < last) {
    const int64_t step = first / inner[D];
    const int64_t start = step * inner[D];
    const int64_t steps = first == start ? (last - first) / inner[D] : 0;
    box[D] = whole.slice(step, step + std::max<int64_t>(steps, 1));
    const int64_t stop = steps > 0 ? first + (steps * inner[D]) : std::min(last, start + inner[D]);
    if (steps > 0) {
      emit(box);
    } else if constexpr (D + 1 < N) {
      cover_with_boxes<D + 1>(box, inner, first - start, stop - start, emit);
    }
    first = stop;
  }
}

// Tasks share out the points and not the outer range, which may be shorter than the team.
template <size_t N, class Body>
void for_each_box(const std::array<Range, N>& ranges, auto grain, const Body& body) {
  std::array<int64_t, N> inner{};
  int64_t points = std::ranges::count(ranges, 0, &Range::size) > 0 ? 0 : 1;
  for (size_t d = N; d-- > 0 && points > 0;) {
    inner[d] = points;
    if (ranges[d].size() > std::numeric_limits<int64_t>::max() / points) {
      throw std::invalid_argument("mylib: the ranges must have fewer than 2^63 points together");
    }
    points *= ranges[d].size();
  }
  const int64_t grains = count_grains(points, grain);
  const int workers = grains > 1 ? worker_count() : 1;
  if (workers == 1) {
    if (grains > 0) std::apply([&](auto... all) { body(0, all...); }, ranges);
    return;
  }
  const int64_t tasks = count_tasks(grains, workers);
  run_tasks(tasks, workers, [&](int64_t task, int worker) {
    const Range share = Range{0, points}.part(task, tasks);
    cover_with_boxes<0>(ranges, inner, share.start, share.stop,
                        [&](const std::array<Range, N>& box) {
                          std::apply([&](auto... parts) { body(worker, parts...); }, box);
                        });
  });
}

}  // namespace detail

// Calls body(first, last) on disjoint parts that cover [begin, end).
template <class Body>
void parallel_for(int64_t begin, int64_t end, auto grain, const Body& body) {
  detail::for_each_box(std::array{Range{begin, end}}, grain,
                       [&](int /*worker*/, Range part) { body(part.start, part.stop); });
}

template <class Body>
void parallel_for(int64_t begin, int64_t end, const Body& body) {
  parallel_for(begin, end, detail::Work(Range{begin, end}.size()), body);
}

// Calls body(worker, workers) once for each worker index. The calls may well run one after another.
template <class Body>
void parallel_do(const Body& body) {
  const int workers = worker_count();
  detail::run_tasks(workers, workers,
                    [&](int64_t task, int /*thread*/) { body(static_cast<int>(task), workers); });
}

// Calls body(worker, part...) on disjoint boxes that cover one, two or three stepped ranges, the
// last being the innermost. The grain counts points. Bodies that run at the same time have
// different workers, all below worker_count().
template <class Body>
void parallel_for(Range x, auto grain, const Body& body) {
  detail::for_each_box(std::array{x}, grain, body);
}

template <class Body>
void parallel_for(Range y, Range x, auto grain, const Body& body) {
  detail::for_each_box(std::array{y, x}, grain, body);
}

template <class Body>
void parallel_for(Range z, Range y, Range x, auto grain, const Body& body) {
  detail::for_each_box(std::array{z, y, x}, grain, body);
}

// Gets a state from body(part, identity) for consecutive parts of the range, and folds the states
// from left to right with combine(left, right). The parts depend on the range and the grain alone,
// so the result is the same on any backend and thread count.
template <class State, class Body, class Combine>
State parallel_reduce(Range range, int64_t grain, const State& identity, const Body& body,
                      const Combine& combine) {
  constexpr int64_t kMostParts = 1024;  // Enough for any team, and the states stay small.
  const int64_t parts = std::min(detail::count_grains(range.size(), grain), kMostParts);
  if (parts == 0) return identity;
  if (parts == 1) return body(range, identity);
  struct Slot {  // Keeps std::vector<bool> from packing the states of different workers together.
    State state;
  };
  std::vector<Slot> slots(parts, Slot{identity});
  parallel_for(0, parts, 1, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) slots[i].state = body(range.part(i, parts), identity);
  });
  State total = std::move(slots[0].state);
  for (int64_t i = 1; i < parts; ++i) total = combine(std::move(total), std::move(slots[i].state));
  return total;
}

// The same over [begin, end), with body(first, last, identity).
template <class State, class Body, class Combine>
State parallel_reduce(int64_t begin, int64_t end, int64_t grain, const State& identity,
                      const Body& body, const Combine& combine) {
  const auto on_part = [&](Range part, const State& start) -> State {
    return body(part.start, part.stop, start);
  };
  return parallel_reduce(Range{begin, end}, grain, identity, on_part, combine);
}

template <class State, class Body, class Combine>
State parallel_reduce(int64_t begin, int64_t end, const State& identity, const Body& body,
                      const Combine& combine) {
  return parallel_reduce(begin, end, kGrainSize, identity, body, combine);
}

// Calls each of the callables once.
template <class... Callables>
void parallel_invoke(Callables&&... callables) {
  detail::run_tasks(sizeof...(callables), worker_count(), [&]([[maybe_unused]] int64_t task, int) {
    [[maybe_unused]] int64_t i = 0;
    ((i++ == task ? static_cast<void>(callables()) : void()), ...);
  });
}

}  // namespace mylib
