// How a reduction walks memory: a plain value that depends on sizes and strides alone.
//
// The elements behind a result are cut into leaves, and a kernel reduces one leaf of many results
// at a time. The leaves then combine in a fixed tree. Where the reduced dimensions are innermost,
// the leaves depend on those dimensions only, so a row has the same bits alone and in a batch.
#pragma once

#include "mylib/loop/plan.h"
#include "mylib/reduce/problem.h"

namespace mylib::drivers {

// The operands of the plan. The index has no memory: its "strides" count positions.
inline constexpr size_t kIndex = kernels::kMaxInputs;
inline constexpr size_t kPerElement = kIndex + 1;
inline constexpr size_t kPerResult = kPerElement + 2;
inline constexpr size_t kOperands = kPerResult + 2;

using Offsets = loop::Offsets<kOperands>;

// The most elements of one array that a kernel call takes from a staging buffer, give or take a
// tail.
inline constexpr int64_t kStagedElements = 8192;

struct Leaf {
  Offsets offsets;
  int64_t size0;  // Along reduced[0].
  int64_t size1;  // Along reduced[1].
};

struct ReducePlan {
  loop::Dims<kOperands> kept;     // At least one. Groups of results lie along kept[0].
  loop::Dims<kOperands> reduced;  // At least two.
  int64_t count = 0;              // Of elements behind a result.

  // Whether vectors lie along reduced[0]. If not they lie across it, along kept[0].
  bool along = false;
  bool innermost = true;  // No kept dimension lies inside a reduced one.
  // Across a few columns, this many consecutive rows are laid side by side as one wide row.
  int64_t fold = 1;

  int64_t leaf_size0 = 1;
  int64_t leaf_size1 = 1;
  int64_t cuts0 = 0;  // Leaves along reduced[0].
  int64_t cuts1 = 0;
  int64_t leaves = 0;

  // The call must have at least one result.
  explicit ReducePlan(const ReduceCall& call);

  Leaf leaf(int64_t index) const;

 private:
  void choose_direction(int64_t short_row);
  void cut_leaves(int64_t depth);
};

}  // namespace mylib::drivers
