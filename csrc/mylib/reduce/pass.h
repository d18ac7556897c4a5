// One pass of one set of kernels over a group of results.
#pragma once

#include <atomic>

#include "mylib/memory/scratch.h"
#include "mylib/parallel/runtime.h"
#include "mylib/reduce/passes.h"
#include "mylib/reduce/plan.h"

namespace mylib::reduce {

// What the threads of a pass share, if it may end early.
struct EarlyEnd {
  SettledBy settled_by;
  std::atomic<bool> reached = false;
};

struct Pass {
  static constexpr int kNoOutput = -1;

  const Problem& problem;
  const ReducePlan& plan;
  const Kernels& kernels;
  Type type;  // What the kernels read and write.
  const Group& group;
  Coefficients coefficients;
  double parameter;
  int output = kNoOutput;  // For a map, which of the problem's `per_element` arrays it fills.
  Finish finish{};  // NOLINT(readability-redundant-member-init): lets initializers leave it out.
  EarlyEnd* early_end = nullptr;

  bool is_map() const { return output != kNoOutput; }
};

// Of the results from `first` on.
inline Coefficients coefficients_from(Coefficients coefficients, int64_t first) {
  for (const double*& each : coefficients) each = each == nullptr ? nullptr : each + first;
  return coefficients;
}

// Where float32 lanes may have underflowed, a smaller sum of `count` terms is in doubt.
inline double least_trusted_sum(const Kernels& kernels, int64_t count) {
  // A term loses at most 2^-149, so a sum with this much for each has 29 good bits.
  constexpr double kLeastPerTerm = 0x1p-120;
  return kernels.may_underflow ? static_cast<double>(count) * kLeastPerTerm : 0;
}

// tree.cpp: leaves combine in an order that does not depend on who reduces them.

// Room for the states of `count` results.
States take_states(memory::Scratch& scratch, const Kernels& kernels, int64_t count);
inline detail::Work work_of(const Pass& pass) {
  return detail::Work(pass.group.size(), pass.plan.count);
}
// Leaves [first, last) into a state for each result.
void reduce_leaves(const Pass& pass, States into, int64_t first, int64_t last);
// Returns whether lanes that may overflow did so.
bool reduce_leaves_in_parallel(const Pass& pass, States into, int64_t leaves);
// Turns states into those of the same elements, each taken `repeats` times.
void repeat_states(const Kernels& kernels, States states, int64_t count, uint64_t repeats);

// feeder.cpp: the kernels take a leaf straight from the arrays where their type and strides allow,
// and through a staging buffer where not. A map ignores `into`.
void feed(const Pass& pass, int64_t leaf, States into);
// Whether leaves [first, last) are equal parts of one result's row, which need nothing of their
// own.
bool are_alike(const Pass& pass, int64_t first, int64_t last);
// Such leaves in one call of the kernel, as if they were results: each into a state, or mapped.
void feed_alike(const Pass& pass, int64_t first, int64_t last, States into);

// results.cpp

// A pass whose kernel projects and stores the results itself. That needs a lane for each result,
// all its elements in one leaf, and dense results of the kernel's own output type.
class Finisher {
 public:
  Finisher(const Problem& problem, const ReducePlan& plan, const Table& table,
           Projection projection, double parameter);

  bool serves() const { return kernels_ != nullptr; }
  // Returns false if the results are too few, or in doubt. They must then be written again.
  bool run(const Group& group) const;
  // Tries the first few of many results that could be in doubt, as those of zeros are.
  bool is_promising(const Group& group) const;

 private:
  const Problem& problem_;
  const ReducePlan& plan_;
  Projection projection_;
  double parameter_;
  Type type_ = Type::kF64;
  const Kernels* kernels_ = nullptr;
};

// Fills in the results that the plan left out as copies.
void repeat_results(const Problem& problem, const ReducePlan& plan);

}  // namespace mylib::reduce
