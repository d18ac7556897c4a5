// The tree over the leaves of a sweep, and its division among threads.
#include "mylib/reduce/pass.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "mylib/parallel/parallel.h"

namespace mylib::drivers {
namespace {

using detail::ceil_div;
using kernels::States;

// Kernels fill at least kMinDense states, and `combine` may run a vector past any count.
int64_t pitch_for(int64_t count) { return (std::max(count, kernels::kMinDense) + 15) & -8; }

void copy_states(States to, States from, int slots, int64_t count) {
  for (int slot = 0; slot < slots; ++slot)
    std::memcpy(to[slot], from[slot], count * sizeof(double));
}

}  // namespace

States take_states(Scratch& scratch, const kernels::Kernels& kernels, int64_t count) {
  const States states{scratch.take<double>(pitch_for(count) * kernels.slots), pitch_for(count),
                      kernels.state};
  // Leftover bits there could be subnormal numbers, which are slow to add.
  for (int slot = 0; slot < kernels.slots; ++slot) std::fill_n(states[slot] + count, 8, 0.0);
  return states;
}

int64_t Sweep::leaf_grain() const {
  return std::max<int64_t>(kGrainSize / (results * ceil_div(plan.count, plan.leaves)), 1);
}

// Kernels across runs read a parameter for each column: of the folded rows, and of the padding.
Sweep Sweep::with_wide_params(Scratch& scratch) const {
  Sweep wide = *this;
  const int64_t width = std::max(columns(), kernels::kMinDense);
  if (plan.along || width == results) return wide;
  for (const double*& param : wide.params) {
    if (param == nullptr) continue;
    auto* repeated = scratch.take<double>(width);
    for (int64_t i = 0; i < width; ++i)
      repeated[i] = i < results ? param[i] : repeated[i - results];
    param = repeated;
  }
  return wide;
}

// The left subtree always has a power of two of leaves, so any aligned run of 2^k leaves is a
// subtree.
void Sweep::reduce_tree(States into, int64_t first, int64_t last) const {
  if (last - first == 1) return visit(first, into, nullptr);
  const auto middle = first + static_cast<int64_t>(std::bit_floor<uint64_t>(last - first - 1));
  reduce_tree(into, first, middle);
  Scratch scratch;
  const States later = take_states(scratch, kernels, columns());
  reduce_tree(later, middle, last);
  kernels.combine(into, later, columns());
}

void Sweep::reduce_in_parallel(States into, int64_t leaves) const {
  const int64_t most = worker_count() * (columns() <= 128 ? 16 : 4);
  const auto chunk = static_cast<int64_t>(std::bit_ceil<uint64_t>(ceil_div(leaves, most)));
  const int64_t chunks = ceil_div(leaves, chunk);
  const int64_t pitch = pitch_for(columns());
  const auto memory = std::make_unique_for_overwrite<double[]>(chunks * kernels.slots * pitch);
  const auto part = [&](int64_t i) {
    return i == 0 ? into : States{memory.get() + (i * kernels.slots * pitch), pitch, kernels.state};
  };
  parallel_for(0, chunks, std::max<int64_t>(leaf_grain() / chunk, 1),
               [&](int64_t first, int64_t last) {
                 for (int64_t i = first; i < last; ++i) {
                   for (int slot = 0; slot < kernels.slots; ++slot)
                     std::fill_n(part(i)[slot] + columns(), 8, 0.0);
                   reduce_tree(part(i), i * chunk, std::min((i + 1) * chunk, leaves));
                 }
               });
  for (int64_t step = 1; step < chunks; step *= 2) {
    for (int64_t i = 0; i + step < chunks; i += 2 * step)
      kernels.combine(part(i), part(i + step), columns());
  }
}

// Combines the rows that were laid side by side.
void Sweep::unfold(States folded) const {
  if (kernels.indexed) {
    for (int64_t i = 0; i < columns(); ++i) {
      const int64_t shift = i / results * plan.reduced[0].stride[kIndex];
      double& index = folded[1][i];
      index = is_floating(folded.type)
                  ? index + static_cast<double>(shift)
                  : std::bit_cast<double>(std::bit_cast<int64_t>(index) + shift);
    }
  }
  for (int64_t rows = plan.fold; rows > 1; rows = (rows + 1) / 2) {
    Scratch scratch;
    const int64_t count = rows / 2 * results;
    const States upper = take_states(scratch, kernels, count + 8);
    kernels.clear(upper.from(count), 8);  // What `combine` takes in past the count changes nothing.
    copy_states(upper, folded.from((rows + 1) / 2 * results), kernels.slots, count);
    kernels.combine(folded, upper, count);
  }
}

void Sweep::reduce(States into, int64_t leaves, bool parallel) const {
  if (leaves == 0) return kernels.clear(into, results);
  Scratch scratch;
  const Sweep wide = with_wide_params(scratch);
  const States states = plan.fold > 1 ? take_states(scratch, kernels, columns()) : into;
  if (parallel && leaves > leaf_grain()) {
    wide.reduce_in_parallel(states, leaves);
  } else {
    wide.reduce_tree(states, 0, leaves);
  }
  if (plan.fold == 1) return;
  unfold(states);
  copy_states(into, states, kernels.slots, results);
}

void Sweep::map(size_t output, bool parallel, const Sweep* next) const {
  if (plan.leaves == 0) return;
  Scratch scratch;
  const Sweep wide = with_wide_params(scratch);
  const Sweep next_wide = (next == nullptr ? wide : next->with_wide_params(scratch));
  const size_t next_output = output + 1;
  parallel_for(0, plan.leaves, parallel ? leaf_grain() : plan.leaves,
               [&](int64_t first, int64_t last) {
                 for (int64_t leaf = first; leaf < last; ++leaf) {
                   wide.visit(leaf, {}, &output);
                   if (next != nullptr) next_wide.visit(leaf, {}, &next_output);
                 }
               });
}

}  // namespace mylib::drivers
