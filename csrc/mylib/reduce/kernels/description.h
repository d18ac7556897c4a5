// What a description of a reduction or a map is written with.
#pragma once

#include "mylib/reduce/kernels/boundary.h"
#include "mylib/simd/type_list.h"
#include "mylib/simd/widen.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

// Few CPUs lack AVX2, so the x86 baseline has only the kernels that it cannot do without. The rest
// would give the same bits sooner, for a tenth of the time that a user's build takes.
#if defined(__x86_64__) && !defined(__AVX2__)
inline constexpr bool kEssentialsOnly = true;
#else
inline constexpr bool kEssentialsOnly = false;
#endif

// Whether a description gets more than those.
template <class D>
inline constexpr bool kHasExtras = !kEssentialsOnly && !D::kMinor;

// Lanes for sums. Float32 in float64 lanes cannot overflow. The half types make do with float32
// lanes over a short block, and 8-bit integers are exact in 32 bits.
template <class In>
using SumLane =
    std::conditional_t<std::is_floating_point_v<In>, double,
                       std::conditional_t<sizeof(In) == 2, float,
                                          std::conditional_t<sizeof(In) == 1, int32_t, uint64_t>>>;

// Lanes for comparisons: the narrowest that hold each value.
template <class In>
using ExactLane =
    std::conditional_t<sizeof(In) == 1, int32_t, std::conditional_t<sizeof(In) == 2, float, In>>;

// The defaults of a description, whose state has `Slots` numbers. A reduction adds:
//   identity<V>()                  its state for no elements;
//   add(state, context, x...)      takes in one element of each input;
//   combine(state, later)          takes in another state;
//   project(state, parameter)      optional: an array of its results.
// A map adds apply(context, x...) instead. All work on whole vectors.
//
// A long chain of operations, such as a pow, is only fast for several vectors at once. For that a
// description has start(context, x...), which gives a vector, and complete(vectors, count,
// parameter), which changes several in place. `add` or `apply` then gets one before its inputs.
template <int Inputs, int Slots = 1>
struct Description {
  static_assert(1 <= Inputs && Inputs <= kMaxInputs && Slots <= kMaxSlots);
  static constexpr int kInputs = Inputs;
  static constexpr int kSlots = Slots;
  static constexpr int kCoefficients = 0;    // How many its passes are given.
  static constexpr bool kExact = false;      // It never rounds, so order is of no account.
  static constexpr bool kIndexed = false;    // Slot 1 holds a `context.position`.
  static constexpr bool kMultiplies = true;  // If not, no term can underflow.
  static constexpr bool kOnlyAdds = false;   // Its terms are its inputs, so bytes need no widening.
  // It is seldom used, or slow in itself, so kernels for special shapes would not repay their build
  // time.
  static constexpr bool kMinor = false;
  // How many 64-byte sets of states a long row keeps going: enough to hide the latency of `add`,
  // and few enough for the registers. Unless it is exact, this decides the bits.
  static constexpr int kGranules = Slots == 1 ? 4 : 2;
  using Types = WideTypes;
  template <class In>
  using Lane = SumLane<In>;
  // If it is not void, a narrower lane that is exact for the kMostAdditions elements of a column.
  // If the description is exact, rows use it too.
  template <class In>
  using NarrowLane = void;
  template <class V>
  using State = std::array<V, Slots>;
};

// A reduction whose slots are all sums.
template <int Inputs, int Slots = 1>
struct Sums : Description<Inputs, Slots> {
  template <class V>
  static MYLIB_INLINE std::array<V, Slots> identity() {
    return {};
  }
  template <class S>
  static MYLIB_INLINE void combine(S& state, const S& later) {
    unroll<Slots>([&](int slot) MYLIB_LAMBDA { state[slot] += later[slot]; });
  }
};

// One sum, which is the result.
template <int Inputs>
struct Total : Sums<Inputs> {
  static MYLIB_INLINE auto project(const auto& sum, double /*parameter*/) { return sum; }
};

// What a description sees besides its inputs, for elements of type In in lanes of V.
template <class In, class V, int Count>
struct Context {
  std::array<V, Count> coefficients{};  // Of each lane's result.
  double parameter = 0;
  bool may_be_first = true;  // False only if the lanes have taken an element before.
  V position{};              // Of each lane's element, if the description is indexed.

