// How a reduction walks memory: a plain value that depends on sizes, strides and types alone.
//
// The elements behind a result are cut into leaves, and a kernel reduces one leaf of many results
// at a time. The leaves then combine in a fixed tree. Where the reduced dimensions are innermost,
// the leaves depend on those dimensions only, so a row has the same bits alone and in a batch.
#pragma once

#include "mylib/loop/plan.h"
#include "mylib/reduce/operands.h"

namespace mylib::reduce {

// The most elements of one array that a kernel call takes from a staging buffer, give or take a
// tail: three inputs and an output of float64 then fill under a third of the scratch memory. It is
// also the length of a leaf along a row, so changing it changes bits.
inline constexpr int64_t kStagedElements = 8192;

struct Leaf {
  Offsets offsets;
  int64_t size0;  // Along reduced[0].
  int64_t size1;  // Along reduced[1].
};

struct ReducePlan {
  loop::Dims<kOperands> kept;     // At least one. Groups of results lie along kept[0].
  loop::Dims<kOperands> reduced;  // At least two.
  int64_t count = 1;              // Of elements behind a result.

  // Whether vectors lie along reduced[0]. If not they lie across it, along kept[0].
  bool along = false;
  bool innermost = true;  // No kept dimension lies inside a reduced one.
  // Across a few columns, this many consecutive rows are laid side by side as one wide row. So the
  // sums of the 3 columns of an N x 3 array are first those of the 240 columns of an N/80 x 240.
  int64_t fold = 1;

  int64_t leaf_size0 = 1;
  int64_t leaf_size1 = 1;
  int64_t cuts0 = 0;  // Leaves along reduced[0].
  int64_t cuts1 = 0;
  int64_t leaves = 0;

  int64_t group_size = 1;  // The most results to take at a time.

  // The problem must have at least one result.
  explicit ReducePlan(const Problem& problem, Positions positions = Positions::kUnused);

  Leaf leaf(int64_t index) const;

 private:
  void read_strides(const Problem& problem, const Array& array, size_t operand);
  void choose_direction(int64_t long_row);
  void cut_leaves(int64_t depth);
  void choose_group_size(const Problem& problem);
};

}  // namespace mylib::reduce
