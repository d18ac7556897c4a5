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

// Shorter rows are faster side by side than one at a time, since a row ends by combining its lanes.
// That costs more where a state has an index too. Splitting and widening two inputs costs more too.
constexpr int64_t kLongRow = kMostAdditions + 1;
constexpr int64_t kLongRowOfFloatPairs = 41;
constexpr int64_t kLongRowWithPositions = (2 * kMostAdditions) + 1;

// Narrower rows give the kernels `across` too little to do between two steps down.
constexpr int64_t kManyColumns = 64;

// A kernel call for a plane of fewer elements is mostly overhead, so it is better to gather results
// or rows from afar. It takes more if it has to be staged.
constexpr int64_t kFillsAPlane = 32;
constexpr int64_t kFillsAStagedPlane = 256;

std::string as_text(std::span<const int64_t> sizes) {
  std::string list;
  for (const int64_t size : sizes) list += (list.empty() ? "" : ", ") + std::to_string(size);
  return "[" + list + "]";
}

bool fills_a_vector(const Dim& dim) { return dim.size >= kMinDense; }

// Brings the innermost dimension that fills a vector to the front. Returns whether there is one.
bool lead_with_long(loop::Dims<kOperands>& dims) {
  const auto found = std::ranges::find_if(dims, fills_a_vector);
  if (found != dims.end()) std::rotate(dims.begin(), found, found + 1);
  return found != dims.end();
}

// The last leaf absorbs a tail shorter than `least`.
int64_t count_cuts(int64_t size, int64_t leaf, int64_t least) {
  return size <= leaf ? 1 : ceil_div(size - least + 1, leaf);
}

// While a plan is made, the `per_result` arrays are operands too.
constexpr size_t kPerResult = kOperands;
using FullDim = loop::Dim<kOperands + kMaxOutputs>;
using FullDims = loop::Dims<kOperands + kMaxOutputs>;

// With N of the operands, from `first` on.
template <size_t N>
loop::Dim<N> narrowed(const FullDim& dim, size_t first) {
  loop::Dim<N> some{dim.size};
  std::copy_n(dim.stride.begin() + first, N, some.stride.begin());
  return some;
}

// Aligns the array's dimensions with the problem's from the right. The kernels trust the strides,
// so an array that does not broadcast is refused here.
void read_strides(const Problem& problem, const Array& array, size_t operand, FullDims& dims) {
  if (!array.present()) return;
  const bool per_result = operand >= kPerResult;
  const bool lacks_reduced = per_result && array.sizes.size() < problem.sizes.size();
  size_t own = array.sizes.size();
  for (size_t d = problem.sizes.size(); d-- > 0 && own > 0;) {
    const bool is_reduced = contains(problem.reduced, d);
    if (is_reduced && lacks_reduced) continue;
    if (array.sizes[own - 1] != 1 && array.sizes[own - 1] != dims[d].size) break;
    if (array.sizes[--own] != 1 && !(is_reduced && per_result))
      dims[d].stride[operand] = array.strides[own] * size_of(array.type);
  }
  if (own > 0) {
    throw std::runtime_error("mylib: a tensor of shape " + as_text(array.sizes) +
                             " does not fit a reduction of shape " + as_text(problem.sizes));
  }
}

FullDims dims_of(const Problem& problem, Positions positions) {
  FullDims dims(problem.sizes.size());
  int64_t step = positions == Positions::kCounted ? 1 : 0;
  for (size_t d = dims.size(); d-- > 0;) {
    dims[d].size = problem.sizes[d];
    if (!contains(problem.reduced, d)) continue;
    dims[d].stride[kPosition] = step;
    step *= problem.sizes[d];
  }
  for (size_t k = 0; k < kMaxInputs; ++k) read_strides(problem, problem.inputs[k], k, dims);
  for (size_t k = 0; k < kMaxOutputs; ++k) {
    read_strides(problem, problem.per_element[k], kPerElement + k, dims);
    read_strides(problem, problem.per_result[k], kPerResult + k, dims);
  }
  return dims;
}

// Whether a step along the dimension is so many elements, in every input.
bool is_dense(const Problem& problem, const Dim& dim, int64_t elements = 1) {
  for (size_t k = 0; k < kMaxInputs && problem.inputs[k].present(); ++k) {
    if (dim.stride[k] != elements * size_of(problem.inputs[k].type)) return false;
  }
  return true;
}

bool is_expanded(const FullDim& dim) {
  return dim.size > 1 && std::all_of(dim.stride.begin(), dim.stride.begin() + kMaxInputs,
                                     [](int64_t stride) { return stride == 0; });
}

}  // namespace

