#include "mylib/reduce/plan.h"

#include <algorithm>

#include "mylib/parallel/parallel.h"

namespace mylib::drivers {
namespace {

using detail::ceil_div;
using kernels::kMinDense;
using Dim = loop::Dim<kOperands>;

constexpr int64_t kFewColumns = 64;

int64_t byte_stride(const Array& array, size_t d) {
  return array.present ? array.strides[d] * size_of(array.type) : 0;
}

// Brings the innermost dimension that fills a vector to the front. Returns whether there is one.
bool lead_with_long(loop::Dims<kOperands>& dims) {
  const auto found =
      std::ranges::find_if(dims, [](const Dim& dim) { return dim.size >= kMinDense; });
  if (found != dims.end()) std::rotate(dims.begin(), found, found + 1);
  return found != dims.end();
}

// The last leaf absorbs a tail shorter than `least`.
int64_t count_cuts(int64_t size, int64_t leaf, int64_t least) {
  return size <= leaf ? 1 : ceil_div(size - least + 1, leaf);
}

}  // namespace

ReducePlan::ReducePlan(const ReduceCall& call) {
  kept.reserve(call.sizes.size() + 1);
  reduced.reserve(call.sizes.size() + 2);
  count = 1;
  for (size_t d = call.sizes.size(); d-- > 0;) {
    Dim dim{call.sizes[d]};
    for (size_t k = 0; k < call.inputs.size(); ++k) dim.stride[k] = byte_stride(call.inputs[k], d);
    for (size_t k = 0; k < 2; ++k)
      dim.stride[kPerElement + k] = byte_stride(call.per_element[k], d);
    if (contains(call.reduced, d)) {
      dim.stride[kIndex] = call.indexed ? count : 0;
      count *= dim.size;
      reduced.push_back(dim);
    } else {
      for (size_t k = 0; k < 2; ++k)
        dim.stride[kPerResult + k] = byte_stride(call.per_result[k], d);
      kept.push_back(dim);
    }
  }
  loop::simplify(kept);
  loop::simplify(reduced);
  innermost = std::ranges::none_of(reduced, [&](const Dim& dim) {
    return std::ranges::any_of(kept,
                               [&](const Dim& other) { return loop::compare(other, dim) < 0; });
  });
  loop::pad(kept, 1);
  loop::pad(reduced, 2);
  // Below this length, a transposition costs less than folding the lanes of each row.
  choose_direction(call.indexed ? 64 : 32);
  // The additions that one lane may take: fewer where the half types have float32 lanes.
  cut_leaves(is_half(call.inputs[0].type) ? 32 : 64);
}

void ReducePlan::choose_direction(int64_t short_row) {
  if (innermost) {
    along = count >= short_row && lead_with_long(reduced);
  } else if (loop::compare(kept[0], reduced[0]) >= 0) {
    along =
        reduced[0].size >= kMinDense || (loop::count(kept) < kMinDense && lead_with_long(reduced));
  }
  if (along) {
    if (count < kStagedElements / 8) lead_with_long(kept);  // Short rows need large groups.
    return;
  }
  if (innermost) {
    lead_with_long(kept);
    return;
  }
  if (kept[0].size >= kFewColumns) return;
  // Folding ends in a tree over the rows laid side by side, which only many rows repay.
  const int64_t rows = kMinDense * std::max<int64_t>(kMinDense / kept[0].size, 1);
  if (reduced[0].size >= 4 * rows || (reduced[0].size >= rows && loop::count(kept) < kMinDense)) {
    fold = rows;
  } else {
    lead_with_long(kept);
  }
}

void ReducePlan::cut_leaves(int64_t depth) {
  if (count == 0) return;
  // Folded rows are staged whole, so a leaf of them must fit the buffer.
  if (fold > 1) depth = std::min(depth, kStagedElements / (fold * kept[0].size));
  leaf_size0 = along ? kStagedElements : depth * fold;
  cuts0 = count_cuts(reduced[0].size, leaf_size0, along ? kMinDense : 1);
  // Short runs share a leaf, unless the results that lie between them can fill a kernel call.
  const bool results_between = loop::compare(kept[0], reduced[1]) < 0 && kept[0].size >= 8;
  if (along && !results_between) {
    leaf_size1 = std::clamp<int64_t>(kStagedElements / reduced[0].size, 1, 64);
  }
  cuts1 = count_cuts(reduced[1].size, leaf_size1, 1);
  leaves = cuts0 * cuts1 * (count / (reduced[0].size * reduced[1].size));
}

Leaf ReducePlan::leaf(int64_t index) const {
  if (leaves == 1) return {{}, reduced[0].size, reduced[1].size};
  // A dimension that was moved to the front is not the innermost; the inner one then goes fastest.
  const bool swapped = loop::compare(reduced[1], reduced[0]) < 0;
  const int64_t within = index % (cuts0 * cuts1);
  const int64_t cut0 = swapped ? within / cuts1 : within % cuts0;
  const int64_t cut1 = swapped ? within % cuts1 : within / cuts0;
  Leaf leaf{loop::locate(reduced, 2, index / (cuts0 * cuts1)),
            cut0 + 1 == cuts0 ? reduced[0].size - (cut0 * leaf_size0) : leaf_size0,
            std::min(leaf_size1, reduced[1].size - (cut1 * leaf_size1))};
  loop::advance(leaf.offsets, reduced[0], cut0 * leaf_size0);
  loop::advance(leaf.offsets, reduced[1], cut1 * leaf_size1);
  return leaf;
}

}  // namespace mylib::drivers
