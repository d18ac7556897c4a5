// Where the lanes of a reduction end: in states, or projected into results.
#pragma once

#include "mylib/reduce/kernels/description.h"
#include "mylib/simd/prefetch.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

// The 8-byte number that a state keeps for a lane.
template <class Lane>
using WideOf = std::conditional_t<std::is_floating_point_v<Lane>, double,
                                  std::conditional_t<(sizeof(Lane) < 8), int64_t, Lane>>;

template <class D, class V>
using StateOf = std::array<V, D::kSlots>;

// How many results D projects from states of type Wide. It may have none for integers, or at all.
template <class D, class Wide>
inline constexpr int kOutputs = [] {
  if constexpr (requires(StateOf<D, Vec<Wide>> state) { D::project(state, 0.0); }) {
    return std::tuple_size_v<decltype(D::project(StateOf<D, Vec<Wide>>(), 0.0))>;
  }
  return size_t{0};
}();

template <class D, class V>
MYLIB_INLINE auto projected(const StateOf<D, V>& state, Projection projection, double parameter) {
  auto results = D::project(state, parameter);
  if constexpr (kIsFloating<V> && !D::kExact) {
    if (projection.divisor != 1) results[0] /= projection.divisor;
    if (projection.root) results[0] = square_root(results[0]);
  }
  return results;
}

// The kernels that work on states alone. All but `clear` may touch them up to the end of the last
// vector.
template <class D, class Wide>
class StateKernels {
  using W = Vec<Wide>;

  static MYLIB_INLINE StateOf<D, W> load_state(States states, int64_t i) {
    StateOf<D, W> state;
    unroll<D::kSlots>([&](int slot) MYLIB_LAMBDA { state[slot] = load<W>(states[slot] + i); });
    return state;
  }

 public:
  static void clear(States states, int64_t count) {
    const auto identity = D::template identity<W>();
    for (int slot = 0; slot < D::kSlots; ++slot) {
      for (int64_t i = 0; i < count; ++i) store<Wide>(states[slot] + i, identity[slot][0]);
    }
  }

  static void combine(States into, States later, int64_t count) {
    for (int64_t i = 0; i < count; i += kLanesOf<W>) {
      auto state = load_state(into, i);
      D::combine(state, load_state(later, i));
      unroll<D::kSlots>([&](int slot) MYLIB_LAMBDA { store(into[slot] + i, state[slot]); });
    }
  }

  static void project(States states, int64_t count, Projection projection, double parameter) {
    using Out = std::conditional_t<D::kIndexed, int64_t, Wide>;
    for (int64_t i = 0; i < count; i += kLanesOf<W>) {
      const auto results = projected<D>(load_state(states, i), projection, parameter);
      unroll<kOutputs<D, Wide>>([&](int k) MYLIB_LAMBDA {
        store_as<Out>(reinterpret_cast<char*>(states[k] + i), results[k]);
      });
    }
  }
};

// The type of D's results for inputs of type In, unless a caller asks for another.
template <class D, class In>
using OutputOf =
    std::conditional_t<D::kIndexed || (std::is_integral_v<In> && !D::kExact), int64_t, In>;

template <class D, class In>
inline constexpr bool kMayOverflow = std::is_same_v<In, BFloat16> && !D::kExact;

// Takes the states of a kernel that has a lane for each result.
template <class D, class In, class V>
class Outlet {
  using Wide = WideOf<LaneOf<V>>;
  using Out = OutputOf<D, In>;
  using State = StateOf<D, V>;
  static constexpr int kResults = kOutputs<D, Wide>;
  static constexpr int64_t kWideLanes = kLanesOf<Vec<Wide>>;

 public:
  // A position in the lanes counts steps of `position_step`.
  MYLIB_INLINE Outlet(const Block& block, int64_t position_step)
      : block_(block), position_step_(position_step) {}

  // Of the results from `first` on.
  MYLIB_INLINE void take(int64_t first, const State& lanes) {
    State state;
    unroll<D::kSlots>([&](int slot) MYLIB_LAMBDA { state[slot] = detached(lanes[slot]); });
    if constexpr (kResults > 0) {
      if (block_.finish.to[0] != nullptr) return finish(first, state);
    }
    unroll<D::kSlots>([&](int slot) MYLIB_LAMBDA {
      double* to = block_.states[slot] + first;
      if (D::kIndexed && slot == 1) return store_positions(to, state[slot]);
      store_as<Wide>(reinterpret_cast<char*>(to), state[slot]);
    });
  }

  MYLIB_INLINE void close() const {
    if constexpr (kMayOverflow<D, In> && kResults > 0) {
      if (block_.finish.to[0] == nullptr) return;
      for (int i = 0; i < kLanesOf<V>; ++i) *block_.finish.doubtful |= doubts_[i] != 0;
    }
  }

 private:
  MYLIB_INLINE void store_positions(double* to, V steps) const {
    if constexpr (D::kIndexed) {
      const auto wide = widen_lanes<Wide>(steps);
      unroll<wide.size()>([&](int part) MYLIB_LAMBDA {
        store(to + (part * kWideLanes), static_cast<Wide>(block_.positions.first) +
                                            (wide[part] * static_cast<Wide>(position_step_)));
      });
    }
  }

  MYLIB_INLINE void finish(int64_t first, const State& state) {
    if constexpr (kMayOverflow<D, In>) {
      const V least = splat<V>(block_.finish.least);
      unroll<D::kSlots>([&](int slot) MYLIB_LAMBDA {
        const V size = abs(state[slot]);
        doubts_ = ((size >= least) & (size < highest<V>())) ? doubts_ : splat<V>(1);
      });
    }
    const auto results = results_of(state);
    unroll<kResults>([&](int k) MYLIB_LAMBDA {
      if (k > 0 && block_.finish.to[k] == nullptr) return;
      prefetch<1>(block_.finish.to[k] + (first * sizeof(Out)), block_.ahead);
      store_as<Out>(block_.finish.to[k] + (first * sizeof(Out)), results[k]);
    });
  }

  // Float32 sums are projected in float64, as states would be.
  MYLIB_INLINE auto results_of(const State& state) const {
    const auto project = [&](const auto& some) MYLIB_LAMBDA {
      return projected<D>(some, block_.finish.projection, block_.parameter);
    };
    if constexpr (std::is_same_v<V, Floats> && !D::kExact) {
      static_assert(kResults == 1);
      std::array<Vec<double>, 2> halves;
      unroll<2>([&](int half) MYLIB_LAMBDA {
        StateOf<D, Vec<double>> wide;
        unroll<D::kSlots>(
            [&](int slot) MYLIB_LAMBDA { wide[slot] = widen_lanes<double>(state[slot])[half]; });
        halves[half] = project(wide)[0];
      });
      return std::array{narrow_lanes(halves)};
    } else {
      return project(state);
    }
  }

  const Block& block_;
  int64_t position_step_;
  V doubts_{};
};

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