ReducePlan::ReducePlan(const Problem& problem, Positions positions) {
  const FullDims dims = dims_of(problem, positions);
  // An output of the full size has to visit every element.
  // And states hold a position in a double, so it must stay in reach of what can be read.
  constexpr int64_t kMostPositions = int64_t{1} << 52;
  const bool far = std::ranges::any_of(
      dims, [](const FullDim& dim) { return dim.size * dim.stride[kPosition] > kMostPositions; });
  const bool may_leave_out = !writes_elements(problem) && !far;
  FullDims of_results;
  for (size_t k = 0; k < kMaxInputs; ++k) {
    int64_t elements = 1;
    for (const FullDim& dim : dims) {
      extents[k] += (dim.size - 1) * dim.stride[k];
      if (dim.stride[k] != 0) elements *= dim.size;
    }
    has_gaps |= extents[k] / size_of(problem.inputs[k].type) >= elements;
  }
  reduced.reserve(dims.size() + 2);
  for (size_t d = dims.size(); d-- > 0;) {
    const FullDim& dim = dims[d];
    const bool left_out = may_leave_out && is_expanded(dim);
    if (contains(problem.reduced, d)) {
      (left_out ? repeats : count) *= dim.size;
      if (!left_out) reduced.push_back(narrowed<kOperands>(dim, 0));
    } else if (left_out) {
      copies.push_back(narrowed<kMaxOutputs>(dim, kPerResult));
    } else if (dim.size > 1) {
      of_results.push_back(dim);
    }
  }
  loop::simplify(reduced);
  loop::order(of_results);
  kept.reserve(of_results.size() + 2);
  placed.reserve(of_results.size() + 2);
  for (const FullDim& dim : of_results) {
    kept.push_back(narrowed<kOperands>(dim, 0));
    placed.push_back(narrowed<kMaxOutputs>(dim, kPerResult));
  }
  loop::merge(kept);
  innermost = std::ranges::none_of(reduced, [&](const Dim& dim) {
    return std::ranges::any_of(kept,
                               [&](const Dim& other) { return loop::compare(other, dim) < 0; });
  });
  loop::pad(kept, 2);
  loop::pad(reduced, 2);
  // No order changes a position, so a few rows need not go the way that they would in a batch.
  const int64_t with_positions = loop::count(kept) < kMinDense ? kMinDense : kLongRowWithPositions;
  const bool float_pairs =
      problem.inputs[0].type == Type::kF32 && problem.inputs[1].type == Type::kF32;
  const int64_t plain = float_pairs ? kLongRowOfFloatPairs : kLongRow;
  choose_walk(problem, positions == Positions::kCounted ? with_positions : plain);
  loop::merge(placed);
  loop::pad(placed, 2);
  cut_leaves(is_half(problem.inputs[0].type) ? kMostFloat32Additions : kMostAdditions);
  choose_groups(problem);
}

// Needs `placed` to be unmerged, so that the parts of a dimension can move with it.
bool ReducePlan::lead_with_many_results() {
  const auto found = std::ranges::find_if(kept, fills_a_vector);
  if (found == kept.end()) return false;
  auto first = placed.begin();
  auto last = first;
  for (auto dim = kept.begin(); dim <= found; ++dim) {
    first = last;
    for (int64_t size = 1; size < dim->size; ++last) size *= last->size;
  }
  std::rotate(placed.begin(), first, last);
  return lead_with_long(kept);
}

bool ReducePlan::goes_along(int64_t long_row) {
  if (innermost) return count >= long_row && lead_with_long(reduced);
  if (loop::compare(kept[0], reduced[0]) < 0) return false;
  if (fills_a_vector(reduced[0])) return true;
  const int64_t widest = std::ranges::max(kept, {}, &Dim::size).size;
  return widest < kManyColumns && widest * reduced[0].size < kFillsAStagedPlane &&
         lead_with_long(reduced);
}

void ReducePlan::choose_fold(const Problem& problem) {
  constexpr int64_t kLeastPadded = 6;  // Fewer columns would leave a vector nearly all padding.
  // Wider rows would leave room for too few of them in a leaf.
  constexpr int64_t kWidestFolded = 256;
  // Folded rows are combined once more at the end, which takes this many wide rows to repay: more
  // where the columns would fill a vector as they are.
  constexpr int64_t kWorthFolding = 8;
  constexpr int64_t kWorthFoldingVectors = 64;

  const int64_t columns = kept[0].size;
  if (columns >= kManyColumns) return;
  // A reduction can read narrow columns where they lie, with whatever follows them as padding.
  const bool in_place =
      columns >= kLeastPadded && is_dense(problem, kept[0]) && !writes_elements(problem);
  if (columns * reduced[0].size < (in_place ? kFillsAPlane : kFillsAStagedPlane)) {
    if (lead_with_many_results()) return;
    lead_with_long(reduced);
  }
  const int64_t rows = reduced[0].size;
  if (in_place && (rows < kMostAdditions || !is_dense(problem, reduced[0], columns))) return;
  const auto least = static_cast<int64_t>(std::bit_ceil<uint64_t>(ceil_div(kMinDense, columns)));
  const int64_t most = rows / (columns < kMinDense ? kWorthFolding : kWorthFoldingVectors);
  fold = static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::clamp(most, least, kWidestFolded / columns)));
}

