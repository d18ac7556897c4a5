#include "mylib/copy/plan.h"
#include "mylib/parallel/parallel.h"

namespace mylib::copy {

void flip(const Problem& problem, DimSet flipped) {
  const CopyPlan plan = CopyPlan::of_flip(problem, flipped);
  parallel_for(0, plan.pixels(), plan.grain(),
               [&](int64_t begin, int64_t end) { plan.run(problem.to, problem.from, begin, end); });
}

}  // namespace mylib::copy
