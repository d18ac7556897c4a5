// The loops that take rows through their steps.
#include <algorithm>
#include <new>
#include <utility>

#include "mylib/scan/kernels/kernels.h"
#include "mylib/scan/kernels/rules.h"
#include "mylib/simd/masks.h"
#include "mylib/simd/widen.h"

namespace mylib::scan {
namespace {

constexpr int64_t kLanes = kLanesOf<Vec<double>>;

// Elements of type T, where uint64 stands for int64 that may wrap round.
template <class T>
struct Elements {
  using Lane = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  using V = Vec<Lane>;

  const char* input;
  char* values;
  int64_t* indices;

  // Those of a row or a step, whichever the pitches are between.
  Elements(const Tile& tile, int64_t line)
      : input(tile.input + (line * tile.input_pitch * sizeof(T))),
        values(tile.values + (line * tile.pitch * sizeof(T))),
        indices(tile.indices == nullptr ? nullptr : tile.indices + (line * tile.pitch)) {}

  MYLIB_INLINE Lane one(int64_t i) const { return load<T>(input + (i * sizeof(T))); }
  MYLIB_INLINE V several(int64_t i) const { return load_as<V, T>(input + (i * sizeof(T))); }
  MYLIB_INLINE void put(int64_t i, Lane x) const {
    store(values + (i * sizeof(T)), static_cast<T>(x));
  }
  MYLIB_INLINE void put(int64_t i, V x) const { store_as<T>(values + (i * sizeof(T)), x); }

