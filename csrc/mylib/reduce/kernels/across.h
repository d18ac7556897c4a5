// The kernel for columns. Each result has one lane, and takes its elements in order.
#pragma once

#include <algorithm>

#include "mylib/reduce/kernels/states.h"
#include "mylib/simd/prefetch.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

// Takes a band of a few runs at a time over a panel of results, so that memory is read in a few
// long streams. Within a band it goes down one strip after another, with its states in registers.
template <class D, class In, class Lane>
class Across {
  using V = Vec<Lane>;
  using Ctx = ContextOf<D, In, V>;

  static constexpr int64_t kItem = sizeof(In);
  static constexpr int64_t kWidth = kLanesOf<V>;
  static constexpr int kVectors = 4;  // In a strip: enough to hide the latency of an addition.
  static constexpr int64_t kStrip = kVectors * kWidth;
  // Its states wait in L1 from one band to the next.
  static constexpr int64_t kPanel = 8192 / sizeof(Lane);
  // For each input. Hardware prefetchers follow about a dozen streams in all.
  static constexpr int64_t kBand = D::kInputs == 1 ? 8 : 4;

  using Strip = std::array<StateOf<D, V>, kVectors>;
  struct Lookahead {
    std::array<int64_t, D::kInputs> distances;
    bool to_l2;
  };

  // Wide runs are streams of their own, which share a core's prefetches. Narrow ones end too soon
  // for that, so they fetch the band below.
  static MYLIB_INLINE Lookahead look_ahead(const Block& block) {
    const bool wide = !block.bands_to_l2 && block.results * kItem >= kPrefetchDistance;
    Lookahead ahead{{}, block.bands_to_l2};
    unroll<D::kInputs>([&](int k) MYLIB_LAMBDA {
      ahead.distances[k] = wide ? block.ahead / 4 : kBand * block.in[k].run_stride;
    });
    return ahead;
  }

  // Takes runs [first, last) into N vectors of results, at `start` plus their offsets.
  template <int N>
  static MYLIB_INLINE void descend(const Block& block, StateOf<D, V>* states, int64_t start,
                                   const std::array<int64_t, N>& offsets, int64_t first,
                                   int64_t last, const Lookahead& ahead) {
    std::array<Ctx, N> contexts;
    unroll<N>([&](int v) MYLIB_LAMBDA {
      contexts[v] = context_across<D, In, V>(block, start + offsets[v]);
    });
    std::array<const char*, D::kInputs> in;
    unroll<D::kInputs>([&](int k) MYLIB_LAMBDA {
      in[k] = block.in[k].data + (first * block.in[k].run_stride) + (start * kItem);
    });
    int64_t run = first;
    do {
      for_vectors<D, N>([&](int v) MYLIB_LAMBDA { return contexts[v]; },
                        [&](int v, int k)
                            MYLIB_LAMBDA { return load_as<V, In>(in[k] + (offsets[v] * kItem)); },
                        [&](int v, auto... x) MYLIB_LAMBDA {
                          if constexpr (D::kIndexed)
                            contexts[v].position = splat<V>(static_cast<int>(run));
                          D::add(states[v], contexts[v], x...);
                        });
      unroll<D::kInputs>([&](int k) MYLIB_LAMBDA {
        ahead.to_l2 ? prefetch<N * kWidth * kItem, kToL2>(in[k], ahead.distances[k])
                    : prefetch<N * kWidth * kItem>(in[k], ahead.distances[k]);
        in[k] += block.in[k].run_stride;
      });
    } while (++run < last);
  }

  // A few runs make chains so short that the core overlaps those of neighbouring vectors by itself.
  // A few results would not fill a strip.
  static void shallow(const Block& arguments) {
    const Block block = arguments;  // A copy, which no store can alias.
    Outlet<D, In, V> outlet(block, block.positions.run_step);
    Lookahead ahead{};
    ahead.distances.fill(block.ahead);
    for (int64_t next = 0; next < block.results; next += kWidth) {
      const int64_t start = std::min(next, block.results - kWidth);
      StateOf<D, V> state = D::template identity<V>();
      descend<1>(block, &state, start, {0}, 0, block.runs, ahead);
      outlet.take(start, &state);
    }
    outlet.close();
  }

