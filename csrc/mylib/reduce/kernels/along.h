// The kernel for long dense rows, which it takes one at a time.
//
// The order of operations is the same on every instruction set. The lanes come in granules of 64
// bytes, whatever the hardware has: 8 sums in float64 are one vector on AVX-512 and two on AVX2,
// and element i goes to the same sum on both.
#pragma once

#include <algorithm>

#include "mylib/reduce/kernels/states.h"
#include "mylib/simd/prefetch.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

inline constexpr int kGranuleBytes = 64;

template <class D, class In, class Lane>
class Along {
  using Wide = WideOf<Lane>;
  using V = Vec<Lane>;
  using State = StateOf<D, V>;
  using WideState = StateOf<D, Vec<Wide, 2>>;  // Only lane 0 counts.
  using Pointers = std::array<const char*, D::kInputs>;
  using Ctx = ContextOf<D, In, V>;

  static constexpr int64_t kItem = sizeof(In);
  static constexpr int kWidth = kLanesOf<V>;
  static constexpr int kGranule = kGranuleBytes / sizeof(Lane);
  static constexpr int kVectors = kGranule / kWidth;  // In a granule.
  static constexpr int kGranules = D::kGranules;
  static constexpr int64_t kStep = kGranules * kGranule;
  static constexpr bool kRounds = std::is_floating_point_v<Lane> && !D::kExact;
  // A run is taken in spans, after each of which the lanes are widened into the total. Lanes that
  // round must keep to the error bound. Others must not overflow: 2^14 products of bytes fit int32.
  // A single sum of float32 has bits to spare, which others such as a variance need for themselves.
  static constexpr int64_t kSpare = std::is_same_v<In, float> && D::kSlots == 1 ? 4 : 1;
  static constexpr int64_t kAdditions =
      sizeof(Lane) == 8 ? kSpare * kMostAdditions : kMostFloat32Additions;
  static constexpr int64_t kSpan = kRounds ? kStep * kAdditions : int64_t{1} << 14;

  using Granule = std::array<State, kVectors>;

  // Takes the next N vectors along a run, each into its own state.
  template <int N, class StateAt>
  static MYLIB_INLINE void step(StateAt state_at, Ctx& context, const Pointers& in, int64_t at) {
    for_vectors<D, N>([&](int) MYLIB_LAMBDA { return context; },
                      [&](int v, int k) MYLIB_LAMBDA {
                        return load_as<V, In>(in[k] + ((at + (v * kWidth)) * kItem));
                      },
                      [&](int v, auto... x) MYLIB_LAMBDA {
                        D::add(*state_at(v), context, x...);
                        if constexpr (D::kIndexed) context.position += kWidth;
                      });
  }

