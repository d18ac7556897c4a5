// The maps that gradients are made of.
#pragma once

#include "mylib/reduce/definitions/terms.h"
#include "mylib/reduce/kernels/mapper.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

template <class Source>
struct SignOf : Source {
  static MYLIB_INLINE auto of(const auto& context, auto... x) {
    return sign(Source::of(context, x...));
  }
};

// Source times two factors. Either can carry a scale that would overflow their product.
template <class Source>
struct Scaled : Description<Source::kInputs> {
  static constexpr int kCoefficients = 2;
  // In float32 lanes, the difference of two bfloat16 could overflow.
  using Types = std::conditional_t<Source::kInputs == 1, FloatTypes, WideTypes>;
  static MYLIB_INLINE auto apply(const auto& context, auto... x) {
    const auto& [first, second] = context.coefficients;
    return Source::of(context, x...) * first * second;
  }
};

// Maps output 0, and output 1 as its negative. The last coefficient must be a factor of the map.
template <class D>
void map_both_signs(Passes& passes, const Coefficients& coefficients) {
  if (D::kInputs == 1) return passes.map(0, kMap<D>, coefficients);
  Coefficients negated = coefficients;
  negated[D::kCoefficients - 1] =
      passes.each([&](int64_t i) { return -coefficients[D::kCoefficients - 1][i]; });
  passes.map_both(kMap<D>, coefficients, negated);
}

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
