// Arithmetic, comparisons, and the choice by a mask.
#include "mylib/map/kernels/define.h"
#include "mylib/simd/rounding.h"

namespace mylib::map {
namespace {

using enum Function;

template <Function>
struct Of {};

using Numbers =
    TypeList<double, float, BFloat16, Float16, uint8_t, int8_t, int16_t, int32_t, int64_t>;
using OfNumbers = Description<2, 1, Numbers>;
using OfBits = Description<2, 1, TypeList<bool, uint8_t, int8_t, int16_t, int32_t, int64_t>>;

// Only unsigned integers may wrap.
template <class V>
MYLIB_INLINE auto wrapping(V v) {
  return as<std::conditional_t<kIsFloating<V>, V, BitsOf<V>>>(v);
}

template <>
struct Of<kAdd> : OfNumbers {
  static MYLIB_INLINE auto apply(auto a, auto b) { return wrapping(a) + wrapping(b); }
};

template <>
struct Of<kSubtract> : OfNumbers {
  static MYLIB_INLINE auto apply(auto a, auto b) { return wrapping(a) - wrapping(b); }
};

template <>
struct Of<kMultiply> : OfNumbers {
  static MYLIB_INLINE auto apply(auto a, auto b) { return wrapping(a) * wrapping(b); }
};

template <>
struct Of<kDivide> : Description<2, 1, FloatTypes> {
  static MYLIB_INLINE auto apply(auto a, auto b) { return a / b; }
};

template <>
struct Of<kMultiplySubtract> : Description<3, 1> {
  static MYLIB_INLINE auto apply(auto a, auto b, auto c) { return multiply_add(a, b, -c); }
};

template <>
struct Of<kMinimum> : OfNumbers {
  static MYLIB_INLINE auto apply(auto a, auto b) { return where((b < a) | (b != b), b, a); }
};

template <>
struct Of<kMaximum> : OfNumbers {
  static MYLIB_INLINE auto apply(auto a, auto b) { return where((a < b) | (b != b), b, a); }
};

template <>
struct Of<kAnd> : OfBits {
  static MYLIB_INLINE auto apply(auto a, auto b) { return a & b; }
};

template <>
struct Of<kOr> : OfBits {
  static MYLIB_INLINE auto apply(auto a, auto b) { return a | b; }
};

template <>
struct Of<kXor> : OfBits {
  static MYLIB_INLINE auto apply(auto a, auto b) { return a ^ b; }
};

template <>
struct Of<kSquareRoot> : Description<1, 2> {
  static MYLIB_INLINE auto apply(auto x) { return square_root(x); }
};

template <>
struct Of<kTruncate> : Description<1, 1> {
  static MYLIB_INLINE auto apply(auto x) { return truncated(x); }
};

struct Comparison : Description<2, 1, Comparable> {
  static constexpr bool kGivesBools = true;
};

template <>
struct Of<kEqual> : Comparison {
  static MYLIB_INLINE auto apply(auto a, auto b) { return a == b; }
};

template <>
struct Of<kUnequal> : Comparison {
  static MYLIB_INLINE auto apply(auto a, auto b) { return a != b; }
};

template <>
struct Of<kLess> : Comparison {
  static MYLIB_INLINE auto apply(auto a, auto b) { return a < b; }
};

template <>
struct Of<kLessOrEqual> : Comparison {
  static MYLIB_INLINE auto apply(auto a, auto b) { return a <= b; }
};

// Elements are moved as the unsigned integers of their size. In place, a batch that has no mark is
// not even read.
template <class T>
void choose(const Operands& operands) {
  using V = Vec<T>;
  const bool in_place = operands.out == operands.in[1];
  for_each_batch<T, T, 2>(operands, [&](const auto& in, char* out) MYLIB_LAMBDA {
    if (in_place) {
      Vec<uint8_t> any{};
      for (int64_t at = 0; at < kBatch; at += kVectorBytes) any |= load<Vec<uint8_t>>(in[2] + at);
      if (!has_any_bit(any)) return;
    }
#pragma GCC unroll 2
    for (int64_t i = 0; i < kBatch; i += kLanesOf<V>) {
      const int64_t at = i * sizeof(T);
      const V first = load<V>(in[0] + at);
      const V second = load<V>(in[1] + at);
      store(out + at, load_as<V, uint8_t>(in[2] + i) != 0 ? first : second);
    }
  });
}

constexpr Definitions with_choice(Definitions all) {
  all[static_cast<size_t>(kWhere)] = std::apply(
      []<class... T>(T...) { return Definition{3, false, 1, {choose<Unsigned<sizeof(T)>>...}}; },
      Elements());
  return all;
}

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(Definitions, of_arithmetic) = with_choice(define_all<Of>());

}  // namespace mylib::map
