// Two short ways to the results: straight from a kernel, and as copies of others.
#include <algorithm>
#include <vector>

#include "mylib/copy/copy.h"
#include "mylib/reduce/overflow.h"
#include "mylib/reduce/pass.h"
#include "mylib/reduce/types.h"

namespace mylib::reduce {

Finisher::Finisher(const Problem& problem, const ReducePlan& plan, const Table& table,
                   Projection projection, double parameter)
    : problem_(problem), plan_(plan), projection_(projection), parameter_(parameter) {
  if (plan.walk == Walk::kAlong || plan.fold > 1 || plan.leaves != 1) return;
  if (plan.placed[1].size > 1) return;
  const Type result = result_type_of(problem);
  type_ = kernel_type(table, common_type(problem, result), result);
  const Kernels& kernels = table[index_of(type_)];
  if (plan.repeats > 1 && !kernels.exact) return;
  if (kernels.indexed && plan.count > 1 && plan.reduced[0].stride[kPosition] != 1) return;
  for (int k = 0; k < kMaxOutputs && problem.per_result[k].present(); ++k) {
    const bool dense = plan.placed[0].stride[k] == size_of(kernels.outputs[k]);
    if (problem.per_result[k].type != kernels.outputs[k] || !dense) return;
  }
  kernels_ = kernels.project != nullptr ? &kernels : nullptr;
}

bool Finisher::run(const Group& group) const {
  if (group.width < kMinDense) return false;
  bool doubtful = false;
  Finish finish{.projection = projection_,
                .doubtful = &doubtful,
                .least = least_trusted_sum(*kernels_, plan_.count)};
  for (int k = 0; k < kMaxOutputs && problem_.per_result[k].present(); ++k)
    finish.to[k] = problem_.per_result[k].data + (group.index * size_of(kernels_->outputs[k]));
  const OverflowWatch watch(kernels_->may_overflow);
  feed({problem_, plan_, *kernels_, type_, group, {}, parameter_, Pass::kNoOutput, finish}, 0, {});
  return !doubtful || (!kernels_->may_underflow && !watch.has_seen_one());
}

bool Finisher::is_promising(const Group& group) const {
  if (!kernels_->may_overflow || group.size() <= kMaxGroup) return true;
  return run({group.origin, group.index, std::min(group.width, kMinDense), 1});
}

void repeat_results(const Problem& problem, const ReducePlan& plan) {
  for (size_t k = 0; k < kMaxOutputs && !plan.copies.empty(); ++k) {
    const Array& results = problem.per_result[k];
    if (!results.present()) continue;
    const int64_t item = size_of(results.type);
    // What is written so far. Each dimension of copies adds to it.
    std::vector<int64_t> sizes;
    std::vector<int64_t> strides;
    const auto add = [&](const loop::Dim<kMaxOutputs>& dim) {
      sizes.insert(sizes.begin(), dim.size);
      strides.insert(strides.begin(), dim.stride[k] / item);
    };
    std::ranges::for_each(plan.placed, add);
    for (const auto& dim : plan.copies) {
      add(dim);
      std::vector<int64_t> from_strides = strides;
      from_strides[0] = 0;
      --sizes[0];
      Array copies = results.viewed(sizes, strides);
      copies.data += strides[0] * item;
      copy::flip({copies, results.viewed(sizes, from_strides)}, 0);
      ++sizes[0];
    }
  }
}

}  // namespace mylib::reduce
