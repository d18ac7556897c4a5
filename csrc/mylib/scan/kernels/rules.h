// The state of a row under each rule, and its step. V is a number of 8 bytes, or a vector of them.
#pragma once

#include "mylib/simd/exp.h"

namespace mylib::scan {
inline namespace MYLIB_ISA {

template <class V>
MYLIB_INLINE auto is_nan(V x) {
  const V same = x;  // Or compilers warn where V holds integers.
  return x != same;
}

template <class V>
struct Sum {
  V total{};
  MYLIB_INLINE V step(V x, int64_t /*index*/) { return total += x; }
};

template <class V>
struct Product {
  V total = V{} + 1;
  MYLIB_INLINE V step(V x, int64_t /*index*/) { return total *= x; }
};

template <class V, bool Greatest>
struct Extreme {
  using Index = std::conditional_t<sizeof(V) == sizeof(int64_t), int64_t, Vec<int64_t>>;
  using Limits = std::numeric_limits<std::conditional_t<
      std::is_same_v<V, double> || std::is_same_v<V, Vec<double>>, double, int64_t>>;
  static constexpr auto kHighest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr auto kLowest = Limits::has_infinity ? -kHighest : Limits::min();
  V best = V{} + (Greatest ? kLowest : kHighest);
  Index index{};

  // False for a NaN on either side.
  MYLIB_INLINE static auto beats(V a, V b) { return Greatest ? a > b : a < b; }
  MYLIB_INLINE static auto reaches(V a, V b) { return Greatest ? a >= b : a <= b; }
  MYLIB_INLINE V step(V x, int64_t own) {
    const auto takes = reaches(x, best) || is_nan(x);
    index = takes ? Index{} + own : index;
    return best = takes ? x : best;
  }
};
template <class V>
using Maximum = Extreme<V, true>;
template <class V>
using Minimum = Extreme<V, false>;

// The sum so far is e^greatest (1 + rest). Keeping the 1 apart lets a tiny term count.
template <class V>
struct LogSumExp {
  V greatest = V{} - std::numeric_limits<double>::infinity();
  V rest{};
  V last = greatest;

  // Only these three depend on earlier steps.
  MYLIB_INLINE V raise(V x) {
    const V rise = x == greatest ? V{} : x - greatest;
    greatest = x > greatest ? x : greatest;
    return rise;
  }
  MYLIB_INLINE V add(V rise, V weight) {
    return rest = rise > 0 ? (rest + 1) * weight : rest + weight;
  }
  // The rounding of a logarithm must not make the results fall.
  MYLIB_INLINE V keep_up(V result) { return last = result < last ? last : result; }

  MYLIB_INLINE static V weight_of(V rise) { return exp_below(-abs(rise), V{}, V{}); }
  MYLIB_INLINE static V result_of(V greatest, V rest) {
    const V sum = 1 + rest;
    return greatest + (logarithm(sum) + ((rest - (sum - 1)) / sum));
  }

  MYLIB_INLINE V step(V x, int64_t /*index*/) {
    const V rise = raise(x);
    return keep_up(result_of(greatest, add(rise, weight_of(rise))));
  }
};

}  // namespace MYLIB_ISA
}  // namespace mylib::scan
