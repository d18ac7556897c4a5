// Descriptions that several definitions share.
#pragma once

#include "mylib/reduce/kernels/reducer.h"
#include "mylib/reduce/passes.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

using FloatAndByteTypes = TypeList<double, float, BFloat16, Float16, uint8_t, int8_t>;
using AllSumTypes = TypeList<double, float, BFloat16, Float16, uint8_t, int8_t, int64_t>;

// Converting changes no comparison, so the essentials are the widest types.
using OrderedTypes = std::conditional_t<
    kEssentialsOnly, TypeList<double, float, int64_t, uint64_t>,
    TypeList<double, float, BFloat16, Float16, uint8_t, int8_t, int32_t, int64_t, uint64_t>>;

// For what is often asked of a mask. Elsewhere bools are converted to uint8 first.
template <class... T>
TypeList<T..., bool> append_bool(TypeList<T...>);
template <class Types>
using AndBool = decltype(append_bool(Types()));

// A Source is what a norm or a loss is taken of: of(context, inputs...) gives it for each element.
// Its sums of squares have kernels for `Types`, which has int64 where a result can be an integer.
// Its sums of sizes are always floating, and have kernels for `Real`.
struct Value {
  static constexpr int kInputs = 1;
  using Types = FloatAndByteTypes;
  using Real = FloatAndByteTypes;
  static MYLIB_INLINE auto of(const auto& /*context*/, auto x) { return x; }
};

// Subtracts first: expanding the square would cancel for nearby points.
struct Difference {
  static constexpr int kInputs = 2;
  using Types = AllSumTypes;
  using Real = FloatAndByteTypes;
  static MYLIB_INLINE auto of(const auto& /*context*/, auto a, auto b) { return a - b; }
};

template <class Source>
struct SumOfSizes : Total<Source::kInputs> {
  static constexpr bool kMultiplies = false;
  using Types = Source::Real;
  static MYLIB_INLINE void add(auto& sum, const auto& context, auto... x) {
    context.add(sum[0], abs(Source::of(context, x...)));
  }
};

template <class Source>
struct SumOfSquares : Total<Source::kInputs> {
  static constexpr const Table* kWitness = &kReduce<SumOfSizes<Source>>;
  using Types = Source::Types;
  static MYLIB_INLINE void add(auto& sum, const auto& context, auto... x) {
    if constexpr (Source::kInputs == 1) {
      context.add_product(sum[0], x..., x...);
    } else {
      context.add_square(sum[0], Source::of(context, x...));
    }
  }
};

// A reduction whose slots are all minima. A maximum is kept as the minimum of mirrored values,
// which takes fewer instructions than `maximum`.
template <int Inputs, int Slots = 1>
struct Minima : Description<Inputs, Slots> {
  static constexpr bool kExact = true;
  template <class V>
  static MYLIB_INLINE std::array<V, Slots> identity() {
    std::array<V, Slots> state;
    unroll<Slots>([&](int slot) MYLIB_LAMBDA { state[slot] = highest<V>(); });
    return state;
  }
  template <class S>
  static MYLIB_INLINE void combine(S& state, const S& later) {
    unroll<Slots>([&](int slot) MYLIB_LAMBDA { state[slot] = minimum(state[slot], later[slot]); });
  }
};

// The kernels of amin and amax, which extremes.cpp compiles for all that need them.
const Table& least_kernels();
const Table& greatest_kernels();

// A sum of terms times weights, and the sum of those weights.
template <int Inputs>
struct WeightedMean : Sums<Inputs, 2> {
  static MYLIB_INLINE auto project(const auto& sums, double /*parameter*/) {
    return std::array{sums[0] / sums[1]};
  }
};

template <class D>
void write_result(const Problem& problem) {
  write_projected(problem, kReduce<D>);
}

// Whether the problem has one input more than D, which is its weight.
template <class D>
bool has_weight(const Problem& problem) {
  return problem.inputs[D::kInputs].present();
}

// The mean of D's terms, or with a weight what `Weighted` gives.
template <class D, class Weighted>
void write_mean(const Problem& problem) {
  if (has_weight<D>(problem)) return write_result<Weighted>(problem);
  write_projected(problem, kReduce<D>, {.divisor = static_cast<double>(count_of(problem))});
}

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
