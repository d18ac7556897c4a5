// What the ways of feeding a leaf to a kernel have in common.
#pragma once

#include <algorithm>

#include "mylib/base/cache.h"
#include "mylib/copy/copy.h"
#include "mylib/reduce/pass.h"

namespace mylib::reduce {

// Where there is a choice, staging takes this many elements at a time, which then stay in L1.
inline constexpr int64_t kBatchElements = kStagedElements / 2;

// An array that a pass touches, at the start of a leaf.
struct Side {
  char* data;
  Type type;
  // In bytes: along the plan's reduced[0], reduced[1], kept[0] and kept[1].
  int64_t element_stride;
  int64_t run_stride;
  int64_t result_stride;
  int64_t plane_stride;

  char* at(int64_t plane, int64_t column) const {
    return data + (plane * plane_stride) + (column * result_stride);
  }
};

// The inputs, and then the output of a map.
template <class T>
using PerSide = std::array<T, kMaxInputs + 1>;

// One block, which is pointed at one part of a leaf after another.
class Feeder {
 public:
  Feeder(const Pass& of, const Leaf& part, States into)
      : pass(of), leaf(part), item(size_of(of.type)), count(of.kernels.inputs), into_(into) {
    const ReducePlan& plan = pass.plan;
    const auto side = [&](const Array& array, size_t k) {
      return Side{array.data + (pass.group.origin[k] + leaf.offsets[k]),
                  array.type,
                  plan.reduced[0].stride[k],
                  plan.reduced[1].stride[k],
                  plan.kept[0].stride[k],
                  plan.kept[1].stride[k]};
    };
    for (int k = 0; k < count; ++k) sides[k] = side(pass.problem.inputs[k], k);
    if (pass.is_map())
      sides[count++] = side(pass.problem.per_element[pass.output], kPerElement + pass.output);
    block.finish = pass.finish;
    block.parameter = pass.parameter;
    const detail::Prefetching prefetching = detail::prefetching();
    // In a crop, far requests would fetch the gaps.
    const bool far = !plan.has_gaps && std::ranges::max(plan.extents) > detail::kFitsL3;
    block.ahead = std::max(prefetching.ahead, far ? prefetching.ahead_beyond_l3 / count : 0);
    block.bands_to_l2 = prefetching.bands_to_l2;
    block.positions = {leaf.offsets[kPosition], plan.reduced[0].stride[kPosition],
                       plan.reduced[1].stride[kPosition]};
  }

  bool is_input(int k) const { return k < pass.kernels.inputs; }
  Block::Array& array(int k) { return is_input(k) ? block.in[k] : block.out; }

  // Points the block at the states, coefficients and results from this one on.
  void aim(int64_t plane, int64_t column) {
    const int64_t result = (plane * pass.group.width) + column;
    if (into_.data != nullptr) block.states = into_.from(result);
    block.coefficients = coefficients_from(pass.coefficients, result);
    for (int k = 0; k < kMaxOutputs && pass.finish.to[k] != nullptr; ++k)
      block.finish.to[k] = pass.finish.to[k] + (result * size_of(pass.kernels.outputs[k]));
  }

  // How far past this element of input k a kernel may read, in bytes, and stay inside the array.
  int64_t room_after(int k, const char* element) const {
    return pass.plan.extents[k] - (element - pass.problem.inputs[k].data);
  }

  const Pass& pass;
  const Leaf& leaf;
  int64_t item;  // The size of what the kernels read and write.
  int count;     // Of sides.
  PerSide<Side> sides;
  Block block;

 private:
  States into_;
};

// Cuts columns [first, last) into batches of `size`. The last one absorbs a tail below `least`.
template <class Body>
void for_each_batch(int64_t first, int64_t last, int64_t size, int64_t least, Body body) {
  for (int64_t end = 0; first < last; first = end) {
    end = first + size + least > last ? last : first + size;
    body(first, end - first);
  }
}

// rows.cpp and columns.cpp. Each takes a leaf of every result in the group.
void feed_along(Feeder& feeder);
void feed_short_rows(Feeder& feeder);
void feed_folded(Feeder& feeder);
// The results from column `first` on, in each plane.
void feed_across(Feeder& feeder, int64_t first = 0);

}  // namespace mylib::reduce
