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
#include "mylib/simd/isa.h"

namespace mylib::reduce {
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
      combine(state, {Definition::map(x..., splat<Vec<double>>(context.parameter))});
    }
  }

  template <class S>
  static MYLIB_INLINE void combine(S& state, const S& later) {
    state[0] = Definition::reduce(state[0], later[0]);
  }

  static void project_totals([[maybe_unused]] double* totals, [[maybe_unused]] int64_t results,
                             [[maybe_unused]] int64_t count) {
    if constexpr (requires { Definition::project(0.0, count); }) {
      for (int64_t i = 0; i < results; ++i) totals[i] = Definition::project(totals[i], count);
    }
  }
};

template <class Definition>
inline constexpr kernels::DefinedReduction kDefined{kBoundaryVersion, Definition::kInputs,
                                                    &kReduce<Defined<Definition>>,
                                                    Defined<Definition>::project_totals};

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce

#define MYLIB_DEFINE_REDUCTION(name, Definition)                            \
  MYLIB_DEFINE_CONSTANT_PER_ISA(::mylib::kernels::DefinedReduction, name) = \
      ::mylib::reduce::kDefined<Definition>
