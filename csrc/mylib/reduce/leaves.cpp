// Turns one leaf of a pass into the blocks that its kernels take.
#include <algorithm>
#include <cstring>

#include "mylib/base/cache.h"
#include "mylib/copy/copy.h"
#include "mylib/reduce/pass.h"

namespace mylib::reduce {
namespace {

// Where there is a choice, staging takes this many elements at a time, which then stay in L1.
constexpr int64_t kBatchElements = kStagedElements / 2;

// An array that a pass touches, at the start of a leaf.
struct Side {
  char* data;
  Type type;
  // In bytes: along the plan's reduced[0], reduced[1] and kept[0].
  int64_t element_stride;
  int64_t run_stride;
  int64_t result_stride;
};

// The inputs, and then the output of a map.
struct Sides {
  std::array<Side, kMaxInputs + 1> all;
  int inputs;
  int count = 0;

  Sides(const Pass& pass, const Leaf& leaf) : inputs(pass.kernels.inputs) {
    const ReducePlan& plan = pass.plan;
    const auto add = [&](const Array& array, size_t k) {
      all[count++] = {array.data + (pass.origin[k] + leaf.offsets[k]), array.type,
                      plan.reduced[0].stride[k], plan.reduced[1].stride[k], plan.kept[0].stride[k]};
    };
    for (int k = 0; k < inputs; ++k) add(pass.problem.inputs[k], k);
    if (pass.is_map()) add(pass.problem.per_element[pass.output], kPerElement + pass.output);
  }