  // A few long planes: one band, whose states need not be saved, and results that are stored a
  // strip at a time. Needs a whole strip.
  static void planes(const Block& arguments) {
    const Block block = arguments;
    Outlet<D, In, V> outlet(block, block.positions.run_step);
    const Lookahead ahead = look_ahead(block);
    for (int64_t next = 0; next < block.results; next += kStrip) {
      const int64_t start = std::min(next, block.results - kStrip);
      Strip strip;
      unroll<kVectors>([&](int v) MYLIB_LAMBDA { strip[v] = D::template identity<V>(); });
      descend<kVectors>(block, strip.data(), start, {0, kWidth, 2 * kWidth, 3 * kWidth}, 0,
                        block.runs, ahead);
      outlet.template take<kVectors>(start, strip.data());
    }
  }

  // The last strip overlaps the one before it. In a block narrower than a strip, its vectors do.
  static void deep(const Block& arguments) {
    const Block block = arguments;
    Outlet<D, In, V> outlet(block, block.positions.run_step);
    const auto offset = [&](int v)
                            MYLIB_LAMBDA { return std::min(v * kWidth, block.results - kWidth); };
    std::array<int64_t, kVectors> offsets;
    unroll<kVectors>([&](int v) MYLIB_LAMBDA { offsets[v] = offset(v); });
    const int64_t last_start = std::max<int64_t>(block.results - kStrip, 0);
    // A block of a strip or two has no long streams to keep to.
    const int64_t band = block.results <= 2 * kStrip ? block.runs : kBand;
    const Lookahead ahead = look_ahead(block);
    std::array<Strip, kPanel / kStrip> all_saved;
    for (int64_t panel = 0; panel < block.results; panel += kPanel) {
      const int64_t end = std::min(panel + kPanel, block.results);
      for (int64_t first = 0; first < block.runs; first += band) {
        const int64_t last = std::min(first + band, block.runs);
        Strip* saved = all_saved.data();
        for (int64_t next = panel; next < end; next += kStrip, ++saved) {
          const int64_t start = std::min(next, last_start);
          Strip strip;
          unroll<kVectors>([&](int v) MYLIB_LAMBDA {
            strip[v] = first == 0 ? D::template identity<V>() : (*saved)[v];
          });
          descend<kVectors>(block, strip.data(), start, offsets, first, last, ahead);
          unroll<kVectors>([&](int v) MYLIB_LAMBDA { (*saved)[v] = strip[v]; });
          if (last < block.runs) continue;
#pragma GCC unroll 1
          for (int v = 0; v < kVectors; ++v) outlet.take(start + offset(v), &(*saved)[v]);
        }
      }
    }
    outlet.close();
  }

 public:
  // Needs a whole vector of results.
  static void run(const Block& block) {
    constexpr int64_t kShallow = 3;
    if constexpr (kHasExtras<D> && !kWorksInBatches<D>) {
      if (block.runs <= kShallow || block.results <= 2 * kWidth) return shallow(block);
    }
    // One that only compares does so little for each element that the steps between would show.
    if constexpr (kHasExtras<D> && D::kExact && !D::kIndexed) {
      if (block.runs <= kBand && block.results >= kStrip) return planes(block);
    }
    deep(block);
  }
};

template <class D, class In>
void across(const Block& block) {
  using Narrow = D::template NarrowLane<In>;
  if constexpr (kHasExtras<D> && !std::is_void_v<Narrow>) {
    if (block.results >= kLanesOf<Vec<Narrow>>) return Across<D, In, Narrow>::run(block);
  }
  Across<D, In, typename D::template Lane<In>>::run(block);
}

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
