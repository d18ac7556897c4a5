// Powers, roots, logarithms and the other functions of mathematics.
#include <ATen/OpMathType.h>

#include <bit>
#include <cmath>

#include "mylib/override/aten/formula.h"
#include "mylib/override/aten/mkl.h"

namespace mylib::override {
namespace {

constexpr Traits kOfNumbers{
    .promise = kNoLessAccurate, .dtypes = kNumbersAndBool, .elementwise = true, .is_common = true};

template <Name kName>
const Floors& by_name() {
  return floors<kName>;
}

// Its result is floating, even for integers.
template <Function kFunction, auto kFloors>
struct OfOne {
  static constexpr Traits kTraits = kOfNumbers;
  static Work work(const Tensor& self) { return with_fma(elementwise(kFloors(), {&self})); }
  static Outcome run(Attempt& call, const Tensor& self) {
    Formula f(make_like(call, self, as_floating(self.scalar_type())));
    if constexpr (kFunction == Function::kArctangent)
      return f.give(f(kFunction, {f.input(self), f.parameter(1)}));
    return f.give(f(kFunction, {f.input(self)}));
  }
};

#define MYLIB_FUNCTION(name, function, by)                                               \
  const TakeOver<OfOne<function, by<#name>>, op::name> k_##name(cpu::name, cpu::name##_, \
                                                                cpu::name##_outf)
MYLIB_FUNCTION(sqrt, Function::kSquareRoot, by_mkl);
MYLIB_FUNCTION(exp, Function::kExp, by_mkl);
MYLIB_FUNCTION(expm1, Function::kExpm1, by_name);
MYLIB_FUNCTION(log, Function::kLog, by_mkl);
MYLIB_FUNCTION(log2, Function::kLog2, by_mkl);
MYLIB_FUNCTION(log10, Function::kLog10, by_mkl);
MYLIB_FUNCTION(log1p, Function::kLog1p, by_name);
MYLIB_FUNCTION(sin, Function::kSine, by_mkl);
MYLIB_FUNCTION(cos, Function::kCosine, by_mkl);
MYLIB_FUNCTION(atan, Function::kArctangent, by_mkl);
MYLIB_FUNCTION(tanh, Function::kTanh, by_mkl);
MYLIB_FUNCTION(erf, Function::kErf, by_mkl);

struct Truncate : OfOne<Function::kTruncate, by_mkl<"trunc">> {
  static constexpr Traits kTraits{.elementwise = true, .is_common = true};
};
const TakeOver<Truncate, op::trunc> kTruncation(cpu::trunc, cpu::trunc_, cpu::trunc_outf);

// Only some promote integers to floats.
template <Function kFunction, Name kFloors, bool TakesIntegers>
struct OfTwo {
  static constexpr Traits kTraits = kOfNumbers;
  static Work work(const Tensor& a, const Tensor& b) {
    const std::optional<at::ScalarType> common = promoted(a, b);
    if (!common || (!TakesIntegers && !at::isFloatingType(*common))) return kNoConcern;
    return with_fma(of_pair(floors<kFloors>, a, b));
  }
  static Outcome run(Attempt& call, const Tensor& a, const Tensor& b) {
    Formula f(make_like(call, {a, b}, as_floating(at::native::result_type(a, b))));
    return f.give(f(kFunction, {f.input(a), f.input(b)}));
  }
};
const TakeOver<OfTwo<Function::kXLogY, "xlogy", true>, op::xlogy_Tensor> kXlogy(cpu::xlogy,
                                                                                cpu::xlogy_,
                                                                                cpu::xlogy_outf);
const TakeOver<OfTwo<Function::kArctangent, "atan2", true>, op::atan2> kAtan2(cpu::atan2,
                                                                              cpu::atan2_,
                                                                              cpu::atan2_outf);
const TakeOver<OfTwo<Function::kHypotenuse, "hypot", false>, op::hypot> kHypot(cpu::hypot,
                                                                               cpu::hypot_,
                                                                               cpu::hypot_outf);
const TakeOver<OfTwo<Function::kLogAddExp, "logaddexp", false>, op::logaddexp> kLogaddexp(
    cpu::logaddexp, cpu::logaddexp_outf);

// A lone number keeps all its digits in float32, since a power magnifies their rounding. The half
// types round it, as in stock.
struct Pow {
  static constexpr Traits kTraits = kOfNumbers;

  static double rounded(double number, at::ScalarType dtype) {
    if (dtype == at::kHalf) return at::Half(static_cast<float>(number));
    if (dtype == at::kBFloat16) return at::BFloat16(static_cast<float>(number));
    return dtype == at::kFloat ? static_cast<float>(number) : number;
  }

  static Outcome give(Formula& f, Function function, const Tensor& x, long double number) {
    const double high = rounded(static_cast<double>(number), at::toOpMathType(f.dtype()));
    const double rest = std::isfinite(high) ? static_cast<double>(number - high) : 0;
    return f.give(f(function, {f.input(x), f.parameter(high), f.parameter(rest)}));
  }

