// Defines a reduction for mylib::map_reduce, in a source given to mylib_add_kernels.
//
//   struct Definition {
//     static constexpr int kInputs = 2;                       // 1, 2 or 3
//     static constexpr double kIdentity = 0;                  // reduce(kIdentity, x) is x
//     static auto map(auto a, auto b, auto parameter);        // the parameter is optional
//     static auto reduce(auto x, auto y);                     // associative and commutative
//     static double project(double total, int64_t count);     // optional
//   };
//   MYLIB_DEFINE_REDUCTION(name, Definition);
//
// `map` and `reduce` get vectors of doubles. Arithmetic, comparisons and `?:` work lane by lane, as
// do mylib::abs, square, sign, minimum and maximum. Keep the definition in an anonymous namespace.
#pragma once

#include "mylib/reduce/kernels/reducer.h"
#include "mylib/reduce/passes.h"

namespace mylib::kernels {
inline namespace MYLIB_ISA {

template <class Definition>
struct Defined : Description<Definition::kInputs> {
  template <class V>
  static MYLIB_INLINE std::array<V, 1> identity() {
    return {splat<V>(Definition::kIdentity)};
  }

  static MYLIB_INLINE void add(auto& state, const auto& context, auto... x) {
    if constexpr (requires { Definition::map(x...); }) {
      combine(state, {Definition::map(x...)});
    } else {
      combine(state, {Definition::map(x..., context.constant)});
    }
  }

  template <class S>
  static MYLIB_INLINE void combine(S& state, const S& later) {
    state[0] = Definition::reduce(state[0], later[0]);
  }

  static void write(Group& group) {
    const double* totals = group.reduce(kReduce<Defined>)[0];
    if constexpr (requires { Definition::project(0.0, group.count); }) {
      totals = group.each([&](int64_t i) { return Definition::project(totals[i], group.count); });
    }
    group.write(0, totals);
  }
};

}  // namespace MYLIB_ISA
}  // namespace mylib::kernels

#define MYLIB_DEFINE_REDUCTION(name, Definition)                            \
  MYLIB_DEFINE_CONSTANT_PER_ISA(::mylib::kernels::DefinedReduction, name) { \
    Definition::kInputs, ::mylib::kernels::Defined<Definition>::write       \
  }
