#include "mylib/reduce/entries/norms.h"
#include "mylib/reduce/definitions/norm_slope.h"
#include "mylib/reduce/entries/cosine.h"

namespace mylib::reduce {
namespace {

struct Size : Description<1> {
  static constexpr bool kMinor = true;
  using Types = FloatTypes;
  template <class In>
  using Lane = ExactLane<In>;
  static MYLIB_INLINE auto apply(const auto& /*context*/, auto x) { return abs(x); }
};

void write_vector_norm(const Problem& problem, double ord) {
  if (ord != 0 && count_of(problem) == 1) return write_mapped(problem, kMap<Size>);
  write_norm<Value>(problem, ord);
}

// For the types that are narrower than float64, whose reciprocal norms always fit one.
struct TimesReciprocal : Description<1> {
  static constexpr int kCoefficients = 1;
  using Types = TypeList<float, BFloat16, Float16>;
  static MYLIB_INLINE auto apply(const auto& context, auto x) {
    return x * context.coefficients[0];
  }
};

// 1 / max(2-norm, eps), for the same types. A root and a division in float32, and then one of
// Newton's steps, give 44 bits in a third of the time.
const double* reciprocal_norms(Passes& passes, double eps) {
  constexpr double kFitsFloat = 0x1p120;
  const double* squares = passes.reduce(kReduce<SumOfSquares<Value>>)[0];
  double* inverse = passes.each([&](int64_t i) {
    const double guess = 1 / std::sqrt(static_cast<float>(squares[i]));
    return guess * (1.5 - (0.5 * squares[i] * guess * guess));
  });
  const double least = std::max(eps * eps, 1 / kFitsFloat);
  const double* odd =
      passes.where([&](int64_t i) { return !((squares[i] > least) & (squares[i] < kFitsFloat)); });
  for (int64_t i = 0, n = odd == nullptr ? 0 : passes.size; i < n; ++i)
    inverse[i] = odd[i] != 0 ? 1 / std::max(std::sqrt(squares[i]), eps) : inverse[i];
  return inverse;
}

void map_normalized(const Problem& problem, double ord, double eps) {
  for_each_group(problem, ord, [=](Passes& passes) {
    if (ord == 2 && passes.input_type != Type::kF64)
      return passes.map(0, kMap<TimesReciprocal>, {reciprocal_norms(passes, eps)});
    const Reciprocals inverse(passes, norms<Value>(passes, ord), eps);
    passes.map(0, kMap<Scaled<Value>>, {inverse.most, inverse.rest});
  });
}

// The gradient, which is the second input, along the first one normalized.
struct AlongNormalized : Sums<2> {
  static constexpr int kCoefficients = 2;
  static MYLIB_INLINE void add(auto& sum, const auto& context, auto x, auto gradient) {
    const auto& [most, rest] = context.coefficients;
    sum[0] += x * most * rest * gradient;
  }
};

// The gradient less a Slope of the first input, times two more coefficients.
template <class Slope>
struct LessSlope : Slope {
  static constexpr int kInputs = 2;
  static constexpr int kCoefficients = Slope::kCoefficients + 2;
  static constexpr bool kMinor = true;
  using Types = WideTypes;

  template <class In, class V>
  static MYLIB_INLINE auto of_slope(const Context<In, V, kCoefficients>& context) {
    ContextOf<Slope, In, V> own{.parameter = context.parameter};
    unroll<Slope::kCoefficients>(
        [&](int k) MYLIB_LAMBDA { own.coefficients[k] = context.coefficients[k]; });
    return own;
  }
  static MYLIB_INLINE auto less(const auto& context, auto gradient, auto slope) {
    const auto& all = context.coefficients;
    return (gradient - slope) * all[kCoefficients - 2] * all[kCoefficients - 1];
  }

  static MYLIB_INLINE auto apply(const auto& context, auto x, auto gradient) {
    return less(context, gradient, Slope::apply(of_slope(context), x));
  }
  // If the slope has a `start`.
  static MYLIB_INLINE auto start(const auto& context, auto x, auto /*gradient*/) {
    return Slope::start(of_slope(context), x);
  }
  static MYLIB_INLINE auto apply(const auto& context, auto power, auto x, auto gradient) {
    return less(context, gradient, Slope::apply(of_slope(context), power, x));
  }
};

// With y = x / norm, it is (gradient - slope of the norm x gradient . y) / norm. Below eps the norm
// is a constant.
void map_normalize_gradient(const Problem& problem, double ord, double eps) {
  if (ord == 2) return direction_gradient(problem, eps);
  for_each_group(problem, ord, [=](Passes& passes) {
    const Norms norm = norms<Value>(passes, ord);
    const Reciprocals inverse(passes, norm, eps);
    const double* scale = norm.scales(passes);
    const double* along = passes.reduce(kReduce<AlongNormalized>, {inverse.most, inverse.rest})[0];
    const double* factor =
        passes.each([&](int64_t i) { return norm.scaled[i] < eps * scale[i] ? 0 : along[i]; });
    with_norm_slope<Value>(passes, ord, norm, factor, [&]<class Slope>(Coefficients each) {
      each[Slope::kCoefficients] = inverse.most;
      each[Slope::kCoefficients + 1] = inverse.rest;
      passes.map(0, kMap<LessSlope<Slope>>, each);
    });
  });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(normalize_gradient) = map_normalize_gradient;
MYLIB_DEFINE_PER_ISA(normalize) = map_normalized;
MYLIB_DEFINE_PER_ISA(vector_norm) = write_vector_norm;
MYLIB_DEFINE_PER_ISA(vector_norm_gradient) = map_norm_gradient<Value>;

}  // namespace mylib::reduce
