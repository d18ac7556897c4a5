#pragma once

#include "mylib/memory/scratch.h"
#include "mylib/reduce/plan.h"

namespace mylib::drivers {

using memory::Scratch;

// Room for the states of `count` results.
kernels::States take_states(Scratch& scratch, const kernels::Kernels& kernels, int64_t count);

// One pass of one set of kernels over neighbouring results. It feeds the kernels leaf by leaf,
// straight from the arrays where their type and strides allow, and through a staging buffer where
// not.
struct Sweep {
  const ReduceCall& call;
  const ReducePlan& plan;
  const kernels::Kernels& kernels;
  Type type;  // What the kernels read and write.
  Offsets origin;
  int64_t results;
  kernels::Params params;
  int64_t first;  // The place of the first result in its group.

  // Reduces the first `leaves` leaves. `parallel` says who works, and never changes a bit.
  void reduce(kernels::States into, int64_t leaves, bool parallel) const;
  // `next` maps the next output of the same results, each leaf while it is in cache.
  void map(size_t output, bool parallel, const Sweep* next = nullptr) const;

 private:
  int64_t columns() const { return results * plan.fold; }
  int64_t leaf_grain() const;
  Sweep with_wide_params(Scratch& scratch) const;
  void reduce_tree(kernels::States into, int64_t first, int64_t last) const;
  void reduce_in_parallel(kernels::States into, int64_t leaves) const;
  void unfold(kernels::States folded) const;
  void visit(int64_t leaf, kernels::States into, const size_t* output) const;
  void visit_along(const Leaf& leaf, kernels::States into, const size_t* output) const;
  void visit_across(const Leaf& leaf, kernels::States into, const size_t* output) const;
};

}  // namespace mylib::drivers