  // Takes the next kStep elements. Narrow types are quicker to load two granules at a time:
  // bfloat16 as the even and the odd elements, and bytes in 16-bit lanes that are then summed two
  // by two.
  static MYLIB_INLINE void step_all(std::array<Granule, kGranules>& sums, Ctx& context,
                                    const Pointers& in, int64_t at) {
    constexpr bool kAlternates = std::is_same_v<In, BFloat16> && !D::kIndexed;
    if constexpr (D::kOnlyAdds && kItem == 1 && !std::is_signed_v<In>) {
      unroll<kVectors>([&](int v) MYLIB_LAMBDA {
        D::add(sums[0][v], context, load_as<Vec<uint8_t>, In>(in[0] + at + (v * kVectorBytes)));
      });
    } else if constexpr (kAlternates || (kItem == 1 && !D::kExact)) {
      unroll<kGranules / 2 * kVectors>([&](int pair) MYLIB_LAMBDA {
        const auto add = [&](int granule, auto load) MYLIB_LAMBDA {
          State& state = sums[(pair / kVectors * 2) + granule][pair % kVectors];
          with_inputs<D::kInputs>(
              [&](int k)
                  MYLIB_LAMBDA { return load(in[k] + ((at + (2 * pair * kWidth)) * kItem)); },
              [&](auto... x) MYLIB_LAMBDA { D::add(state, context, x...); });
        };
        if constexpr (kAlternates) {
          add(0, [](const char* from) MYLIB_LAMBDA { return load_alternate<0>(from); });
          add(1, [](const char* from) MYLIB_LAMBDA { return load_alternate<1>(from); });
        } else {
          add(0, [](const char* from) MYLIB_LAMBDA { return load_as<Vec<int16_t>, In>(from); });
        }
      });
    } else {
      step<kGranules * kVectors>(
          [&](int v) MYLIB_LAMBDA { return &sums[v / kVectors][v % kVectors]; }, context, in, at);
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
  static MYLIB_INLINE State span(Ctx context, const Pointers& in, int64_t at, int64_t end,
                                 int64_t ahead) {
    Granule sum;
    unroll<kVectors>([&](int v) MYLIB_LAMBDA { sum[v] = D::template identity<V>(); });
    if constexpr (D::kIndexed) context.position = iota<V>() + static_cast<Lane>(at);
    if (end - at >= kStep) {
      std::array<Granule, kGranules> sums;
      unroll<kGranules>([&](int g) MYLIB_LAMBDA { sums[g] = sum; });
      for (; at + kStep <= end; at += kStep) {
        unroll<D::kInputs>(
            [&](int k) MYLIB_LAMBDA { prefetch<kStep * kItem>(in[k], (at * kItem) + ahead); });
        step_all(sums, context, in, at);
      }
      halve<kGranules>(sums, [](Granule& a, const Granule& b) MYLIB_LAMBDA {
        unroll<kVectors>([&](int v) MYLIB_LAMBDA { D::combine(a[v], b[v]); });
      });
      sum = sums[0];
    }
    for (; at + kGranule <= end; at += kGranule) {
      step<kVectors>([&](int v) MYLIB_LAMBDA { return &sum[v]; }, context, in, at);
    }
    if (at < end) {
      const V seen = splat<V>(static_cast<int>(kGranule - (end - at)));
      if constexpr (D::kIndexed) context.position -= seen;
      Granule next = sum;
      step<kVectors>([&](int v) MYLIB_LAMBDA { return &next[v]; }, context, in, end - kGranule);
      unroll<kVectors>([&](int v) MYLIB_LAMBDA {
        const auto fresh = iota<V>() + static_cast<Lane>(v * kWidth) >= seen;
        unroll<D::kSlots>(
            [&](int slot) MYLIB_LAMBDA { sum[v][slot] = fresh ? next[v][slot] : sum[v][slot]; });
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

 public:
  static void run(const Block& arguments) {
    const Block block = arguments;  // A copy, which no store can alias.
    for (int64_t result = 0; result < block.results; ++result) {
      const Ctx context = context_along<D, In, V>(block, result);
      WideState total = D::template identity<Vec<Wide, 2>>();
      for (int64_t run = 0; run < block.runs; ++run) {
        Pointers in;
        unroll<D::kInputs>([&](int k) MYLIB_LAMBDA {
          in[k] = block.in[k].data + (result * block.in[k].result_stride) +
                  (run * block.in[k].run_stride);
        });
        for (int64_t at = 0, end = 0; at < block.length; at = end) {
          end = at + kSpan + std::max<int64_t>(kGranule, kMinDense) > block.length ? block.length
                                                                                   : at + kSpan;
          const State state = span(context, in, at, end, block.ahead);
          WideState part;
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
};

template <class D, class In>
void along(const Block& block) {
  using Narrow = D::template NarrowLane<In>;
  if constexpr (kHasExtras<D> && D::kExact && !std::is_void_v<Narrow>) {
    if (block.length >= kLanesOf<Vec<Narrow, kGranuleBytes / sizeof(Narrow)>>)
      return Along<D, In, Narrow>::run(block);
  }
  Along<D, In, typename D::template Lane<In>>::run(block);
}

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
