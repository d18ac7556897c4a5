// The direction, the fold and the leaves decide the order of additions, so to tune them changes
// bits.
#include "mylib/reduce/plan.h"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <string>

#include "mylib/base/divide.h"

namespace mylib::reduce {
namespace {

using detail::ceil_div;
using Dim = loop::Dim<kOperands>;

// Shorter rows are faster transposed and side by side than one at a time, since a row ends by
// combining its lanes. That costs more where a state has an index too.
constexpr int64_t kLongRow = 32;
constexpr int64_t kLongRowWithPositions = 64;

// Narrower rows give the kernels `across` too little to do between two steps down.
constexpr int64_t kManyColumns = 64;

std::string as_text(std::span<const int64_t> sizes) {
  std::string list;
  for (const int64_t size : sizes) list += (list.empty() ? "" : ", ") + std::to_string(size);
  return "[" + list + "]";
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

ReducePlan::ReducePlan(const Problem& problem, Positions positions) {
  const bool counted = positions == Positions::kCounted;
  kept.reserve(problem.sizes.size() + 1);
  reduced.reserve(problem.sizes.size() + 2);
  for (size_t d = problem.sizes.size(); d-- > 0;) {
    if (contains(problem.reduced, d)) {
      reduced.push_back({problem.sizes[d]});
      reduced.back().stride[kPosition] = counted ? count : 0;
      count *= problem.sizes[d];
    } else {
      kept.push_back({problem.sizes[d]});
    }
  }
  for (size_t k = 0; k < kMaxInputs; ++k) read_strides(problem, problem.inputs[k], k);
  for (size_t k = 0; k < kMaxOutputs; ++k) {
    read_strides(problem, problem.per_element[k], kPerElement + k);
    read_strides(problem, problem.per_result[k], kPerResult + k);
  }
  loop::simplify(kept);
  loop::simplify(reduced);
  innermost = std::ranges::none_of(reduced, [&](const Dim& dim) {
    return std::ranges::any_of(kept,
                               [&](const Dim& other) { return loop::compare(other, dim) < 0; });
  });
  loop::pad(kept, 1);
  loop::pad(reduced, 2);
  choose_direction(counted ? kLongRowWithPositions : kLongRow);
  cut_leaves(is_half(problem.inputs[0].type) ? kMostFloat32Additions : kMostAdditions);
  choose_group_size(problem);
}

// Aligns the array's dimensions with the problem's from the right. The kernels trust the strides,
// so an array that does not broadcast is refused here.
void ReducePlan::read_strides(const Problem& problem, const Array& array, size_t operand) {
  if (!array.present) return;
  const bool per_result = operand >= kPerResult;
  const bool lacks_reduced = per_result && array.sizes.size() < problem.sizes.size();
  std::array next{kept.data(), reduced.data()};
  size_t own = array.sizes.size();
  for (size_t d = problem.sizes.size(); d-- > 0 && own > 0;) {
    const bool is_reduced = contains(problem.reduced, d);
    Dim& dim = *next[is_reduced ? 1 : 0]++;
    if (is_reduced && lacks_reduced) continue;
    if (array.sizes[own - 1] != 1 && array.sizes[own - 1] != dim.size) break;
    if (array.sizes[--own] != 1 && !(is_reduced && per_result))
      dim.stride[operand] = array.strides[own] * size_of(array.type);
  }
  if (own > 0) {
    throw std::runtime_error("mylib: a tensor of shape " + as_text(array.sizes) +
                             " does not fit a reduction of shape " + as_text(problem.sizes));
  }
}

void ReducePlan::choose_direction(int64_t long_row) {
  // A result with fewer elements is too little for a kernel call, so it needs many neighbours.
  constexpr int64_t kFillsACall = 1024;
  // Folded rows are combined once more at the end, which fewer wide rows than this do not repay.
  constexpr int64_t kWorthFolding = 4;

  if (innermost) {
    along = count >= long_row && lead_with_long(reduced);
  } else if (loop::compare(kept[0], reduced[0]) >= 0) {
    along =
        reduced[0].size >= kMinDense || (loop::count(kept) < kMinDense && lead_with_long(reduced));
  }
  if (along) {
    if (count < kFillsACall) lead_with_long(kept);
    return;
  }
  if (innermost) {
    lead_with_long(kept);
    return;
  }
  if (kept[0].size >= kManyColumns) return;
  const int64_t rows = kMinDense * std::max<int64_t>(kMinDense / kept[0].size, 1);
  const int64_t wide_rows = reduced[0].size / rows;
  if (wide_rows >= kWorthFolding || (wide_rows > 0 && loop::count(kept) < kMinDense)) {
    fold = rows;
  } else {
    lead_with_long(kept);
  }
}

void ReducePlan::cut_leaves(int64_t depth) {
  // This many results make a kernel call worth its overhead, however short their runs.
  constexpr int64_t kManyResults = 8;

  if (count == 0) return;
  // Folded rows are staged whole, so a leaf of them must fit the buffer.
  if (fold > 1) depth = std::min(depth, kStagedElements / (fold * kept[0].size));
  leaf_size0 = along ? kStagedElements : depth * fold;
  cuts0 = count_cuts(reduced[0].size, leaf_size0, along ? kMinDense : 1);
  // N x C x H x W reduced over N, H and W, with H * W = 49: a kernel call for one run of 49 would
  // be all overhead. With many channels, a call takes one run of each, which follow each other in
  // memory. With few, a leaf takes the runs of several samples.
  const bool many_results_between_runs =
      loop::compare(kept[0], reduced[1]) < 0 && kept[0].size >= kManyResults;
  if (along && !many_results_between_runs) {
    leaf_size1 = std::clamp<int64_t>(kStagedElements / reduced[0].size, 1, kMostAdditions);
  }
  cuts1 = count_cuts(reduced[1].size, leaf_size1, 1);
  leaves = cuts0 * cuts1 * (count / (reduced[0].size * reduced[1].size));
}

void ReducePlan::choose_group_size(const Problem& problem) {
  // A group of this size is still in L2 when a reduction makes its second pass.
  constexpr int64_t kCachedBytes = int64_t{128} << 10;
  // Of short rows. Fewer would not repay the set-up of a pass.
  constexpr int64_t kLeastTransposed = 256;
  // The tree holds an array of states for each level. The scratch memory has room for this many
  // levels of the largest group.
  constexpr int64_t kLevelsThatFit = 10;

  const int64_t levels = std::bit_width<uint64_t>(leaves);
  const int64_t most = kMaxGroup / (1 + (levels / kLevelsThatFit));
  if (fold > 1 || kept[0].size == 1) {
    group_size = kept[0].size;
  } else if (!along && !innermost) {
    group_size = most;  // Columns: the wider, the longer the streams that are read.
  } else {
    int64_t bytes = 0;
    for (const Array& input : problem.inputs) bytes += input.present ? size_of(input.type) : 0;
    const int64_t cached = kCachedBytes / bytes / std::max<int64_t>(count, 1);
    const int64_t leaf = std::max<int64_t>(std::min(leaf_size0, reduced[0].size) * leaf_size1, 1);
    const int64_t least = along ? kStagedElements / leaf : kLeastTransposed;
    group_size = std::clamp<int64_t>(std::max(cached, least), 1, most);
  }
}

Leaf ReducePlan::leaf(int64_t index) const {
  if (leaves == 1) return {{}, reduced[0].size, reduced[1].size};
  // Leaves come in memory order. If lead_with_long moved reduced[0] forward, reduced[1] lies
  // inside.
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

}  // namespace mylib::reduce
