// The p-norm of a Source, with no false overflow.
#pragma once

#include <limits>

#include "mylib/reduce/definitions/range.h"
#include "mylib/reduce/definitions/slopes.h"
#include "mylib/reduce/reduce.h"
#include "mylib/simd/power.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

template <class Source>
struct NonZeros : Sums<Source::kInputs> {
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
};

// Not inlined, since kernels unroll their calls many times.
__attribute__((noinline)) inline Vec<double> power(Vec<double> base, double ord) {
  if (!is_small_whole_power(ord)) return real_power(base, ord);
  Vec<double> result = base;
  for (int i = static_cast<int>(ord); i > 1; --i) result *= base;
  return result;
}

// Sums (size / unit)^ord, with a unit for each result. All results have the same ord.
template <class Source>
struct SumOfPowers : Sums<Source::kInputs> {
  static constexpr int kCoefficients = 2;
  static MYLIB_INLINE void add(auto& sum, const auto& context, auto... x) {
    const auto& [ord, unit] = context.coefficients;
    sum[0] += power(abs(Source::of(context, x...)) / unit, ord[0]);
  }
};

template <class Source>
double* extreme_sizes(Passes& passes, bool greatest) {
  const double* sizes = passes.reduce(greatest ? kReduce<ExtremeSize<Source, true>>
                                               : kReduce<ExtremeSize<Source, false>>)[0];
  return passes.each([&](int64_t i) { return passes.count == 0 ? 0 : std::abs(sizes[i]); });
}

// For the results that are `wanted`, the sum of (size / unit)^ord. The unit is the size that
// dominates the sum, so that no power leaves the range. If that size is 0, infinite or NaN, it is
// the norm, and there is no sum.
template <class Source>
struct PowerSums {
  double* unit;
  States sums;

  PowerSums(Passes& passes, double ord, const double* wanted)
      : unit(passes.filled(1)), sums{passes.array(), 0} {
    const Table& table = kReduce<SumOfPowers<Source>>;
    const Coefficients coefficients{passes.filled(ord), unit};
    // In the 0.001-norm of [1e300, 1e-300] the second size counts, yet its ratio to the first is 0.
    // So small orders keep a unit of 1, unless their sum is out of range, which takes an ord
    // near 1.
    if (std::abs(ord) < 1) {
      passes.redo(wanted, sums, table, coefficients);
      if (passes.input_type != Type::kF64) return;
      wanted =
          passes.where([&](int64_t i) { return wanted[i] != 0 && is_out_of_range(sums[0][i]); });
      if (wanted == nullptr) return;
    }
    const double* dominant = extreme_sizes<Source>(passes, ord > 0);
    for (int64_t i = 0; i < passes.size; ++i) unit[i] = wanted[i] != 0 ? dominant[i] : 1;
    const double* left = passes.where([&](int64_t i) { return wanted[i] != 0 && has_sum(i); });
    if (left != nullptr) passes.redo(left, sums, table, coefficients);
  }

  bool has_sum(int64_t i) const { return unit[i] > 0 && std::isfinite(unit[i]); }
};

// For any finite ord but 0, fills in the results that are `wanted`.
template <class Source>
Norms rescaled_norms(Passes& passes, double ord, const double* wanted, double* scaled) {
  using Limits = std::numeric_limits<double>;
  const PowerSums<Source> powers(passes, ord, wanted);
  double* scale = passes.filled(1);
  for (int64_t i = 0; i < passes.size; ++i) {
    if (wanted[i] == 0) continue;
    const double unit = powers.unit[i];
    scaled[i] = unit;
    if (!powers.has_sum(i)) continue;
    const double sum = powers.sums[0][i];
    if (passes.result_type == Type::kF64 && std::abs(ord) < 1) {
      // In long double, since sum^(1 / ord) may leave the range of float64, and the rounding of
      // 1 / ord would come out multiplied by the logarithm of the result.
      const long double norm = unit * std::pow(static_cast<long double>(sum), 1.0L / ord);
      scale[i] =
          scale_for(std::clamp(static_cast<double>(norm), Limits::denorm_min(), Limits::max()), 0);
      scaled[i] = static_cast<double>(norm * scale[i]);
    } else {
      scale[i] = scale_for(unit, 0);
      scaled[i] = unit * scale[i] * (ord == 2 ? std::sqrt(sum) : std::pow(sum, 1 / ord));
    }
  }
  return {scaled, scale};
}

