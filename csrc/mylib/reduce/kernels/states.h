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

// The results of each state. Several at a time share the branches, which short rows would feel.
template <class D, class V, size_t N>
MYLIB_INLINE auto projected(const std::array<StateOf<D, V>, N>& states, Projection projection,
                            double parameter) {
  std::array<decltype(D::project(states[0], parameter)), N> all;
  unroll<N>([&](int i) MYLIB_LAMBDA { all[i] = D::project(states[i], parameter); });
  if constexpr (kIsFloating<V> && !D::kExact) {
    if (projection.divisor != 1)
      unroll<N>([&](int i) MYLIB_LAMBDA { all[i][0] /= projection.divisor; });
    if (projection.root) unroll<N>([&](int i) MYLIB_LAMBDA { all[i][0] = square_root(all[i][0]); });
  }
  return all;
}

// `marks`, with 1 in the lanes where float32 may not have held some sum.
template <class V, size_t Slots>
MYLIB_INLINE V with_doubts(V marks, const std::array<V, Slots>& sums, double least) {
  unroll<Slots>([&](int slot) MYLIB_LAMBDA {
    const V size = abs(sums[slot]);
    marks = ((size >= splat<V>(least)) & (size < highest<V>())) ? marks : splat<V>(1);
  });
  return marks;
}

template <class V>
MYLIB_INLINE bool is_any_marked(V marks) {
  bool any = false;
  for (int i = 0; i < kLanesOf<V>; ++i) any |= marks[i] != 0;
  return any;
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

  static bool find_doubts(States states, int64_t count, double least, const double* witnesses,
                          double* marks) {
    W total{};
    for (int64_t i = 0; i < count; i += kLanesOf<W>) {
      W some = with_doubts(W{}, load_state(states, i), least);
      if (witnesses != nullptr) some = load<W>(witnesses + i) == 0 ? W{} : some;
      store(marks + i, some);
      total += iota<W>() < splat<W>(count - i) ? some : W{};
    }
    return is_any_marked(total);
  }

  static void project(States states, int64_t count, Projection projection, double parameter) {
    for (int64_t i = 0; i < count; i += kLanesOf<W>) {
      const auto results = projected<D>(std::array<StateOf<D, W>, 1>{load_state(states, i)},
                                        projection, parameter)[0];
      unroll<kOutputs<D, Wide>>([&](int k) MYLIB_LAMBDA {
        char* to = reinterpret_cast<char*>(states[k] + i);
        using First = std::conditional_t<D::kIndexed, int64_t, Wide>;
        k == 0 ? store_as<First>(to, results[k]) : store(to, results[k]);
      });
    }
  }
};

// The type of D's result K for inputs of type In, unless a caller asks for another. A position
// comes first.
template <class D, class In, int K>
using OutputOf =
    std::conditional_t<(D::kIndexed && K == 0) || (std::is_integral_v<In> && !D::kExact), int64_t,
                       In>;

template <class D, class In>
inline constexpr bool kMayOverflow = std::is_same_v<In, BFloat16> && !D::kExact;

// Takes the states of a kernel that has a lane for each result.
template <class D, class In, class V>
class Outlet {
  using Wide = WideOf<LaneOf<V>>;
  using State = StateOf<D, V>;
  static constexpr int kResults = kOutputs<D, Wide>;
  static constexpr int64_t kWideLanes = kLanesOf<Vec<Wide>>;

 public:
  // A position in the lanes counts steps of `position_step`.
  MYLIB_INLINE Outlet(const Block& block, int64_t position_step)
      : block_(block), position_step_(position_step) {}

  // Of N vectors of results, from `first` on.
  template <size_t N = 1>
  MYLIB_INLINE void take(int64_t first, const State* lanes) {
    std::array<State, N> states;
    unroll<N>([&](int v) MYLIB_LAMBDA {
      unroll<D::kSlots>([&](int slot) MYLIB_LAMBDA { states[v][slot] = detached(lanes[v][slot]); });
    });
    if constexpr (kResults > 0) {
      if (block_.finish.to[0] != nullptr) return finish(first, states);
    }
    unroll<N>([&](int v) MYLIB_LAMBDA {
      unroll<D::kSlots>([&](int slot) MYLIB_LAMBDA {
        double* to = block_.states[slot] + first + (v * kLanesOf<V>);
        if (D::kIndexed && slot == 1) return store_positions(to, states[v][slot]);
        store_as<Wide>(reinterpret_cast<char*>(to), states[v][slot]);
      });
    });
  }

  MYLIB_INLINE void close() const {
    if constexpr (kMayOverflow<D, In> && kResults > 0) {
      if (block_.finish.to[0] != nullptr) *block_.finish.doubtful |= is_any_marked(doubts_);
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

  template <size_t N>
  MYLIB_INLINE void finish(int64_t first, const std::array<State, N>& states) {
    if constexpr (kMayOverflow<D, In>)
      doubts_ = with_doubts(doubts_, states[0], block_.finish.least);
    const auto results = results_of(states);
    store_results<0, N>(first, results);
    if constexpr (kResults > 1) {
      if (block_.finish.to[1] != nullptr) store_results<1, N>(first, results);
    }
  }

  template <int K, size_t N>
  MYLIB_INLINE void store_results(int64_t first, const auto& results) const {
    using Out = OutputOf<D, In, K>;
    char* to = block_.finish.to[K] + (first * sizeof(Out));
    prefetch<N * kLanesOf<V> * sizeof(Out)>(to, block_.ahead);
    unroll<N>([&](int v) MYLIB_LAMBDA {
      store_as<Out>(to + (v * kLanesOf<V> * sizeof(Out)), results[v][K]);
    });
  }

  // Float32 sums are projected in float64, as states would be.
  template <size_t N>
  MYLIB_INLINE auto results_of(const std::array<State, N>& states) const {
    if constexpr (std::is_same_v<V, Floats> && !D::kExact) {
      static_assert(N == 1 && kResults == 1);
      std::array<StateOf<D, Vec<double>>, 2> halves;
      unroll<D::kSlots>([&](int slot) MYLIB_LAMBDA {
        const auto wide = widen_lanes<double>(states[0][slot]);
        unroll<2>([&](int half) MYLIB_LAMBDA { halves[half][slot] = wide[half]; });
      });
      const auto results = projected<D>(halves, block_.finish.projection, block_.parameter);
      return std::array<std::array<V, 1>, 1>{{{narrow_lanes({results[0][0], results[1][0]})}}};
    } else {
      return projected<D>(states, block_.finish.projection, block_.parameter);
    }
  }

  const Block& block_;
  int64_t position_step_;
  V doubts_{};
};

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