  // Float64 has digits and range to spare for a few products.
  static Outcome give_product(Formula& f, const Tensor& x, int exponent) {
    const auto times = [&](Value a, Value b) {
      return f.apply(Function::kMultiply, Type::kF64, {a, b});
    };
    const Value base = f.as(f.input(x), Type::kF64);
    const auto factors = static_cast<unsigned>(std::abs(exponent));
    Value power = base;
    for (unsigned bit = std::bit_floor(factors) / 2; bit > 0; bit /= 2)
      power = (factors & bit) != 0 ? times(times(power, power), base) : times(power, power);
    return f.give(exponent > 0
                      ? power
                      : f.apply(Function::kDivide, Type::kF64, {f.number(1, Type::kF64), power}));
  }

  static bool is_product(at::ScalarType dtype, double exponent) {
    constexpr double kMostFactors = 16;
    return dtype != at::kDouble && exponent != 0 && std::abs(exponent) <= kMostFactors &&
           exponent == std::round(exponent);
  }

  static Outcome give_power(Formula& f, const Tensor& x, double exponent) {
    return is_product(f.dtype(), exponent) ? give_product(f, x, static_cast<int>(exponent))
                                           : give(f, Function::kPower, x, exponent);
  }

  static double as_operand(double number, at::ScalarType dtype) {
    const double near = rounded(number, dtype);
    return dtype == at::kFloat && std::isnormal(static_cast<float>(near)) ? number : near;
  }

  static const Floors& floors_of(bool needs_no_logarithm) {
    return needs_no_logarithm ? floors<"pow, no logarithm"> : floors<"pow">;
  }

  static Work work(const Tensor& base, const Tensor& exponent) {
    const std::optional<at::ScalarType> common = promoted(base, exponent);
    if (!common || !at::isFloatingType(*common)) return kNoConcern;
    return with_fma(of_pair(floors_of(base.numel() == 1), base, exponent));
  }
  static Outcome run(Attempt& call, const Tensor& base, const Tensor& exponent) {
    Formula f(make_like(call, {base, exponent}, at::native::result_type(base, exponent)));
    const auto lone = [&](const Tensor& x) { return as_operand(ops::as_doubles(x)[0], f.dtype()); };
    if (exponent.numel() == 1) return give_power(f, base, lone(exponent));
    if (const double number = base.numel() == 1 ? lone(base) : 0;
        number > 0 && number != 1 && std::isfinite(number))
      return give(f, Function::kExpOfProduct, exponent, std::log(static_cast<long double>(number)));
    return f.give(f(Function::kPower, {f.input(base), f.input(exponent), f.parameter(0)}));
  }

  // Stock has quick ways of its own for some exponents. In float16 it lacks most, but has other
  // special values for its roots.
  static Work work(const Tensor& base, const Scalar& exponent) {
    if (is_odd(exponent) || (!base.is_floating_point() && !exponent.isFloatingPoint()))
      return kNoConcern;
    const double y = exponent.toDouble();
    const bool is_quick = y == 2 || y == 3 || y == -1 || y == -2;
    const bool is_float16 = as_floating(base.scalar_type()) == at::kHalf;
    if (y == 0 || y == 1 || y == -0.5 || (is_float16 ? y == 0.5 : is_quick)) return kNoConcern;
    return with_fma(elementwise(
        y == 0.5 ? by_mkl<"sqrt">() : floors_of(is_product(as_floating(base.scalar_type()), y)),
        {&base}));
  }
  static Outcome run(Attempt& call, const Tensor& base, const Scalar& exponent) {
    Formula f(make_like(call, base, as_floating(base.scalar_type())));
    if (exponent.toDouble() == 0.5) return f.give(f(Function::kSquareRoot, {f.input(base)}));
    return give_power(f, base, as_operand(exponent.toDouble(), f.dtype()));
  }
};
const TakeOver<Pow, op::pow_Tensor_Tensor> kPow(cpu::pow, cpu::pow_, cpu::pow_outf);
const TakeOver<Pow, op::pow_Tensor_Scalar> kPowOfNumber(cpu::pow, cpu::pow_, cpu::pow_outf);

// Of complex numbers alone.
struct Abs {
  static constexpr Traits kTraits{
      .promise = kNoLessAccurate, .dtypes = kAndComplex, .key = kBelowAutograd, .is_common = true};
  static Work work(const Tensor& self) {
    if (!self.is_complex()) return kNoConcern;
    // The gradient of an inf-norm looks for the C library's very result, which in float64 is not
    // always the nearest.
    if (self.dtype() == at::kComplexDouble && self.requires_grad()) return kDifferentiated;
    return with_fma(elementwise(floors<"abs">, {&self}));
  }
  static Outcome run(Attempt& call, const Tensor& self) {
    const at::ScalarType dtype = c10::toRealValueType(self.scalar_type());
    if (!call.writes_to_argument) call.results[0] = ops::result_like(self, dtype, true);
    Formula f(call.make(0, self.sizes(), dtype));
    at::DimVector strides(self.strides());
    for (int64_t& stride : strides) stride *= 2;
    const Array real(to_read(self).data, f.working_type(), self.sizes(), strides);
    const Array imaginary(real.data + real.item_size, real.type, real.sizes, strides);
    return f.give(f(Function::kHypotenuse, {f.read(real), f.read(imaginary)}));
  }
};
const TakeOver<Abs, op::abs> kAbs(below::abs, cpu::abs_outf);

}  // namespace
}  // namespace mylib::override