template <class Source>
Norms norms(Passes& passes, double ord) {
  if (ord == 0) return {passes.reduce(kReduce<NonZeros<Source>>)[0]};
  if (std::isinf(ord)) return {extreme_sizes<Source>(passes, ord > 0)};
  if (ord != 1 && ord != 2) {
    return rescaled_norms<Source>(passes, ord, passes.filled(1), passes.array());
  }
  double* sums =
      passes.reduce(ord == 1 ? kReduce<SumOfSizes<Source>> : kReduce<SumOfSquares<Source>>)[0];
  const double* doubtful = passes.input_type != Type::kF64
                               ? nullptr
                               : passes.where([&](int64_t i) { return is_out_of_range(sums[i]); });
  double* plain = ord == 1 ? sums : passes.each([&](int64_t i) { return std::sqrt(sums[i]); });
  return doubtful == nullptr ? Norms{plain} : rescaled_norms<Source>(passes, ord, doubtful, plain);
}

template <class Source>
void write_norm(const Problem& problem, double ord) {
  for_each_group(problem, [ord](Passes& passes) {
    const Norms norm = norms<Source>(passes, ord);
    passes.write(0, norm.scale == nullptr ? norm.scaled : passes.each([&](int64_t i) {
      return norm.scaled[i] / norm.scale[i];
    }));
  });
}

// sign(x) (|x| / norm)^(ord - 1) times a factor, and 0 where x is.
template <class Source>
struct PowerSlope : Description<Source::kInputs> {
  static constexpr int kCoefficients = 4;
  template <class V>
  static MYLIB_INLINE V apply(const auto& context, V first, auto... rest) {
    const V x = Source::of(context, first, rest...);
    const auto& [ord, scale, scaled_norm, factor] = context.coefficients;
    const V slope = power(abs(x) * scale / scaled_norm, ord[0] - 1);
    return x == 0 ? V{} : sign(x) * slope * factor;
  }
};

// sign(x) times a factor where |x| is the norm, and 0 elsewhere.
template <class Source>
struct TieSlope : Description<Source::kInputs> {
  static constexpr int kCoefficients = 2;
  template <class V>
  static MYLIB_INLINE V apply(const auto& context, V first, auto... rest) {
    const V x = Source::of(context, first, rest...);
    const auto& [norm, factor] = context.coefficients;
    return abs(x) == norm ? sign(x) * factor : V{};
  }
};

template <class Source>
struct TiedSizes : Sums<Source::kInputs> {
  static constexpr int kCoefficients = 1;
  template <class V>
  static MYLIB_INLINE void add(auto& sum, const auto& context, V first, auto... rest) {
    const auto& [norm] = context.coefficients;
    sum[0] += abs(Source::of(context, first, rest...)) == norm ? splat<V>(1) : V{};
  }
};

// The norm is computed again, since the rounded result may have overflowed where its slope has not.
template <class Source>
void map_norm_gradient(const Problem& problem, double ord) {
  for_each_group(problem, [ord](Passes& passes) {
    const double* gradient = passes.read(0);
    if (ord == 0 || ord == 1) {
      return map_both_signs<Scaled<SignOf<Source>>>(passes, {passes.filled(ord), gradient});
    }
    const Norms norm = norms<Source>(passes, ord);
    if (std::isinf(ord)) {
      const double* ties = passes.reduce(kReduce<TiedSizes<Source>>, {norm.scaled})[0];
      const double* share = passes.each([&](int64_t i) { return gradient[i] / ties[i]; });
      return map_both_signs<TieSlope<Source>>(passes, {norm.scaled, share});
    }

    if (ord == 2) {
      const double* factor = passes.each(
          [&](int64_t i) { return norm.scaled[i] == 0 ? 0 : gradient[i] / norm.scaled[i]; });
      return map_both_signs<Scaled<Source>>(passes, {norm.scales(passes), factor});
    }
    map_both_signs<PowerSlope<Source>>(passes,
                                       {passes.filled(ord), norm.scale, norm.scaled, gradient});
  });
}

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
