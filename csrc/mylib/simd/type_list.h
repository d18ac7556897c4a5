// The element types that a kernel is compiled for. Each costs build time; the rest are converted.
#pragma once

#include "mylib/base/type.h"
#include "mylib/simd/vector.h"

namespace mylib {
inline namespace MYLIB_ISA {

template <class... T>
struct TypeList {};
using WideTypes = TypeList<double, float>;
using FloatTypes = TypeList<double, float, BFloat16, Float16>;

template <class... In>
constexpr bool is_among(TypeList<In...> /*types*/, Type type) {
  return ((type == type_of<In>()) || ...);
}

// Calls f<In>() for the type of the list that is `type`.
template <class... In, class F>
MYLIB_INLINE void with_type(TypeList<In...> /*types*/, Type type, F f) {
  ((type == type_of<In>() ? f.template operator()<In>() : void()), ...);
}

// Calls f(load(0), ..., load(N - 1)).
template <int N, class Load, class F>
MYLIB_INLINE auto with_inputs(Load load, F f) {
  return [&]<int... I>(std::integer_sequence<int, I...>)
             MYLIB_LAMBDA { return f(load(I)...); }(std::make_integer_sequence<int, N>());
}

}  // namespace MYLIB_ISA
}  // namespace mylib