  Block::Array& in(Block& block, int k) const { return k < inputs ? block.in[k] : block.out; }
};

// A block of the results from `first` on, with its arrays still to be set.
Block block_from(const Pass& pass, int64_t first, States into, int64_t results, int64_t runs,
                 int64_t length, Block::Positions positions) {
  return {results,
          runs,
          length,
          {},
          {},
          pass.is_map() ? States() : into.from(first),
          coefficients_from(pass.coefficients, first),
          positions};
}

void feed_along(const Pass& pass, const Leaf& leaf, States into) {
  const Sides sides(pass, leaf);
  const int64_t item = size_of(pass.type);
  const int64_t elements = leaf.size0 * leaf.size1;

  memory::Scratch scratch;
  int64_t batch = pass.results;
  std::array<copy::Buffer, kMaxInputs + 1> buffers{};
  for (int k = 0; k < sides.count; ++k) {
    if (sides.all[k].type == pass.type && sides.all[k].element_stride == item) continue;
    batch = std::clamp<int64_t>(kBatchElements / elements, 1, pass.results);
    buffers[k] = {scratch.take(batch * elements * item), pass.type, leaf.size0};
  }

  for (int64_t first = 0; first < pass.results; first += batch) {
    Block block =
        block_from(pass, first, into, std::min(batch, pass.results - first), leaf.size1, leaf.size0,
                   {leaf.offsets[kPosition], pass.plan.reduced[0].stride[kPosition],
                    pass.plan.reduced[1].stride[kPosition]});
    copy::View view{};
    copy::Extent extent{};
    for (int k = 0; k < sides.count; ++k) {
      const Side& side = sides.all[k];
      char* data = side.data + (first * side.result_stride);
      if (buffers[k].data == nullptr) {
        sides.in(block, k) = {data, side.run_stride, side.result_stride};
        continue;
      }
      // An input that all the results share, such as a query, is staged only once.
      const bool shared = side.result_stride == 0;
      sides.in(block, k) = {buffers[k].data, leaf.size0 * item, shared ? 0 : elements * item};
      view = {data, side.type, {side.element_stride, side.run_stride, side.result_stride}};
      extent = {leaf.size0, leaf.size1, shared ? 1 : block.results};
      if (k < sides.inputs && (first == 0 || !shared)) copy::to_buffer(buffers[k], view, extent);
    }
    pass.kernels.along(block);
    // The output came last, so the view is its own.
    const copy::Buffer& output = buffers[sides.inputs];
    if (output.data != nullptr) copy::from_buffer(view, output, extent);
  }
}

// In elements. Rows a multiple of 512 bytes apart would crowd into a few sets of the cache.
int64_t spread_pitch(int64_t width, int64_t item) {
  constexpr int64_t kCrowdingBytes = 512;
  return width + (width * item % kCrowdingBytes == 0 ? detail::kCacheLine / item : 0);
}

// Each run of a block is one row of the leaf, or as many side by side as the plan folds. The leaf
// must fill whole runs, or less than one.
void feed_across(const Pass& pass, const Leaf& leaf, States into) {
  const Sides sides(pass, leaf);
  const int64_t item = size_of(pass.type);
  const int64_t fold = pass.plan.fold;
  const int64_t side_by_side = std::min(fold, leaf.size0);
  const int64_t runs = fold == 1 ? leaf.size0 : leaf.size0 / side_by_side;
  const int64_t width = side_by_side * pass.results;

  // Whether a run of the block lies in the array just as the kernels want it.
  std::array<bool, kMaxInputs + 1> direct{};
  bool any_staged = false;
  for (int k = 0; k < sides.count; ++k) {
    const Side& side = sides.all[k];
    direct[k] = width >= kMinDense && side.type == pass.type &&
                (pass.results == 1 || side.result_stride == item) &&
                (side_by_side == 1 || side.element_stride == pass.results * item);
    any_staged = any_staged || !direct[k];
  }

  // Staging takes a range of the columns at a time, or if they are folded, all of them.
  const int64_t batches = any_staged && fold == 1 ? 1 + ((width * runs - 1) / kBatchElements) : 1;
  const auto edge = [&](int64_t b) {
    return b == batches ? width : (width * b / batches) & -kMinDense;
  };
  for (int64_t b = 0; b < batches; ++b) {
    const int64_t first = edge(b);
    const int64_t count = edge(b + 1) - first;
    const int64_t padded = std::max(count, kMinDense);
    const int64_t pitch = fold == 1 ? spread_pitch(padded, item) : padded;
    Block block =
        block_from(pass, first, into, padded, runs, 1,
                   {leaf.offsets[kPosition], 0, fold * pass.plan.reduced[0].stride[kPosition]});
    memory::Scratch scratch;
    copy::Buffer buffer{};
    copy::View view{};
    copy::Extent extent{};
    for (int k = 0; k < sides.count; ++k) {
      const Side& side = sides.all[k];
      char* data = side.data + (first * side.result_stride);
      if (direct[k]) {
        sides.in(block, k) = {data, fold * side.element_stride, item};
        continue;
      }
      // A row that all the runs share is staged only once.
      const bool shared = side.element_stride == 0;
      const int64_t bytes = runs * pitch * item;
      buffer = {scratch.take(bytes), pass.type, fold == 1 ? pitch : pass.results};
      sides.in(block, k) = {buffer.data, shared ? 0 : pitch * item, item};
      view = {data, side.type, {side.result_stride, side.element_stride}};
      extent = {fold == 1 ? count : pass.results, shared ? side_by_side : leaf.size0, 1};
      if (k == sides.inputs) continue;
      if (padded > count) std::memset(buffer.data, 0, bytes);
      copy::to_buffer(buffer, view, extent);
    }
    pass.kernels.across(block);
    // The output came last, so the buffer and the view are its own.
    if (pass.is_map() && !direct[sides.inputs]) copy::from_buffer(view, buffer, extent);
  }
}

// The rows that fill whole wide rows, and then the rest as one that is narrower.
void feed_folded(const Pass& pass, const Leaf& leaf, States into) {
  const int64_t left = leaf.size0 % pass.plan.fold;
  const int64_t whole = leaf.size0 - left;
  if (whole > 0) feed_across(pass, {leaf.offsets, whole, 1}, into);
  if (left == 0) return;
  Leaf rest{leaf.offsets, left, 1};
  loop::advance(rest.offsets, pass.plan.reduced[0], whole);
  if (pass.is_map()) return feed_across(pass, rest, into);
  memory::Scratch scratch;
  const States states = whole > 0 ? take_states(scratch, pass.kernels, pass.columns()) : into;
  feed_across(pass, rest, states);
  pass.kernels.clear(states.from(left * pass.results), pass.columns() - (left * pass.results));
  if (whole > 0) pass.kernels.combine(into, states, pass.columns());
}

}  // namespace

Feed feed_for(const ReducePlan& plan) {
  if (plan.along) return feed_along;
  return plan.fold == 1 ? feed_across : feed_folded;
}

}  // namespace mylib::reduce
