// Compiles the description of a reduction into its table of block kernels.
//
// The order of operations is the same on every instruction set. Along a run, the lanes come in
// granules of 64 bytes, whatever the hardware has: 8 sums in float64 are one vector on AVX-512 and
// two on AVX2, and element i goes to the same sum on both. Across runs, each result has one lane
// and takes its elements in order.
#pragma once

#include <algorithm>

#include "mylib/reduce/kernels/description.h"
#include "mylib/simd/prefetch.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

template <class D, class In>
class Reducer {
  using Lane = D::template Lane<In>;
  using Wide = std::conditional_t<std::is_floating_point_v<Lane>, double,
                                  std::conditional_t<sizeof(Lane) == 4, int64_t, Lane>>;
  using V = Vec<Lane>;
  using State = std::array<V, D::kSlots>;
  using Total = std::array<Vec<Wide, 2>, D::kSlots>;  // Only lane 0 counts.
  using Pointers = std::array<const char*, D::kInputs>;
  using Ctx = ContextOf<D, In, V>;

  static constexpr int64_t kItem = sizeof(In);
  static constexpr int kWidth = kLanesOf<V>;
  static constexpr int kGranule = 64 / sizeof(Lane);
  static constexpr int kVectors = kGranule / kWidth;  // In a granule.
  // Enough independent states to hide the latency of an addition, and few enough for the registers.
  static constexpr int kGranules = D::kSlots == 1 ? 4 : 2;
  static constexpr int64_t kStep = kGranules * kGranule;
  static constexpr bool kRounds = std::is_floating_point_v<Lane> && !D::kExact;
  // A run is taken in spans, after each of which the lanes are widened into the total. Lanes that
  // round must keep to the error bound. Others must not overflow: 2^14 products of bytes fit int32.
  static constexpr int64_t kAdditions = sizeof(Lane) == 8 ? kMostAdditions : kMostFloat32Additions;
  static constexpr int64_t kSpan = kRounds ? kStep * kAdditions : int64_t{1} << 14;

  using Granule = std::array<State, kVectors>;

 public:
  static constexpr Kernels kernels() {
    return {.inputs = D::kInputs,
            .along = along,
            .across = across,
            .may_overflow = std::is_same_v<In, BFloat16> && kRounds,
            .slots = D::kSlots,
            .state = type_of<Wide>(),
            .indexed = D::kIndexed,
            .clear = clear,
            .combine = combine};
  }

 private:
  template <class Load>
  static MYLIB_INLINE void add(State& state, const Ctx& context, const Pointers& in, int64_t at,
                               Load load) {
    with_inputs<D::kInputs>([&](int k) MYLIB_LAMBDA { return load(in[k] + (at * kItem)); },
                            [&](auto... x) MYLIB_LAMBDA { D::add(state, context, x...); });
  }

  static MYLIB_INLINE void add(State& state, const Ctx& context, const Pointers& in, int64_t at) {
    add(state, context, in, at, [](const char* from) MYLIB_LAMBDA { return load_as<V, In>(from); });
  }

  // Takes the next vector along a run.
  static MYLIB_INLINE void step(State& state, Ctx& context, const Pointers& in, int64_t at) {
    add(state, context, in, at);
    if constexpr (D::kIndexed) context.position += kWidth;
  }

  // Takes the next two granules. Narrow types are quicker to load in pairs: bfloat16 as the even
  // and the odd elements, and bytes in 16-bit lanes that are then summed two by two.
  static MYLIB_INLINE void step_two(Granule& first, Granule& second, Ctx& context,
                                    const Pointers& in, int64_t at) {
    if constexpr (std::is_same_v<In, BFloat16> && !D::kIndexed) {
      unroll<kVectors>([&](int v) MYLIB_LAMBDA {
        add(first[v], context, in, at + (2 * v * kWidth),
            [](const char* from) MYLIB_LAMBDA { return load_alternate<0>(from); });
        add(second[v], context, in, at + (2 * v * kWidth),
            [](const char* from) MYLIB_LAMBDA { return load_alternate<1>(from); });
      });
    } else if constexpr (kItem == 1 && !D::kExact) {
      unroll<kVectors>([&](int v) MYLIB_LAMBDA {
        add(first[v], context, in, at + (2 * v * kWidth),
            [](const char* from) MYLIB_LAMBDA { return load_as<Vec<int16_t>, In>(from); });
      });
    } else {
      unroll<kVectors>([&](int v) MYLIB_LAMBDA { step(first[v], context, in, at + (v * kWidth)); });
      unroll<kVectors>(
          [&](int v) MYLIB_LAMBDA { step(second[v], context, in, at + kGranule + (v * kWidth)); });
    }
  }

