// One pass of one set of kernels over a group of results.
#pragma once

#include "mylib/memory/scratch.h"
#include "mylib/reduce/plan.h"

namespace mylib::reduce {

struct Pass {
  static constexpr int kNoOutput = -1;

  const Problem& problem;
  const ReducePlan& plan;
  const Kernels& kernels;
  Type type;  // What the kernels read and write.
  Offsets origin;
  int64_t results;
  Coefficients coefficients;
  int output = kNoOutput;  // For a map, which of the problem's `per_element` arrays it fills.

  bool is_map() const { return output != kNoOutput; }
  // The results, once for each of the rows that lie side by side.
  int64_t columns() const { return results * plan.fold; }
};

// Of the results from `first` on.
inline Coefficients coefficients_from(Coefficients coefficients, int64_t first) {
  for (const double*& each : coefficients) each = each == nullptr ? nullptr : each + first;
  return coefficients;
}

// tree.cpp: leaves combine in an order that does not depend on who reduces them.

// Room for the states of `count` results.
States take_states(memory::Scratch& scratch, const Kernels& kernels, int64_t count);
// How many leaves are worth a task.
int64_t leaf_grain(const Pass& pass);
// Leaves [first, last) into a state for each of the pass's columns.
void reduce_leaves(const Pass& pass, States into, int64_t first, int64_t last);
void reduce_leaves_in_parallel(const Pass& pass, States into, int64_t leaves);
// Combines the columns that belong to one result, into the first `pass.results` of them.
void unfold(const Pass& pass, States folded);

// leaves.cpp: the kernels take a leaf straight from the arrays where their type and strides allow,
// and through a staging buffer where not. A map ignores `into`.
using Feed = void (*)(const Pass& pass, const Leaf& leaf, States into);
Feed feed_for(const ReducePlan& plan);

}  // namespace mylib::reduce
