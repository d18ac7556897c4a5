// The tree over the leaves of a pass, and its division among threads.
#include <algorithm>
#include <bit>
#include <memory>

#include "mylib/parallel/parallel.h"
#include "mylib/reduce/pass.h"

namespace mylib::reduce {
namespace {

using detail::ceil_div;

// `combine` works in whole vectors, so it may touch this many states past its count.
constexpr int64_t kOverrun = 8;

// Kernels fill at least kMinDense states.
int64_t pitch_for(int64_t count) {
  return (ceil_div(std::max(count, kMinDense), kOverrun) + 1) * kOverrun;
}

// Leftover bits there could be subnormal numbers, which are slow to add.
void zero_overrun(States states, int slots, int64_t count) {
  for (int slot = 0; slot < slots; ++slot) std::fill_n(states[slot] + count, kOverrun, 0.0);
}

}  // namespace

States take_states(memory::Scratch& scratch, const Kernels& kernels, int64_t count) {
  const States states{scratch.take<double>(pitch_for(count) * kernels.slots), pitch_for(count),
                      kernels.state};
  zero_overrun(states, kernels.slots, count);
  return states;
}

int64_t leaf_grain(const Pass& pass) {
  const int64_t elements = pass.results * ceil_div(pass.plan.count, pass.plan.leaves);
  return std::max<int64_t>(kGrainSize / elements, 1);
}

// The left subtree always has a power of two of leaves, so any aligned run of 2^k leaves is a
// subtree, and threads can take such runs.
void reduce_leaves(const Pass& pass, States into, int64_t first, int64_t last) {
  if (last - first == 1) return feed_for(pass.plan)(pass, pass.plan.leaf(first), into);
  const auto middle = first + static_cast<int64_t>(std::bit_floor<uint64_t>(last - first - 1));
  reduce_leaves(pass, into, first, middle);
  memory::Scratch scratch;
  const States later = take_states(scratch, pass.kernels, pass.columns());
  reduce_leaves(pass, later, middle, last);
  pass.kernels.combine(into, later, pass.columns());
}

void reduce_leaves_in_parallel(const Pass& pass, States into, int64_t leaves) {
  // More subtrees than workers even out the load. But each keeps its states until all are done, so
  // a wide group gets fewer.
  constexpr int64_t kWideGroup = 128;
  constexpr int64_t kSubtreesPerWorker = 16;
  constexpr int64_t kWideSubtreesPerWorker = 4;

  const Kernels& kernels = pass.kernels;
  const int64_t columns = pass.columns();
  const int64_t most =
      worker_count() * (columns > kWideGroup ? kWideSubtreesPerWorker : kSubtreesPerWorker);
  const auto size = static_cast<int64_t>(std::bit_ceil<uint64_t>(ceil_div(leaves, most)));
  const int64_t subtrees = ceil_div(leaves, size);
  const int64_t pitch = pitch_for(columns);
  const auto memory = std::make_unique_for_overwrite<double[]>(subtrees * kernels.slots * pitch);
  const auto states = [&](int64_t i) {
    return i == 0 ? into : States{memory.get() + (i * kernels.slots * pitch), pitch, kernels.state};
  };
  parallel_for(0, subtrees, std::max<int64_t>(leaf_grain(pass) / size, 1),
               [&](int64_t first, int64_t last) {
                 for (int64_t i = first; i < last; ++i) {
                   zero_overrun(states(i), kernels.slots, columns);
                   reduce_leaves(pass, states(i), i * size, std::min((i + 1) * size, leaves));
                 }
               });
  for (int64_t step = 1; step < subtrees; step *= 2) {
    for (int64_t i = 0; i + step < subtrees; i += 2 * step)
      kernels.combine(states(i), states(i + step), columns);
  }
}

void unfold(const Pass& pass, States folded) {
  const Kernels& kernels = pass.kernels;
  // The kernels gave each element the position of the first row in its wide row.
  for (int64_t i = 0, n = kernels.indexed ? pass.columns() : 0; i < n; ++i) {
    const int64_t shift = i / pass.results * pass.plan.reduced[0].stride[kPosition];
    double& index = folded[1][i];
    index = is_floating(folded.type) ? index + static_cast<double>(shift)
                                     : std::bit_cast<double>(std::bit_cast<int64_t>(index) + shift);
  }
  for (int64_t rows = pass.plan.fold; rows > 1; rows = (rows + 1) / 2) {
    memory::Scratch scratch;
    const int64_t count = rows / 2 * pass.results;
    const States upper = take_states(scratch, kernels, count + kOverrun);
    kernels.clear(upper.from(count), kOverrun);  // So that the overrun changes no state.
    for (int slot = 0; slot < kernels.slots; ++slot)
      std::copy_n(folded[slot] + ((rows + 1) / 2 * pass.results), count, upper[slot]);
    kernels.combine(folded, upper, count);
  }
}

}  // namespace mylib::reduce