  // Halves a row of N states until one is left, in states[0].
  template <int N, class States, class Combine>
  static MYLIB_INLINE void halve(States& states, Combine combine) {
    if constexpr (N > 1) {
      unroll<N / 2>([&](int i) MYLIB_LAMBDA { combine(states[i], states[i + (N / 2)]); });
      halve<N / 2>(states, combine);
    }
  }

  // The same within a vector, into lane 0.
  template <int N>
  static MYLIB_INLINE void halve_lanes(State& state) {
    if constexpr (N > 1) {
      State upper;
      unroll<D::kSlots>([&](int slot)
                            MYLIB_LAMBDA { upper[slot] = exchange_lanes<N / 2>(state[slot]); });
      D::combine(state, upper);
      halve_lanes<N / 2>(state);
    }
  }

  // Elements [at, end) of a run, into lane 0. Needs end - at >= kGranule: the last granule overlaps
  // the one before it, and the lanes that would count twice keep their old state.
  static MYLIB_INLINE State span(Ctx context, const Pointers& in, int64_t at, int64_t end) {
    Granule sum;
    unroll<kVectors>([&](int v) MYLIB_LAMBDA { sum[v] = D::template identity<V>(); });
    if constexpr (D::kIndexed) context.position = iota<V>() + static_cast<Lane>(at);
    if (end - at >= kStep) {
      std::array<Granule, kGranules> sums;
      unroll<kGranules>([&](int g) MYLIB_LAMBDA { sums[g] = sum; });
      for (; at + kStep <= end; at += kStep) {
        unroll<D::kInputs>([&](int k) MYLIB_LAMBDA {
          prefetch<kStep * kItem>(in[k], (at * kItem) + kPrefetchDistance);
        });
        unroll<kGranules / 2>([&](int g) MYLIB_LAMBDA {
          step_two(sums[2 * g], sums[(2 * g) + 1], context, in, at + (2 * g * kGranule));
        });
      }
      halve<kGranules>(sums, [](Granule& a, const Granule& b) MYLIB_LAMBDA {
        unroll<kVectors>([&](int v) MYLIB_LAMBDA { D::combine(a[v], b[v]); });
      });
      sum = sums[0];
    }
    for (; at + kGranule <= end; at += kGranule) {
      unroll<kVectors>([&](int v) MYLIB_LAMBDA { step(sum[v], context, in, at + (v * kWidth)); });
    }
    if (at < end) {
      const V seen = splat<V>(static_cast<int>(kGranule - (end - at)));
      if constexpr (D::kIndexed) context.position -= seen;
      unroll<kVectors>([&](int v) MYLIB_LAMBDA {
        State next = sum[v];
        step(next, context, in, end - kGranule + (v * kWidth));
        const auto fresh = iota<V>() + static_cast<Lane>(v * kWidth) >= seen;
        unroll<D::kSlots>([&](int slot)
                              MYLIB_LAMBDA { sum[v][slot] = fresh ? next[slot] : sum[v][slot]; });
      });
    }
    halve<kVectors>(sum, [](State& a, const State& b) MYLIB_LAMBDA { D::combine(a, b); });
    halve_lanes<kWidth>(sum[0]);
    return sum[0];
  }

  static MYLIB_INLINE Wide widen(Lane value, int slot, int64_t origin, int64_t step) {
    if (D::kIndexed && slot == 1) {
      return static_cast<Wide>(origin) + (static_cast<Wide>(value) * static_cast<Wide>(step));
    }
    return value;
  }

  static void along(const Block& arguments) {
    const Block block = arguments;  // A copy, which no store can alias.
    for (int64_t result = 0; result < block.results; ++result) {
      const Ctx context = context_along<D, In, V>(block, result);
      Total total = D::template identity<Vec<Wide, 2>>();
      for (int64_t run = 0; run < block.runs; ++run) {
        Pointers in;
        unroll<D::kInputs>([&](int k) MYLIB_LAMBDA {
          in[k] = block.in[k].data + (result * block.in[k].result_stride) +
                  (run * block.in[k].run_stride);
        });
        for (int64_t at = 0, end = 0; at < block.length; at = end) {
          end = at + kSpan + kMinDense > block.length ? block.length : at + kSpan;
          const State state = span(context, in, at, end);
          Total part;
          unroll<D::kSlots>([&](int slot) MYLIB_LAMBDA {
            part[slot] = splat<Vec<Wide, 2>>(widen(
                state[slot][0], slot, block.positions.first + (run * block.positions.run_step),
                block.positions.element_step));
          });
          D::combine(total, part);
        }
      }
      unroll<D::kSlots>(
          [&](int slot) MYLIB_LAMBDA { store<Wide>(block.states[slot] + result, total[slot][0]); });
    }
  }

