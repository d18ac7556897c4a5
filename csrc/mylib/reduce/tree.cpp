// The tree over the leaves of a pass, and its division among threads.
#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

#include "mylib/parallel/parallel.h"
#include "mylib/reduce/overflow.h"
#include "mylib/reduce/pass.h"

namespace mylib::reduce {
namespace {

using detail::ceil_div;

// Kernels work in whole vectors, so they may touch this many states past their count.
constexpr int64_t kOverrun = kMinDense;

int64_t pitch_for(int64_t count) { return (count + (2 * kOverrun) - 1) & -kOverrun; }

// Leftover bits there could be subnormal numbers, which are slow to add.
void zero_overrun(States states, int slots, int64_t count) {
  for (int slot = 0; slot < slots; ++slot) std::fill_n(states[slot] + count, kOverrun, 0.0);
}

// A whole subtree from one call of the kernel, which spares a long row most of its overhead. At
// each level every state takes in a later one, and those that the tree needs are among them.
void reduce_alike(const Pass& pass, States into, int64_t first, int64_t last) {
  const int64_t count = last - first;
  memory::Scratch scratch;
  const States states = take_states(scratch, pass.kernels, count);
  feed_alike(pass, first, last, states);
  for (int64_t step = 1; step < count; step *= 2)
    pass.kernels.combine(states, states.from(step), count - step);
  for (int slot = 0; slot < pass.kernels.slots; ++slot) std::copy_n(states[slot], 1, into[slot]);
}

// Whether these states, or another thread's, have settled every result of the pass.
bool has_ended(const Pass& pass, States states) {
  EarlyEnd* end = pass.early_end;
  if (end == nullptr) return false;
  const auto is_settled = [&](double bits) {
    return (std::bit_cast<int64_t>(bits) == 0) == (end->settled_by == SettledBy::kZero);
  };
  if (std::all_of(states[0], states[0] + pass.group.size(), is_settled)) end->reached = true;
  return end->reached;
}

}  // namespace

States take_states(memory::Scratch& scratch, const Kernels& kernels, int64_t count) {
  const States states{scratch.take<double>(pitch_for(count) * kernels.slots), pitch_for(count),
                      kernels.state};
  zero_overrun(states, kernels.slots, count);
  return states;
}

// The left subtree always has a power of two of leaves, so any aligned run of 2^k leaves is a
// subtree, and threads can take such runs.
void reduce_leaves(const Pass& pass, States into, int64_t first, int64_t last) {
  if (last - first == 1) return feed(pass, first, into);
  constexpr int64_t kMostAlike = 16;
  if (last - first <= kMostAlike && std::has_single_bit<uint64_t>(last - first) &&
      are_alike(pass, first, last))
    return reduce_alike(pass, into, first, last);
  const auto middle = first + static_cast<int64_t>(std::bit_floor<uint64_t>(last - first - 1));
  reduce_leaves(pass, into, first, middle);
  if (has_ended(pass, into)) return;
  memory::Scratch scratch;
  const States later = take_states(scratch, pass.kernels, pass.group.size());
  reduce_leaves(pass, later, middle, last);
  pass.kernels.combine(into, later, pass.group.size());
}

bool reduce_leaves_in_parallel(const Pass& pass, States into, int64_t leaves) {
  // More subtrees than workers even out the load. But each keeps its states until all are done, so
  // a wide group gets fewer.
  constexpr int64_t kWideGroup = 128;
  constexpr int64_t kSubtreesPerWorker = 16;
  constexpr int64_t kWideSubtreesPerWorker = 4;

  const Kernels& kernels = pass.kernels;
  const int64_t results = pass.group.size();
  const int64_t most =
      worker_count() * (results > kWideGroup ? kWideSubtreesPerWorker : kSubtreesPerWorker);
  const auto size = static_cast<int64_t>(std::bit_ceil<uint64_t>(ceil_div(leaves, most)));
  const int64_t subtrees = ceil_div(leaves, size);
  const int64_t pitch = pitch_for(results);
  const auto memory = std::make_unique_for_overwrite<double[]>(subtrees * kernels.slots * pitch);
  const auto states = [&](int64_t i) {
    return i == 0 ? into : States{memory.get() + (i * kernels.slots * pitch), pitch, kernels.state};
  };
  // A thread takes its subtrees as few larger ones, so that few states cross to another core.
  std::vector<uint8_t> filled(subtrees);
  std::atomic<bool> overflowed = false;
  const auto take = [&](int64_t first, int64_t last) {
    const OverflowWatch watch(kernels.may_overflow);
    for (int64_t i = first, span = 1; i < last; i += span, span = 1) {
      while (i % (2 * span) == 0 && i + span < last && std::min(i + (2 * span), subtrees) <= last)
        span *= 2;
      zero_overrun(states(i), kernels.slots, results);
      reduce_leaves(pass, states(i), i * size, std::min((i + span) * size, leaves));
      filled[i] = 1;
    }
    if (watch.has_seen_one()) overflowed = true;
  };
  parallel_for(0, subtrees, work_of(pass), take);
  for (int64_t step = 1; step < subtrees; step *= 2) {
    for (int64_t i = 0; i + step < subtrees; i += 2 * step) {
      if (filled[i + step] != 0) kernels.combine(states(i), states(i + step), results);
    }
  }
  return overflowed;
}

// By doubling, as a power is found by squaring.
void repeat_states(const Kernels& kernels, States states, int64_t count, uint64_t repeats) {
  memory::Scratch scratch;
  const States once = take_states(scratch, kernels, count);
  for (int slot = 0; slot < kernels.slots; ++slot) std::copy_n(states[slot], count, once[slot]);
  for (uint64_t bit = std::bit_floor(repeats) / 2; bit > 0; bit /= 2) {
    kernels.combine(states, states, count);
    if ((repeats & bit) != 0) kernels.combine(states, once, count);
  }
}

}  // namespace mylib::reduce
