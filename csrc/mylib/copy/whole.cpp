// Copies of whole arrays, shared among threads.
#include "mylib/copy/kernels/convert.h"
#include "mylib/copy/plan.h"
#include "mylib/copy/runs.h"
#include "mylib/parallel/parallel.h"

namespace mylib::copy {

void flip(const Problem& problem, DimSet flipped) {
  const CopyPlan plan = CopyPlan::of_flip(problem, flipped);
  parallel_for(0, plan.pixels(), plan.work(plan.pixels()),
               [&](int64_t begin, int64_t end) { plan.run(problem.to, problem.from, begin, end); });
}

void copy_as(const Problem& problem, Type to_type, Type from_type) {
  const Runs runs(CopyPlan::of_flip(problem, 0), problem.item_size);
  const detail::Work work(runs.plan().pixels(), runs.plan().tile.pixel.size / problem.item_size);
  parallel_for(0, runs.plan().pixels(), work, [&](int64_t begin, int64_t end) {
    runs.for_each(problem.from, begin, end, [&](int64_t first, const char* run, int64_t count) {
      convert(problem.to + (first * size_of(to_type)), to_type, run, from_type, count);
    });
  });
}

}  // namespace mylib::copy
