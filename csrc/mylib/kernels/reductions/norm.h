// The p-norm of a Source, with no false overflow.
#pragma once

#include "mylib/kernels/reductions/slopes.h"
#include "mylib/simd/power.h"

namespace mylib::kernels {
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
  if (ord < 1 || ord > 16 || ord != std::floor(ord)) return real_power(base, ord);
  Vec<double> result = base;
  for (int i = static_cast<int>(ord); i > 1; --i) result *= base;
  return result;
}

// Sums (size / unit)^ord, with a unit for each result.
template <class Source>
struct SumOfPowers : Sums<Source::kInputs> {
  static constexpr int kParams = 1;
  static MYLIB_INLINE void add(auto& sum, const auto& context, auto... x) {
    sum[0] += power(abs(Source::of(context, x...)) / context.param[0], context.ord);
  }
};

// Each norm times its scale, a power of two that keeps it in range.
struct Norms {
  double* scaled;
  double* scale = nullptr;  // Null where all would be 1.

  double* scales(Group& group) const { return scale == nullptr ? group.filled(1) : scale; }
};

template <class Source>
double* extreme_sizes(Group& group, bool greatest) {
  const double* sizes = group.reduce(greatest ? kReduce<ExtremeSize<Source, true>>
                                              : kReduce<ExtremeSize<Source, false>>)[0];
  return group.each([&](int64_t i) { return group.count == 0 ? 0 : std::abs(sizes[i]); });
}

// For any finite ord but 0, fills in the results that are `wanted`. It measures each element in
// units of the one that dominates, so that no power leaves the range. Below an ord of 1, none
// could.
template <class Source>
Norms rescaled_norms(Group& group, const double* wanted, double* scaled) {
  const double ord = group.options.ord;

  const double* unit = std::abs(ord) < 1 ? group.filled(1) : extreme_sizes<Source>(group, ord > 0);
  const auto regular = [&](int64_t i) { return unit[i] > 0 && std::isfinite(unit[i]); };
  const States sums{group.array(), 0};
  if (const double* left = group.where([&](int64_t i) { return wanted[i] != 0 && regular(i); })) {
    group.redo(left, sums, kReduce<SumOfPowers<Source>>, {unit});
  }
  double* scale = group.filled(1);
  for (int64_t i = 0; i < group.size; ++i) {
    if (wanted[i] == 0) continue;
    scaled[i] = unit[i];
    if (!regular(i)) continue;
    const double sum = sums[0][i];
    scale[i] = scale_for(unit[i], 0);
    // The rounding of 1 / ord is magnified by the logarithm of the root: too much for float64.
    const bool precise = group.result_type == Type::kF64 && std::abs(ord) < 1;
    const double root =
        ord == 2  ? std::sqrt(sum)
        : precise ? static_cast<double>(std::pow(static_cast<long double>(sum), 1.0L / ord))
                  : std::pow(sum, 1 / ord);
    scaled[i] = unit[i] * scale[i] * root;
  }
  return {scaled, scale};
}

template <class Source>
Norms norms(Group& group) {
  const double ord = group.options.ord;
  if (ord == 0) return {group.reduce(kReduce<NonZeros<Source>>)[0]};
  if (std::isinf(ord)) return {extreme_sizes<Source>(group, ord > 0)};
  if (ord != 1 && ord != 2) {
    return rescaled_norms<Source>(group, group.filled(1), group.array());
  }
  double* sums =
      group.reduce(ord == 1 ? kReduce<SumOfSizes<Source>> : kReduce<SumOfSquares<Source>>)[0];
  const double* doubtful = group.input_type != Type::kF64
                               ? nullptr
                               : group.where([&](int64_t i) { return is_out_of_range(sums[i]); });
  double* plain = ord == 1 ? sums : group.each([&](int64_t i) { return std::sqrt(sums[i]); });
  return doubtful == nullptr ? Norms{plain} : rescaled_norms<Source>(group, doubtful, plain);
}

template <class Source>
void write_norm(Group& group) {
  const Norms norm = norms<Source>(group);
  group.write(0, norm.scale == nullptr ? norm.scaled : group.each([&](int64_t i) {
    return norm.scaled[i] / norm.scale[i];
  }));
}

// sign(x) (|x| / norm)^(ord - 1) times a factor, and 0 where x is.
template <class Source>
struct PowerSlope : Description<Source::kInputs> {
  static constexpr int kParams = 3;  // The scale, the scaled norm and the factor.
  template <class V>
  static MYLIB_INLINE V apply(const auto& context, V first, auto... rest) {
    const V x = Source::of(context, first, rest...);
    const V slope = power(abs(x) * context.param[0] / context.param[1], context.ord - 1);
    return x == 0 ? V{} : sign(x) * slope * context.param[2];
  }
};

// sign(x) times a factor where |x| is the norm, and 0 elsewhere.
template <class Source>
struct TieSlope : Description<Source::kInputs> {
  static constexpr int kParams = 2;
  template <class V>
  static MYLIB_INLINE V apply(const auto& context, V first, auto... rest) {
    const V x = Source::of(context, first, rest...);
    return abs(x) == context.param[0] ? sign(x) * context.param[1] : V{};
  }
};

template <class Source>
struct TiedSizes : Sums<Source::kInputs> {
  static constexpr int kParams = 1;
  template <class V>
  static MYLIB_INLINE void add(auto& sum, const auto& context, V first, auto... rest) {
    sum[0] += abs(Source::of(context, first, rest...)) == context.param[0] ? splat<V>(1) : V{};
  }
};

// The norm is computed again, since the rounded result may have overflowed where its slope has not.
template <class Source>
void map_norm_gradient(Group& group) {
  const double ord = group.options.ord;
  const double* gradient = group.read(0);
  if (ord == 0 || ord == 1) {
    return map_both_signs<Scaled<SignOf<Source>>>(group, {group.filled(ord), gradient});
  }
  const Norms norm = norms<Source>(group);
  if (std::isinf(ord)) {
    const double* ties = group.reduce(kReduce<TiedSizes<Source>>, {norm.scaled})[0];
    const double* share = group.each([&](int64_t i) { return gradient[i] / ties[i]; });
    return map_both_signs<TieSlope<Source>>(group, {norm.scaled, share});
  }

  if (ord == 2) {
    const double* factor = group.each(
        [&](int64_t i) { return norm.scaled[i] == 0 ? 0 : gradient[i] / norm.scaled[i]; });
    return map_both_signs<Scaled<Source>>(group, {norm.scales(group), factor});
  }
  map_both_signs<PowerSlope<Source>>(group, {norm.scale, norm.scaled, gradient});
}

}  // namespace MYLIB_ISA
}  // namespace mylib::kernels
