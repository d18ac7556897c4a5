// Descriptions that several recipes share.
#pragma once

#include "mylib/reduce/kernels/reducer.h"
#include "mylib/reduce/passes.h"

namespace mylib::kernels {
inline namespace MYLIB_ISA {

using FloatAndByteTypes = TypeList<double, float, BFloat16, Float16, uint8_t, int8_t>;
using AllSumTypes = TypeList<double, float, BFloat16, Float16, uint8_t, int8_t, int64_t>;

using OrderedTypes =
    TypeList<double, float, BFloat16, Float16, uint8_t, int8_t, int32_t, int64_t, uint64_t>;

// For what is often asked of a mask. Elsewhere bools are converted to uint8 first.
template <class... T>
TypeList<T..., bool> append_bool(TypeList<T...>);
template <class Types>
using AndBool = decltype(append_bool(Types()));

// What a norm is taken of. `Types` are for its sums of squares, and `Real` for those that no
// integer result needs.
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
struct SumOfSquares : Sums<Source::kInputs> {
  using Types = Source::Types;
  static MYLIB_INLINE void add(auto& sum, const auto& context, auto... x) {
    if constexpr (Source::kInputs == 1) {
      context.add_product(sum[0], x..., x...);
    } else {
      context.add_square(sum[0], Source::of(context, x...));
    }
  }
};

template <class Source>
struct SumOfSizes : Sums<Source::kInputs> {
  using Types = Source::Real;
  static MYLIB_INLINE void add(auto& sum, const auto& context, auto... x) {
    context.add(sum[0], abs(Source::of(context, x...)));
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

template <class D>
void write_sum(Group& group) {
  const States sums = group.reduce(kReduce<D>);
  group.write(0, sums[0], sums.type);
}

// A second slot, if there is one, holds the sum of the weights.
template <class D>
void write_mean(Group& group) {
  const States sums = group.reduce(kReduce<D>);
  const auto count = static_cast<double>(group.count);
  group.write(
      0, group.each([&](int64_t i) { return sums[0][i] / (D::kSlots == 1 ? count : sums[1][i]); }));
}

}  // namespace MYLIB_ISA
}  // namespace mylib::kernels
