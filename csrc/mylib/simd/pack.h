// Several vectors that act as one. A core cannot see past one long chain of operations to the next,
// and no compiler weaves them reliably. In a formula on packs, their operations take turns.
//
// A pack has a vector's operators, but `where` in place of `?:`. The functions of math.h, precise.h
// and rounding.h take it, except those that have a `?:`.
#pragma once

#include <array>

#include "mylib/simd/masks.h"
#include "mylib/simd/math.h"

namespace mylib {
inline namespace MYLIB_ISA {

template <class V, size_t N>
struct Pack {
  mutable std::array<V, N> parts;  // Or g++ 12 would keep a const pack in memory.

  MYLIB_INLINE LaneOf<V> operator[](int lane) const {
    return parts[lane / kLanesOf<V>][lane % kLanesOf<V>];
  }
};

template <class V, size_t N>
struct BitsType<Pack<V, N>> {
  using type = Pack<BitsOf<V>, N>;
};

// 0 for anything but a pack.
template <class T>
inline constexpr size_t kPartsOf = 0;
template <class V, size_t N>
inline constexpr size_t kPartsOf<Pack<V, N>> = N;

// The pack of f(0), ..., f(N - 1).
template <size_t N>
MYLIB_INLINE auto pack_of(auto f) {
  return [&]<size_t... I>(std::index_sequence<I...>) MYLIB_LAMBDA {
    return Pack<decltype(f(size_t{})), N>{{f(I)...}};
  }(std::make_index_sequence<N>());
}

// Applies f to each part. An argument that is no pack goes to all.
template <class... Args>
MYLIB_INLINE auto partwise(auto f, const Args&... args) {
  const auto part = []<class T>(const T& x, [[maybe_unused]] size_t i) MYLIB_LAMBDA {
    if constexpr (kPartsOf<T> > 0) return x.parts[i];
    if constexpr (kPartsOf<T> == 0) return x;
  };
  return pack_of<(kPartsOf<Args> | ...)>([&](size_t i)
                                             MYLIB_LAMBDA { return f(part(args, i)...); });
}

// A number, or a vector as it is.
template <class V, class T>
MYLIB_INLINE V as_lanes(T value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return splat<V>(value);
  } else {
    return value;
  }
}

// The lanes of the first of these that is no number.
template <class A, class B>
using LanesOfEither = std::conditional_t<std::is_arithmetic_v<A>, B, A>;

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is an operator.
#define MYLIB_PACK_OPERATOR(op)                           \
  template <class A, class B>                             \
    requires(kPartsOf<A> + kPartsOf<B> > 0)               \
  MYLIB_INLINE auto operator op(const A& a, const B& b) { \
    return partwise(                                      \
        []<class X, class Y>(X x, Y y) MYLIB_LAMBDA {     \
          using V = LanesOfEither<X, Y>;                  \
          return as_lanes<V>(x) op as_lanes<V>(y);        \
        },                                                \
        a, b);                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)
MYLIB_PACK_OPERATOR(+)
MYLIB_PACK_OPERATOR(-)
MYLIB_PACK_OPERATOR(*)
MYLIB_PACK_OPERATOR(/)
MYLIB_PACK_OPERATOR(&)
MYLIB_PACK_OPERATOR(|)
MYLIB_PACK_OPERATOR(^)
MYLIB_PACK_OPERATOR(<<)
MYLIB_PACK_OPERATOR(>>)
MYLIB_PACK_OPERATOR(==)
MYLIB_PACK_OPERATOR(!=)
MYLIB_PACK_OPERATOR(<)
MYLIB_PACK_OPERATOR(<=)
MYLIB_PACK_OPERATOR(>)
MYLIB_PACK_OPERATOR(>=)
#undef MYLIB_PACK_OPERATOR

template <class V, size_t N>
MYLIB_INLINE Pack<V, N> operator-(Pack<V, N> a) {
  return partwise([](V x) MYLIB_LAMBDA { return -x; }, a);
}

template <class V, size_t N>
MYLIB_INLINE Pack<V, N> operator~(Pack<V, N> a) {
  return partwise([](V x) MYLIB_LAMBDA { return ~x; }, a);
}

template <class To, class V, size_t N>
MYLIB_INLINE To as(Pack<V, N> from) {
  return partwise([](V x) MYLIB_LAMBDA { return as<typename decltype(To::parts)::value_type>(x); },
                  from);
}

// mask ? a : b, for vectors or packs. Either choice may be a number.
template <class Mask, class A, class B>
MYLIB_INLINE auto where(Mask mask, A a, B b) {
  if constexpr (kPartsOf<Mask> > 0) {
    return partwise([](auto... x) MYLIB_LAMBDA { return where(x...); }, mask, a, b);
  } else {
    using V = LanesOfEither<A, B>;
    return mask ? as_lanes<V>(a) : as_lanes<V>(b);
  }
}

template <class V, size_t N>
MYLIB_INLINE bool has_any_bit(Pack<V, N> a) {
  unroll<N - 1>([&](int i) MYLIB_LAMBDA { a.parts[0] |= a.parts[i + 1]; });
  return has_any_bit(a.parts[0]);
}

template <class V, size_t N>
MYLIB_INLINE Pack<V, N> multiply_add(Pack<V, N> a, Pack<V, N> b, Pack<V, N> c) {
  return partwise([](auto... x) MYLIB_LAMBDA { return multiply_add(x...); }, a, b, c);
}

template <class V, size_t N>
MYLIB_INLINE Pack<V, N> square_root(Pack<V, N> a) {
  return partwise([](V x) MYLIB_LAMBDA { return square_root(x); }, a);
}

}  // namespace MYLIB_ISA
}  // namespace mylib