void ReducePlan::choose_walk(const Problem& problem, int64_t long_row) {
  // A result with fewer elements is too little for a kernel call, so it needs many neighbours.
  constexpr int64_t kFillsACall = 1024;

  if (goes_along(long_row)) {
    walk = Walk::kAlong;
    if (count < kFillsACall) lead_with_many_results();
    return;
  }
  const bool dense_rows = is_dense(problem, reduced[0]);
  walk = dense_rows ? Walk::kShortRows : Walk::kAcross;
  if (innermost || dense_rows) {
    lead_with_many_results();
  } else {
    choose_fold(problem);
  }
}

bool ReducePlan::transposes() const {
  return walk == Walk::kAlong && reduced[1].size < kMinDense &&
         loop::compare(reduced[1], reduced[0]) < 0;
}

void ReducePlan::cut_leaves(int64_t depth) {
  // This many results make a kernel call worth its overhead, however short their runs.
  constexpr int64_t kManyResults = 8;

  if (count == 0) return;
  const bool along = walk == Walk::kAlong;
  // Folded rows are staged whole, so a leaf of them must fit the buffer.
  if (fold > 1) depth = std::min(depth, kStagedElements / (fold * kept[0].size));
  leaf_size0 =
      along ? (kStagedElements / (transposes() ? reduced[1].size : 1)) & -kMinDense : depth * fold;
  cuts0 = count_cuts(reduced[0].size, leaf_size0, along ? kMinDense : 1);
  // N x C x H x W reduced over N, H and W, with H * W = 49: a kernel call for one run of 49 would
  // be all overhead. With many channels, a call takes one run of each, which follow each other in
  // memory. With few, a leaf takes the runs of several samples.
  const bool many_results_between_runs =
      loop::compare(kept[0], reduced[1]) < 0 && kept[0].size >= kManyResults;
  if (transposes()) {
    leaf_size1 = reduced[1].size;
  } else if (along && !many_results_between_runs) {
    leaf_size1 = std::clamp<int64_t>(kStagedElements / reduced[0].size, 1, kMostAdditions);
  }
  cuts1 = count_cuts(reduced[1].size, leaf_size1, 1);
  leaves = cuts0 * cuts1 * (count / (reduced[0].size * reduced[1].size));
}

void ReducePlan::choose_groups(const Problem& problem) {
  // A group of this size is still in L2 when a reduction makes its second pass.
  constexpr int64_t kCachedBytes = int64_t{128} << 10;
  // Of short rows. Fewer would not repay the set-up of a pass.
  constexpr int64_t kLeastShortRows = 256;
  // The tree holds an array of states for each level. The scratch memory has room for this many
  // levels of the largest group.
  constexpr int64_t kLevelsThatFit = 10;

  group_width = kept[0].size;
  if (kept[0].size * kept[1].size == 1) return;
  const int64_t levels = std::bit_width<uint64_t>(leaves);
  const int64_t most = (kMaxGroup / (1 + (levels / kLevelsThatFit))) & -kMinDense;
  int64_t bytes = 0;
  for (const Array& input : problem.inputs) bytes += input.present() ? size_of(input.type) : 0;
  const int64_t cached = std::min(kCachedBytes / bytes / std::max<int64_t>(count, 1), most);
  if (walk == Walk::kAlong) {
    const int64_t leaf = std::max<int64_t>(std::min(leaf_size0, reduced[0].size) * leaf_size1, 1);
    group_width = std::clamp<int64_t>(std::max(cached, kStagedElements / leaf), 1, most);
  } else if (innermost) {
    group_width = std::min(std::max(cached & -kMinDense, kLeastShortRows), most);
  } else if (fold == 1) {
    group_width = most;  // Columns: the wider, the longer the streams that are read.
  }
  if (cached >= 2 * kept[0].size) group_planes = cached / kept[0].size;
}

Leaf ReducePlan::leaf(int64_t index) const {
  if (leaves == cuts0) {  // The usual case, which needs no division.
    Leaf leaf{{},
              index + 1 == cuts0 ? reduced[0].size - (index * leaf_size0) : leaf_size0,
              reduced[1].size};
    loop::advance(leaf.offsets, reduced[0], index * leaf_size0);
    return leaf;
  }
  // Leaves come in memory order. After lead_with_long, reduced[1] may lie inside reduced[0].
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
