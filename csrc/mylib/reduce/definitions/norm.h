// The p-norm of a Source, with no false overflow.
#pragma once

#include <limits>

#include "mylib/base/divide.h"
#include "mylib/reduce/definitions/range.h"
#include "mylib/reduce/definitions/terms.h"
#include "mylib/reduce/entries/norms.h"
#include "mylib/simd/power.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

template <class Source>
struct NonZeros : Total<Source::kInputs> {
  static constexpr bool kMinor = true;
  template <class V>
  static MYLIB_INLINE void add(auto& sum, const auto& context, V first, auto... rest) {
    sum[0] += Source::of(context, first, rest...) != 0 ? splat<V>(1) : V{};
  }
};

// The least size, or minus the greatest.
template <class Source, bool Greatest>
struct ExtremeSize : Minima<Source::kInputs> {
  static constexpr bool kAsLoaded = Source::kInputs == 1;
  using Types = std::conditional_t<kAsLoaded, FloatTypes, WideTypes>;
  template <class In>
  using Lane = std::conditional_t<kAsLoaded, ExactLane<In>, double>;
  static MYLIB_INLINE void add(auto& least, const auto& context, auto... x) {
    const auto size = abs(Source::of(context, x...));
    least[0] = minimum(least[0], Greatest ? -size : size);
  }
  static MYLIB_INLINE auto project(const auto& least, double /*parameter*/) {
    return std::array{abs(least[0])};
  }
};

// The sum of squares of float64, and that of the sizes, which tells zeros from underflow.
template <class Source>
struct SquaresAndSizes : Sums<Source::kInputs, 2> {
  using Types = TypeList<double>;
  static MYLIB_INLINE void add(auto& sums, const auto& context, auto... x) {
    const auto value = Source::of(context, x...);
    sums = {sums[0] + square(value), sums[1] + abs(value)};
  }
};

// Replaces each value in an array of the passes by its root.
inline double* take_roots(const Passes& passes, double* values, double ord) {
  using V = Vec<double>;
  auto* vectors = reinterpret_cast<V*>(values);
  const int64_t count = detail::ceil_div(passes.size, kLanesOf<V>);
  if (ord == 2) {
    for (int64_t i = 0; i < count; ++i) vectors[i] = square_root(vectors[i]);
  } else if (ord != 1) {
    const Exponent exponent = Exponent::of_root(ord);
    for (int64_t i = 0; i < count; i += kMostPowers)
      real_powers(vectors + i, static_cast<int>(std::min<int64_t>(count - i, kMostPowers)),
                  exponent);
  }
  return values;
}

// Sums size^ord. Here and below, the order is the parameter of the passes.
template <class Source>
struct SumOfPowers : Sums<Source::kInputs> {
  using Types = TypeList<float>;
  static MYLIB_INLINE auto start(const auto& context, auto... x) {
    return abs(Source::of(context, x...));
  }
  static MYLIB_INLINE void complete(Vec<double>* sizes, int count, double ord) {
    powers(sizes, count, ord);
  }
  static MYLIB_INLINE void add(auto& sum, const auto& /*context*/, auto power, auto... /*x*/) {
    sum[0] += power;
  }
};

// Sums (size / unit)^ord, with a unit for each result.
template <class Source>
struct SumOfRelativePowers : SumOfPowers<Source> {
  static constexpr int kCoefficients = 1;
  static constexpr bool kMinor = true;
  using Types = TypeList<double>;
  static MYLIB_INLINE auto start(const auto& context, auto... x) {
    const auto& [unit] = context.coefficients;
    return abs(Source::of(context, x...)) / unit;
  }
};

template <class Source>
const Table& extreme_size(bool greatest) {
  return greatest ? kReduce<ExtremeSize<Source, true>> : kReduce<ExtremeSize<Source, false>>;
}

template <class Source>
double* extreme_sizes(Passes& passes, bool greatest) {
  return passes.count == 0 ? passes.filled(0) : passes.project(extreme_size<Source>(greatest))[0];
}

// For the results that are `wanted`, the sum of (size / unit)^ord. The unit is the size that
// dominates the sum, so that no power leaves the range. If that size is 0, infinite or NaN, it is
// the norm, and there is no sum.
template <class Source>
struct PowerSums {
  double* unit;
  States sums;

