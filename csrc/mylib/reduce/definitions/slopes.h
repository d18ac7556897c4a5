// The maps that gradients are made of.
#pragma once

#include "mylib/reduce/definitions/terms.h"
#include "mylib/reduce/kernels/mapper.h"

namespace mylib::kernels {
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
  static constexpr int kParams = 2;
  // In float32 lanes, the difference of two bfloat16 could overflow.
  using Types = std::conditional_t<Source::kInputs == 1, FloatTypes, WideTypes>;
  static MYLIB_INLINE auto apply(const auto& context, auto... x) {
    return Source::of(context, x...) * context.param[0] * context.param[1];
  }
};

// Maps output 0, and output 1 as its negative. The last of the params must be a factor of the map.
template <class D>
void map_both_signs(Group& group, const Params& params) {
  if (D::kInputs == 1) return group.map(0, kMap<D>, params);
  Params negated = params;
  negated[D::kParams - 1] = group.each([&](int64_t i) { return -params[D::kParams - 1][i]; });
  group.map_both(kMap<D>, params, negated);
}

}  // namespace MYLIB_ISA
}  // namespace mylib::kernels