  // Takes a few runs at a time over all the results, so that memory is read in a few long streams.
  // A strip is kMinDense neighbouring results, whose states are in registers.
  static void across(const Block& arguments) {
    const Block block = arguments;
    constexpr int kStrip = kMinDense / kWidth;
    // For each input. Hardware prefetchers follow about a dozen streams in all.
    constexpr int64_t kStreams = D::kInputs == 1 ? 8 : 4;
    using Strip = std::array<State, kStrip>;
    std::array<Strip, kMaxGroup / kMinDense> saved;
    for (int64_t first = 0; first < block.runs; first += kStreams) {
      const int64_t last = std::min(first + kStreams, block.runs);
      // Prefetches what will be read next. That is the runs below, also after the end of a block as
      // deep as a whole leaf. A shallower block has all its runs, and the next one lies beside it.
      const bool runs_go_on = last < block.runs || block.runs >= kMostFloat32Additions;
      std::array<int64_t, D::kInputs> ahead;
      unroll<D::kInputs>([&](int k) MYLIB_LAMBDA {
        const int64_t stride = block.in[k].run_stride;
        ahead[k] = runs_go_on ? kStreams * stride : (block.results * kItem) - (first * stride);
      });
      for (int64_t s = 0; s * kMinDense < block.results; ++s) {
        const int64_t column = std::min(s * kMinDense, block.results - kMinDense);
        Strip strip;
        unroll<kStrip>([&](int v) MYLIB_LAMBDA {
          strip[v] = first == 0 ? D::template identity<V>() : saved[s][v];
        });
        for (int64_t run = first; run < last; ++run) {
          Pointers in;
          unroll<D::kInputs>([&](int k) MYLIB_LAMBDA {
            in[k] = block.in[k].data + (run * block.in[k].run_stride) + (column * kItem);
            prefetch<kMinDense * kItem>(in[k], ahead[k]);
          });
          unroll<kStrip>([&](int v) MYLIB_LAMBDA {
            Ctx context = context_across<D, In, V>(block, column + (v * kWidth));
            if constexpr (D::kIndexed) context.position = splat<V>(static_cast<int>(run));
            add(strip[v], context, in, v * kWidth);
          });
        }
        if (last < block.runs) {
          unroll<kStrip>([&](int v) MYLIB_LAMBDA { saved[s][v] = strip[v]; });
          continue;
        }
        unroll<D::kSlots>([&](int slot) MYLIB_LAMBDA {
          unroll<kStrip>([&](int v) MYLIB_LAMBDA {
            auto wide = widen_lanes<Wide>(strip[v][slot]);
            if (D::kIndexed && slot == 1) {
              for (auto& part : wide)
                part = static_cast<Wide>(block.positions.first) +
                       (part * static_cast<Wide>(block.positions.run_step));
            }
            unroll<wide.size()>([&](int part) MYLIB_LAMBDA {
              store(block.states[slot] + column + (v * kWidth) + (part * kWidth / 2), wide[part]);
            });
          });
        });
      }
    }
  }

  static void clear(States states, int64_t count) {
    const auto identity = D::template identity<Vec<Wide>>();
    for (int slot = 0; slot < D::kSlots; ++slot) {
      for (int64_t i = 0; i < count; ++i) store<Wide>(states[slot] + i, identity[slot][0]);
    }
  }

  // May touch the states up to the end of the last vector.
  static void combine(States into, States later, int64_t count) {
    using W = Vec<Wide>;
    for (int64_t i = 0; i < count; i += kLanesOf<W>) {
      std::array<W, D::kSlots> a;
      std::array<W, D::kSlots> b;
      unroll<D::kSlots>([&](int slot) MYLIB_LAMBDA {
        a[slot] = load<W>(into[slot] + i);
        b[slot] = load<W>(later[slot] + i);
      });
      D::combine(a, b);
      unroll<D::kSlots>([&](int slot) MYLIB_LAMBDA { store(into[slot] + i, a[slot]); });
    }
  }
};

template <class D>
inline constexpr Table kReduce =
    tabulate(typename D::Types(), []<class In>() { return Reducer<D, In>::kernels(); });

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