  PowerSums(Passes& passes, double ord, const double* wanted)
      : unit(passes.filled(1)), sums{passes.filled(1), 0} {
    const Table& table = kReduce<SumOfRelativePowers<Source>>;
    // In the 0.001-norm of [1e300, 1e-300] the second size counts, yet its ratio to the first is 0.
    // So small orders keep a unit of 1, unless their sum is out of range, which takes an ord
    // near 1.
    if (std::abs(ord) < 1) {
      passes.redo(wanted, sums, table, {unit});
      wanted =
          passes.where([&](int64_t i) { return wanted[i] != 0 && is_out_of_range(sums[0][i]); });
      if (wanted == nullptr) return;
    }
    const double* dominant = extreme_sizes<Source>(passes, ord > 0);
    for (int64_t i = 0; i < passes.size; ++i) unit[i] = wanted[i] != 0 ? dominant[i] : 1;
    const double* left = passes.where([&](int64_t i) { return (wanted[i] != 0) & has_sum(i); });
    if (left != nullptr) passes.redo(left, sums, table, {unit});
  }

  bool has_sum(int64_t i) const { return (unit[i] > 0) & (unit[i] < HUGE_VAL); }
};

// For any finite ord but 0, fills in the results that are `wanted`.
template <class Source>
Norms rescaled_norms(Passes& passes, double ord, const double* wanted, double* scaled) {
  using Limits = std::numeric_limits<double>;
  const PowerSums<Source> sums(passes, ord, wanted);
  const double* roots = take_roots(
      passes, passes.each([&](int64_t i) { return sums.has_sum(i) ? sums.sums[0][i] : 1; }), ord);
  double* scale = passes.each([&](int64_t i) { return scale_for(sums.unit[i], 0); });
  for (int64_t i = 0, n = passes.size; i < n; ++i)
    scaled[i] = wanted[i] != 0 ? sums.unit[i] * scale[i] * roots[i] : scaled[i];
  // The root of a small order may leave the range of float64, so then it is taken in long double.
  for (int64_t i = 0, n = std::abs(ord) < 1 ? passes.size : 0; i < n; ++i) {
    if (wanted[i] == 0 || !is_out_of_range(roots[i])) continue;
    const long double norm =
        sums.unit[i] * std::pow(static_cast<long double>(sums.sums[0][i]), 1.0L / ord);
    scale[i] =
        scale_for(std::clamp(static_cast<double>(norm), Limits::denorm_min(), Limits::max()), 0);
    scaled[i] = static_cast<double>(norm * scale[i]);
  }
  return {scaled, scale};
}

// Needs `ord` to be the parameter of the passes.
template <class Source>
Norms norms(Passes& passes, double ord) {
  if (ord == 0) return {passes.reduce(kReduce<NonZeros<Source>>)[0]};
  if (std::isinf(ord)) return {extreme_sizes<Source>(passes, ord > 0)};
  const bool wide = passes.input_type == Type::kF64;
  const bool needs_power = ord != 1 && ord != 2;
  // A root of a sum far from 1 costs a few units of 2^-53, which only narrower types can spare.
  if (wide && needs_power)
    return rescaled_norms<Source>(passes, ord, passes.filled(1), passes.filled(0));
  const States sums = passes.reduce(needs_power ? kReduce<SumOfPowers<Source>>
                                    : ord == 1  ? kReduce<SumOfSizes<Source>>
                                    : wide      ? kReduce<SquaresAndSizes<Source>>
                                                : kReduce<SumOfSquares<Source>>);
  const double* sizes = sums[wide && ord == 2 ? 1 : 0];
  const double* doubtful = !wide && !needs_power ? nullptr : passes.where([&](int64_t i) {
    return is_out_of_range(sums[0][i]) & (needs_power | (sizes[i] != 0));
  });
  double* plain = take_roots(passes, sums[0], ord);
  return doubtful == nullptr ? Norms{plain} : rescaled_norms<Source>(passes, ord, doubtful, plain);
}

template <class Source>
void write_norm(const Problem& problem, double ord) {
  const int64_t count = count_of(problem);
  if (ord == 0) return write_result<NonZeros<Source>>(problem);
  // Every other order of one element is its size.
  if (count == 1) return write_projected(problem, extreme_size<Source>(false));
  if (std::isinf(ord) && count > 0) return write_projected(problem, extreme_size<Source>(ord > 0));
  if (ord == 1) return write_result<SumOfSizes<Source>>(problem);
  if (ord == 2 && input_type_of(problem) != Type::kF64)
    return write_projected(problem, kReduce<SumOfSquares<Source>>, {.root = true});
  for_each_group(problem, ord, [ord](Passes& passes) {
    const Norms norm = norms<Source>(passes, ord);
    passes.write(0, norm.scale == nullptr ? norm.scaled : passes.each([&](int64_t i) {
      return norm.scaled[i] / norm.scale[i];
    }));
  });
}

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
