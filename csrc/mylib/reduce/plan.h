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

// The most results in a group that keeps states.
inline constexpr int64_t kMaxGroup = 1024;

// Whether a reduction's states hold positions, which the plan then has to count.
enum class Positions : bool { kUnused, kCounted };

// Which kernel a plan is made for.
enum class Walk : uint8_t {
  kAlong,     // Vectors lie along reduced[0].
  kAcross,    // They lie across it, along kept[0].
  kShortRows  // They do too, though it is dense in memory.
};

inline bool writes_elements(const Problem& problem) {
  return problem.per_element[0].present() || problem.per_element[1].present();
}

struct Leaf {
  Offsets offsets;
  int64_t size0;  // Along reduced[0].
  int64_t size1;  // Along reduced[1].
};

struct ReducePlan {
  loop::Dims<kOperands> kept;     // At least two.
  loop::Dims<kOperands> reduced;  // At least two.
  // The results in the order of `kept`, with the strides of the `per_result` arrays. These have a
  // layout of their own, which would keep dimensions of the inputs from merging.
  loop::Dims<kMaxOutputs> placed;  // At least two.
  int64_t count = 1;               // Of the elements that are read for a result.

  // From each input's first element to its last, in bytes.
  std::array<int64_t, kMaxInputs> extents{};
  bool has_gaps = false;  // Whether one of those spans more elements than its input has.

  // Dimensions along which all inputs are expanded are left out of those. If they are reduced, each
  // element counts `repeats` times. If they are kept, their results are copies.
  int64_t repeats = 1;
  loop::Dims<kMaxOutputs> copies;

  Walk walk = Walk::kAcross;
  bool innermost = true;  // No kept dimension lies inside a reduced one.
  // Across a few columns, this many consecutive rows are laid side by side as one wide row. So the
  // sums of the 3 columns of an N x 3 array are first those of the 192 columns of an N/64 x 192.
  int64_t fold = 1;  // A power of two.

  int64_t leaf_size0 = 1;
  int64_t leaf_size1 = 1;
  int64_t cuts0 = 0;  // Leaves along reduced[0].
  int64_t cuts1 = 0;
  int64_t leaves = 0;

  // The most results to take at a time.
  int64_t group_width = 1;
  int64_t group_planes = 1;

  // The problem must have at least one result.
  explicit ReducePlan(const Problem& problem, Positions positions = Positions::kUnused);

  // Whether vectors lie along a long dimension with short rows inside it, such as the N x 3 part of
  // an N x 4 array. A leaf then takes those rows whole, and staging transposes them.
  bool transposes() const;
  Leaf leaf(int64_t index) const;
  // The group, moved to one of its own results.
  Group part_of(Group group, int64_t plane, int64_t column) const {
    loop::advance(group.origin, kept[1], plane);
    loop::advance(group.origin, kept[0], column);
    group.index += (plane * kept[0].size) + column;
    return group;
  }

 private:
  void choose_walk(const Problem& problem, int64_t long_row);
  bool goes_along(int64_t long_row);
  void choose_fold(const Problem& problem);
  bool lead_with_many_results();
  void cut_leaves(int64_t depth);
  void choose_groups(const Problem& problem);
};

}  // namespace mylib::reduce
