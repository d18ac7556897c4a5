// The derivative of a p-norm by each element.
#pragma once

#include "mylib/reduce/definitions/norm.h"
#include "mylib/reduce/definitions/slopes.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

// sign(x) (|x| / norm)^(ord - 1) times a factor, and 0 where x is.
template <class Source>
struct PowerSlope : Description<Source::kInputs> {
  static constexpr int kCoefficients = 3;
  static constexpr bool kMinor = true;
  static MYLIB_INLINE auto start(const auto& context, auto... x) {
    const auto& [scale, scaled_norm, factor] = context.coefficients;
    return abs(Source::of(context, x...)) * scale / scaled_norm;
  }
  static MYLIB_INLINE void complete(Vec<double>* ratios, int count, double ord) {
    powers(ratios, count, ord - 1);
  }
  template <class V>
  static MYLIB_INLINE V apply(const auto& context, V power, auto... inputs) {
    const V x = Source::of(context, inputs...);
    const auto& [scale, scaled_norm, factor] = context.coefficients;
    return x == 0 ? V{} : sign(x) * power * factor;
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
  static constexpr bool kMinor = true;
  static constexpr int kCoefficients = 1;
  template <class V>
  static MYLIB_INLINE void add(auto& sum, const auto& context, V first, auto... rest) {
    const auto& [norm] = context.coefficients;
    sum[0] += abs(Source::of(context, first, rest...)) == norm ? splat<V>(1) : V{};
  }
};

// For any ord but 2, calls map<D>(coefficients) with a map that gives the slope times `factor`,
// which is its last coefficient. Orders 0 and 1 do not look at `norm`.
template <class Source, class Map>
void with_norm_slope(Passes& passes, double ord, const Norms& norm, const double* factor, Map map) {
  if (ord == 0 || ord == 1)
    return map.template operator()<Scaled<SignOf<Source>>>({passes.filled(ord), factor});
  if (!std::isinf(ord))
    return map.template operator()<PowerSlope<Source>>({norm.scales(passes), norm.scaled, factor});
  const double* ties = passes.reduce(kReduce<TiedSizes<Source>>, {norm.scaled})[0];
  const double* share = passes.each([&](int64_t i) { return factor[i] / ties[i]; });
  map.template operator()<TieSlope<Source>>({norm.scaled, share});
}

// The norm is computed again, since the rounded result may have overflowed where its slope has not.
template <class Source>
void map_norm_gradient(const Problem& problem, double ord) {
  for_each_group(problem, ord, [ord](Passes& passes) {
    const double* gradient = passes.read(0);
    const Norms norm = ord == 0 || ord == 1 ? Norms{} : norms<Source>(passes, ord);
    if (ord == 2) {
      const double* factor = passes.each(
          [&](int64_t i) { return norm.scaled[i] == 0 ? 0 : gradient[i] / norm.scaled[i]; });
      return map_both_signs<Scaled<Source>>(passes, {norm.scales(passes), factor});
    }
    with_norm_slope<Source>(passes, ord, norm, gradient, [&]<class D>(const Coefficients& each) {
      map_both_signs<D>(passes, each);
    });
  });
}

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