  // Sums should grow through these three. They pick the best instruction that keeps the bits, and
  // let 8-bit inputs come in 16-bit lanes, two to each lane of the sum.
  template <class X>
  static MYLIB_INLINE void add(V& sum, X x) {
    if constexpr (sizeof(LaneOf<X>) == 1 && !std::is_same_v<X, V>) {
      sum += sum_bytes(x);
    } else if constexpr (!std::is_same_v<X, V>) {
      sum += multiply_pairs(x, splat<X>(1));
    } else if constexpr (std::is_same_v<In, float>) {
      // x * 1 + sum has the same bits. It runs on the multipliers, while AMD's adders widen the
      // loads.
      sum = add_exact_product(sum, x, splat<V>(1));
    } else {
      sum += x;
    }
  }

  template <class X>
  static MYLIB_INLINE void add_square(V& sum, X x) {
    if constexpr (!std::is_same_v<X, V>) {
      sum += multiply_pairs(x, x);
    } else {
      sum += x * x;
    }
  }

  // Needs inputs as they were loaded: their product is exact, where that of a difference is not.
  template <class X>
  static MYLIB_INLINE void add_product(V& sum, X a, X b) {
    if constexpr (!std::is_same_v<X, V>) {
      sum += multiply_pairs(a, b);
    } else if constexpr (std::is_same_v<In, float> || std::is_same_v<In, Float16>) {
      sum = add_exact_product(sum, a, b);
    } else {
      sum += a * b;
    }
  }
};

template <class D>
inline constexpr bool kWorksInBatches = requires { &D::complete; };

// For each of N vectors, calls use(v, x...) with what D's `add` or `apply` takes after its context.
// load(v, k) gives input k.
template <class D, int N, class ContextAt, class Load, class Use>
MYLIB_INLINE void for_vectors(ContextAt context_at, Load load, Use use) {
  const auto with = [&](int v, auto f) MYLIB_LAMBDA {
    return with_inputs<D::kInputs>([&](int k) MYLIB_LAMBDA { return load(v, k); }, f);
  };
  if constexpr (kWorksInBatches<D>) {
    std::array<Vec<double>, N> terms;
    unroll<N>([&](int v) MYLIB_LAMBDA {
      terms[v] = with(v, [&](auto... x) MYLIB_LAMBDA { return D::start(context_at(v), x...); });
    });
    D::complete(terms.data(), N, context_at(0).parameter);
    unroll<N>([&](int v) MYLIB_LAMBDA {
      with(v, [&](auto... x) MYLIB_LAMBDA { use(v, terms[v], x...); });
    });
  } else {
    unroll<N>([&](int v) MYLIB_LAMBDA { with(v, [&](auto... x) MYLIB_LAMBDA { use(v, x...); }); });
  }
}

template <class D, class In, class V>
using ContextOf = Context<In, V, D::kCoefficients>;

// The context of one result, for kernels along a run.
template <class D, class In, class V>
MYLIB_INLINE ContextOf<D, In, V> context_along(const Block& block, int64_t result) {
  ContextOf<D, In, V> context{.parameter = block.parameter};
  unroll<D::kCoefficients>([&](int k) MYLIB_LAMBDA {
    context.coefficients[k] = splat<V>(block.coefficients[k][result]);
  });
  return context;
}

// The context of a vector of results, for kernels with a lane for each.
template <class D, class In, class V>
MYLIB_INLINE ContextOf<D, In, V> context_across(const Block& block, int64_t first) {
  ContextOf<D, In, V> context{.parameter = block.parameter};
  unroll<D::kCoefficients>([&](int k) MYLIB_LAMBDA {
    context.coefficients[k] =
        __builtin_convertvector(load<Vec<double, kLanesOf<V>>>(block.coefficients[k] + first), V);
  });
  return context;
}

// A table with make<In>() for each type in the list.
template <class... In, class Make>
constexpr Table tabulate(TypeList<In...> /*types*/, Make make) {
  Table table{};
  ((table[index_of(type_of<In>())] = make.template operator()<In>()), ...);
  return table;
}

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