  MYLIB_INLINE void step(auto& state, auto x, int64_t i, int64_t index) const {
    put(i, state.step(x, index));
    if constexpr (requires { state.index; }) store(indices + i, state.index);
  }
};

template <class State>
MYLIB_INLINE State* states_for(const Tile& tile, char* states, int64_t count) {
  auto* all = reinterpret_cast<State*>(states);
  for (int64_t i = 0; tile.first_step == 0 && i < count; ++i) new (all + i) State();
  return all;
}

// The last vector may repeat some rows. It is read first, in case the values replace the input.
template <template <class> class State, class T>
void across(const Tile& given, char* memory) {
  const Tile tile = given;
  const int64_t whole = (tile.rows - 1) / kLanes;
  auto* states = states_for<State<typename Elements<T>::V>>(tile, memory, whole + 1);
  auto last_state = states[whole];
  const int64_t last_row = std::max<int64_t>(tile.rows - kLanes, 0);
  for (int64_t step = 0; step < tile.steps; ++step) {
    const Elements<T> line(tile, step);
    const int64_t index = tile.first_step + step;
    const auto last = line.several(last_row);
    for (int64_t k = 0; k < whole; ++k) {
      auto state = states[k];
      line.step(state, line.several(k * kLanes), k * kLanes, index);
      states[k] = state;
    }
    line.step(last_state, last, last_row, index);
  }
  states[whole] = last_state;
}

// Calls body(elements, state) for each row.
template <template <class> class State, class T>
MYLIB_INLINE void for_each_row(const Tile& tile, char* memory, auto body) {
  auto* states = states_for<State<typename Elements<T>::Lane>>(tile, memory, tile.rows);
  for (int64_t row = 0; row < tile.rows; ++row) {
    auto state = states[row];
    body(Elements<T>(tile, row), state);
    states[row] = state;
  }
}

// Each step waits for the one before, so some rows take turns.
template <template <class> class State, class T>
void one_by_one(const Tile& given, char* memory) {
  const Tile tile = given;
  auto* states = states_for<State<typename Elements<T>::Lane>>(tile, memory, tile.rows);
  int64_t row = 0;
  const auto in_groups = [&]<int... K>(std::integer_sequence<int, K...>) MYLIB_LAMBDA {
    for (; row + int64_t{sizeof...(K)} <= tile.rows; row += sizeof...(K)) {
      const std::array rows{Elements<T>(tile, row + K)...};
      std::array own{states[row + K]...};
      for (int64_t i = 0; i < tile.steps; ++i) {
        const std::array terms{rows[K].one(i)...};
        (rows[K].step(own[K], terms[K], i, tile.first_step + i), ...);
      }
      ((states[row + K] = own[K]), ...);
    }
  };
  in_groups(std::make_integer_sequence<int, 4>());
  in_groups(std::make_integer_sequence<int, 1>());
}

// A step of Sklansky's scan joins runs of so many lanes in pairs. The lanes of the second get the
// last of the first, and those of the first keep what `others` has.
template <int Half, class V>
MYLIB_INLINE V ends_before(V v, V others) {
  return [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
    return __builtin_shufflevector(v, others, ((I & Half) != 0 ? (I & -Half) - 1 : kLanes + I)...);
  }(std::make_integer_sequence<int, kLanes>());
}

template <class V>
MYLIB_INLINE V last_lane(V v) {
  return [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
    return __builtin_shufflevector(v, v, (I | (kLanes - 1))...);
  }(std::make_integer_sequence<int, kLanes>());
}

// Joins each lane with those before it, and with the carry, which then gets them all.
template <int Half = 1, class V>
MYLIB_INLINE V run_through(V& carry, V v, auto join) {
  if constexpr (Half < kLanes) {
    return run_through<2 * Half>(carry, join(ends_before<Half>(v, v), v), join);
  } else {
    return join(std::exchange(carry, join(carry, last_lane(v))), v);
  }
}

// From a NaN on, a row goes one by one.
template <template <class> class State, class T>
void extremes_along(const Tile& given, char* states) {
  using V = Elements<T>::V;
  const auto better = [](V a, V b) MYLIB_LAMBDA { return State<V>::beats(a, b) ? a : b; };
  const auto later = [](V a, V b) MYLIB_LAMBDA { return a > b ? a : b; };
  const Tile tile = given;
  for_each_row<State, T>(tile, states, [&](const Elements<T>& row, auto& state) MYLIB_LAMBDA {
    V best = splat<V>(state.best);
    V index = splat<V>(state.index);
    V own = iota<V>() + splat<V>(tile.first_step);
    int64_t i = 0;
    for (; i + kLanes <= tile.steps; i += kLanes, own += kLanes) {
      const V x = row.several(i);
      V values = best;
      V indices = index;
      // Most vectors of a long row have no new extreme, or else nothing but new ones.
      if (has_any_bit(~State<V>::beats(best, x))) {
        if (i > 0 && !has_any_bit(~(State<V>::reaches(x, best) &
                                    State<V>::reaches(x, row.several(i - 1))))) {
          best = last_lane(values = x);
          index = last_lane(indices = own);
        } else {
          if (has_any_bit(is_nan(x) | is_nan(best))) break;
          values = run_through(best, x, better);
          indices = run_through(index, x == values ? own : V{}, later);
        }
      }
      row.put(i, values);
      store_as<int64_t>(reinterpret_cast<char*>(row.indices + i), indices);
    }
    state = {best[0], static_cast<int64_t>(index[0])};
    for (; i < tile.steps; ++i) row.step(state, row.one(i), i, tile.first_step + i);
  });
}

// The exponentials and the logarithms of a batch are taken in vectors, between the steps.
template <class T>
void log_sums_along(const Tile& tile, char* states) {
  using V = Vec<double>;
  constexpr int64_t kBatch = 64;
  double rises[kBatch] = {};
  double greatest[kBatch] = {};
  double own[kBatch] = {};
  for_each_row<LogSumExp, T>(tile, states, [&](const Elements<T>& row, auto& state) MYLIB_LAMBDA {
    for (int64_t first = 0; first < tile.steps; first += kBatch) {
      const int64_t count = std::min(kBatch, tile.steps - first);
      for (int64_t i = 0; i < count; ++i) {
        rises[i] = state.raise(row.one(first + i));
        greatest[i] = state.greatest;
      }
      for (int64_t i = 0; i < count; i += kLanes)
        store(own + i, LogSumExp<V>::weight_of(load<V>(rises + i)));
      for (int64_t i = 0; i < count; ++i) own[i] = state.add(rises[i], own[i]);
      for (int64_t i = 0; i < count; i += kLanes)
        store(own + i, LogSumExp<V>::result_of(load<V>(greatest + i), load<V>(own + i)));
      for (int64_t i = 0; i < count; ++i) row.put(first + i, state.keep_up(own[i]));
    }
  });
}

// Sklansky's scan of kMostLanes terms, in which a run is only ever raised by the last sum before
// it. Rounding keeps order, so the sums never fall. In most other parallel scans they
// can, since neighbours add their terms in different orders.
template <int Half, class V, size_t N>
MYLIB_INLINE void sum_up(std::array<V, N>& block) {
  if constexpr (Half > 1) sum_up<Half / 2>(block);
  unroll<N>([&](int k) MYLIB_LAMBDA {
    V& v = block[k];
    if constexpr (Half < kLanes) {
      v += ends_before<Half>(v, V{});
    } else if (constexpr int kVectors = Half / kLanes; (k & kVectors) != 0) {
      v += last_lane(block[(k & -kVectors) - 1]);
    }
  });
}

// The sums within the tile are raised by the total before it, for the same reason.
template <class T, bool Writes>
void sums_along(const Tile& given, char* states) {
  using V = Elements<T>::V;
  constexpr int kVectors = kMostLanes / kLanes;
  Tile tile = given;
  if (!Writes) tile.first_step = 0;
  for_each_row<Sum, T>(tile, states, [&](const Elements<T>& row, auto& state) MYLIB_LAMBDA {
    const V before = splat<V>(state.total);
    V carry{};
    int64_t i = 0;
    for (; i + kMostLanes <= tile.steps; i += kMostLanes) {
      std::array<V, kVectors> block;
      unroll<kVectors>([&](int k) MYLIB_LAMBDA { block[k] = row.several(i + (k * kLanes)); });
      sum_up<kMostLanes / 2>(block);
      if constexpr (Writes) {
        unroll<kVectors>(
            [&](int k) MYLIB_LAMBDA { row.put(i + (k * kLanes), before + (carry + block[k])); });
      }
      carry += last_lane(block.back());
    }
    auto own = carry[0];
    for (; i < tile.steps; ++i) {
      own += row.one(i);
      if constexpr (Writes) row.put(i, state.total + own);
    }
    state.total += own;
  });
}

template <class T>
void append_sums(char* states, const char* before, int64_t rows) {
  using State = Sum<typename Elements<T>::Lane>;
  for (int64_t row = 0; row < rows; ++row)
    reinterpret_cast<State*>(states)[row].total +=
        reinterpret_cast<const State*>(before)[row].total;
}

template <class T>
Kernels kernels_of(Rule rule) {
  using Wraps = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  constexpr int64_t kSettles = 64;  // New extremes are rare by then.
  // Numbers of 8 bytes cost more to turn on their side than to take one by one.
  constexpr int64_t kFewSteps = sizeof(T) == 8 ? 0 : 4 * kMostLanes;
  if (rule == Rule::kMaximum) return {across<Maximum, T>, extremes_along<Maximum, T>, kSettles};
  if (rule == Rule::kMinimum) return {across<Minimum, T>, extremes_along<Minimum, T>, kSettles};
  if (rule == Rule::kProduct)
    return {across<Product, Wraps>, one_by_one<Product, Wraps>, kFewSteps};
  if constexpr (std::is_floating_point_v<T>) {
    if (rule == Rule::kLogSumExp) return {across<LogSumExp, T>, log_sums_along<T>};
  }
  // Float64 has no spare digits to pay for another order of its terms.
  if constexpr (std::is_same_v<T, double>) {
    return {across<Sum, T>, one_by_one<Sum, T>, kFewSteps};
  } else {
    return {across<Sum, Wraps>, sums_along<Wraps, true>, kFewSteps, sums_along<Wraps, false>,
            append_sums<Wraps>};
  }
}

Kernels choose(Rule rule, Type type) {
  if (type == Type::kF32) return kernels_of<float>(rule);
  return type == Type::kF64 ? kernels_of<double>(rule) : kernels_of<int64_t>(rule);
}

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(std::add_pointer_t<Kernels(Rule, Type)>, kKernelsFor) = choose;

}  // namespace mylib::scan
