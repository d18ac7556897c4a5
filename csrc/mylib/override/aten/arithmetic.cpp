// Arithmetic, comparisons and choices, which have stock's bits.
#include <ATen/Dispatch.h>
#include <ATen/ScalarOps.h>

#include "mylib/override/aten/formula.h"
#include "mylib/reduce/reduce.h"

namespace mylib::override {
namespace {

constexpr Traits kOfElements{.dtypes = kNumbersAndBool, .elementwise = true, .is_common = true};

template <Function kFunction, bool Swaps = false>
struct Compare {
  static constexpr Traits kTraits = kOfElements;
  static Work work(const Tensor& self, const Tensor& other) {
    return elementwise(other.numel() == 1 ? floors<"lt a number"> : floors<"lt">, {&self, &other});
  }
  static Work work(const Tensor& self, const Scalar& other) {
    if (other.isComplex() || other.type() == at::kUInt64) return kNoConcern;
    return elementwise(floors<"lt a number">, {&self});
  }
  static Outcome run(Attempt& call, const Tensor& self, const Scalar& other) {
    return run(call, self, at::native::wrapped_scalar_tensor(other));
  }
  static Outcome run(Attempt& call, const Tensor& self, const Tensor& other) {
    const at::ScalarType common = at::native::result_type(self, other);
    Formula f(make_result(call, {as_if_converted(self, common), as_if_converted(other, common)},
                          at::kBool));
    const Value a = f.of(self);
    const Value b = f.of(other);
    return f.give(f.apply(kFunction, engine_type_of(common), {Swaps ? b : a, Swaps ? a : b}));
  }
};

#define MYLIB_ALL_FORMS(name, overload, ...)                                \
  const TakeOver<__VA_ARGS__, op::name##_##overload> k_##name##_##overload( \
      cpu::name, cpu::name##_, cpu::name##_outf)
#define MYLIB_COMPARISON(name, ...)                    \
  MYLIB_ALL_FORMS(name, Tensor, Compare<__VA_ARGS__>); \
  MYLIB_ALL_FORMS(name, Scalar, Compare<__VA_ARGS__>)
MYLIB_COMPARISON(eq, Function::kEqual);
MYLIB_COMPARISON(ne, Function::kUnequal);
MYLIB_COMPARISON(lt, Function::kLess);
MYLIB_COMPARISON(le, Function::kLessOrEqual);
MYLIB_COMPARISON(gt, Function::kLess, true);
MYLIB_COMPARISON(ge, Function::kLessOrEqual, true);

Outcome combine(Attempt& call, Function function, at::ScalarType common, const Tensor& self,
                const Tensor& other) {
  Formula f(
      make_result(call, {as_if_converted(self, common), as_if_converted(other, common)}, common));
  const Type type = engine_type_of(common);
  const Value a = f.as(f.of(self), type);
  // In these, a half type takes a lone second number without rounding it first.
  const bool keeps_number = is_half(type) && other.numel() == 1 &&
                            (function == Function::kMultiply || function == Function::kDivide ||
                             function == Function::kFloorDivide);
  return f.give(f.as(f.apply(function, keeps_number ? Type::kF32 : type, {a, f.of(other)}), type));
}

template <Function kFunction>
struct Combine {
  static constexpr Traits kTraits = kOfElements;
  static constexpr bool kIsBitwise =
      kFunction == Function::kAnd || kFunction == Function::kOr || kFunction == Function::kXor;

  static at::ScalarType dtype_for(at::ScalarType common) {
    return kFunction == Function::kDivide ? as_floating(common) : common;
  }

  // Stock is at the speed of memory unless it has to convert a tensor, or their layouts differ.
  static Work work(const Tensor& self, const Tensor& other, const auto&... alpha) {
    const std::optional<at::ScalarType> common = promoted(self, other);
    if (!common) return kNoConcern;
    const auto converts = [dtype = dtype_for(*common)](const Tensor& x) {
      return x.scalar_type() != dtype && x.numel() > 1;
    };
    const bool is_mixed = converts(self) || converts(other);
    if ((!is_mixed && (self.numel() <= 1 || other.numel() <= 1 || ops::lie_alike(self, other))) ||
        (... || (is_odd(alpha) || alpha.toDouble() != 1 ||
                 (alpha.isFloatingPoint() && !at::isFloatingType(*common)))))
      return kNoConcern;
    const bool has_bool = self.dtype() == at::kBool || other.dtype() == at::kBool;
    if ((kFunction == Function::kSubtract && has_bool) ||
        (kIsBitwise && at::isFloatingType(*common)))
      return kNoConcern;
    if (!is_mixed) return of_pair(floors<"add">, self, other);
    // To convert a tensor that is then broadcast costs stock little.
    const bool converts_all =
        converts(self.numel() < other.numel() ? other : self) || self.numel() == other.numel();
    const Floors& of = converts_all ? floors<"add, mixed"> : floors<"add, mixed broadcast">;
    return converts(other) ? of_pair(of, self, other) : of_pair(of, other, self);
  }

  static Outcome run(Attempt& call, const Tensor& self, const Tensor& other,
                     const auto&... /*alpha*/) {
    const at::ScalarType dtype = dtype_for(at::native::result_type(self, other));
    Function function = kFunction;
    if (dtype == at::kBool && !kIsBitwise)
      function = kFunction == Function::kAdd || kFunction == Function::kMaximum ? Function::kOr
                                                                                : Function::kAnd;
    return combine(call, function, dtype, self, other);
  }
};
MYLIB_ALL_FORMS(add, Tensor, Combine<Function::kAdd>);
MYLIB_ALL_FORMS(sub, Tensor, Combine<Function::kSubtract>);
MYLIB_ALL_FORMS(mul, Tensor, Combine<Function::kMultiply>);
MYLIB_ALL_FORMS(div, Tensor, Combine<Function::kDivide>);
MYLIB_ALL_FORMS(bitwise_and, Tensor, Combine<Function::kAnd>);
MYLIB_ALL_FORMS(bitwise_or, Tensor, Combine<Function::kOr>);
MYLIB_ALL_FORMS(bitwise_xor, Tensor, Combine<Function::kXor>);
const TakeOver<Combine<Function::kMinimum>, op::minimum> kLesser(cpu::minimum, cpu::minimum_outf);
const TakeOver<Combine<Function::kMaximum>, op::maximum> kLarger(cpu::maximum, cpu::maximum_outf);

template <Function kFunction>
struct Divide {
  static constexpr Traits kTraits = kOfElements;
  static Work work(const Tensor& self, const Tensor& other) {
    const std::optional<at::ScalarType> common = promoted(self, other);
    if (!common || common == at::kBool) return kNoConcern;
    // Between two tensors of a half type, stock's quotient depends on where an element lies.
    if (kFunction == Function::kFloorDivide && at::isReducedFloatingType(*common) &&
        other.numel() > 1)
      return kDtype;
    return with_fma(of_pair(floors<"remainder">, self, other));
  }
  static Outcome run(Attempt& call, const Tensor& self, const Tensor& other) {
    const at::ScalarType common = at::native::result_type(self, other);
    if (!at::isFloatingType(common)) {
      // A wider divisor, which only a lone number can be, wraps.
      const Tensor divisor = other.dim() == 0 ? other.to(common) : other;
      uint8_t all = 0;
      reduce::all(
          {divisor.sizes(), ~DimSet{0}, {to_read(divisor)}, {Array(&all, Type::kU8, {}, {})}, {}});
      if (all == 0) return kBadArgument;
    }
    return combine(call, kFunction, common, self, other);
  }
};
MYLIB_ALL_FORMS(remainder, Tensor, Divide<Function::kRemainder>);
MYLIB_ALL_FORMS(fmod, Tensor, Divide<Function::kFmod>);
const TakeOver<Divide<Function::kFloorDivide>, op::floor_divide> kFloorDivision(
    cpu::floor_divide, cpu::floor_divide_, cpu::floor_divide_outf);

struct DivideAndRound : Divide<Function::kFloorDivide> {
  using Mode = std::optional<std::string_view>;
  static Work work(const Tensor& self, const Tensor& other, Mode mode) {
    return mode == "floor" ? Divide::work(self, other) : kNoConcern;
  }
  static Outcome run(Attempt& call, const Tensor& self, const Tensor& other, Mode /*mode*/) {
    return Divide::run(call, self, other);
  }
};
MYLIB_ALL_FORMS(div, Tensor_mode, DivideAndRound);

// Stock makes a true bool 1, and has a warning for a mask of bytes.
Work of_choice(const Floors& of, Work::Tensors tensors, const Tensor& mask, const Tensor& values) {
  Work work = elementwise(of, tensors);
  if (mask.dtype() != at::kBool || values.dtype() == at::kBool) work.outcome = kDtype;
  return work;
}

struct Where {
  static constexpr Traits kTraits = kOfElements;
  static Work work(const Tensor& mask, const Tensor& a, const Tensor& b) {
    const auto [first, second] = a.dim() > 0 ? std::pair(&a, &b) : std::pair(&b, &a);
    return of_choice(floors<"where">, {first, second, &mask}, mask, b);
  }
  static Outcome run(Attempt& call, const Tensor& mask, const Tensor& a, const Tensor& b) {
    const at::ScalarType dtype = at::native::result_type(a, b);
    TORCH_CHECK(!call.results[0].defined() || call.results[0].dtype() == dtype);
    Formula f(
        make_result(call, {mask, as_if_converted(a, dtype), as_if_converted(b, dtype)}, dtype));
    return f.give(f.apply(Function::kWhere, engine_type_of(dtype), {f.of(a), f.of(b), f.of(mask)}));
  }
};
const TakeOver<Where, op::where_self> kChoice(cpu::where, cpu::where_outf);

struct MaskedFill {
  static constexpr Traits kTraits{.dtypes = kNumbersAndBool, .is_common = true};
  static Work work(const Tensor& self, const Tensor& mask, const auto& /*value*/) {
    if (!at::is_expandable_to(mask.sizes(), self.sizes())) return kBadArgument;
    return of_choice(floors<"masked_fill">, {&self, &mask}, mask, self);
  }
  static Outcome run(Attempt& call, const Tensor& self, const Tensor& mask, const Tensor& value) {
    return value.dim() == 0 ? run(call, self, mask, value.item()) : kBadArgument;
  }
  static Outcome run(Attempt& /*call*/, const Tensor& self, const Tensor& mask,
                     const Scalar& value) {
    const Array target = to_write(self);
    Formula f(self);
    const Value filling =
        AT_DISPATCH_ALL_TYPES_AND2(at::kHalf, at::kBFloat16, self.scalar_type(), "", [&] {
          const auto one = value.to<scalar_t>();  // As in stock, it raises for what does not fit.
          return f.read(Array(&one, target.type, {}, {}));
        });
    return f.give(f.apply(Function::kWhere, target.type, {filling, f.read(target), f.of(mask)}));
  }
};
const TakeOver<MaskedFill, op::masked_fill__Scalar> kFill(cpu::masked_fill_);
const TakeOver<MaskedFill, op::masked_fill__Tensor> kFillWithTensor(cpu::masked_fill_);

// Whether stock's a * b - c * d rounds a * b, which is up to its compiler. Empty for any other way.
std::optional<bool> cross_rounds_both_products() {
  static std::atomic<float> seen = 1;
  constexpr float kNearOne = 1 + 0x1p-12F;  // Its square loses 2^-24.
  if (seen == 1) {
    const ops::StockScope stock;
    const Tensor x = at::detail::empty_cpu({3}, at::kFloat);
    std::fill_n(x.mutable_data_ptr<float>(), 3, kNearOne);
    seen = *cpu::linalg_cross(x, x).const_data_ptr<float>();
  }
  return seen < 0 ? std::nullopt : std::optional(seen == 0);
}

struct Cross {
  static constexpr Traits kTraits{.dtypes = kNumbers, .is_common = true};
  static Work work(const Tensor& a, const Tensor& b, int64_t dim) {
    return with_fma({floors<"cross">, loop::kind_of_reduction, {&a, &b}, dims_of(a, dim)});
  }
  static Outcome run(Attempt& call, const Tensor& a, const Tensor& b, int64_t dim) {
    const std::optional<bool> rounds_both = cross_rounds_both_products();
    if (!rounds_both) return kInDoubt;
    const Tensor& result = call.results[0];
    dim = at::maybe_wrap_dim(dim, result.dim());
    // Each component is an array, with a size of 1 along `dim`.
    std::array<at::DimVector, 3> shapes;
    const auto components = [&](const Array& whole, at::DimVector& shape) {
      shape.assign(whole.sizes.begin(), whole.sizes.end());
      shape[dim] = 1;
      std::array<Array, 3> all;
      for (int64_t k = 0; k < 3; ++k) {
        all[k] = whole.viewed(shape, whole.strides);
        all[k].data += k * whole.strides[dim] * whole.item_size;
      }
      return all;
    };
    const auto outs = components(to_write(result), shapes[0]);
    map::Program p(shapes[0]);
    const auto read = [&](const std::array<Array, 3>& all) {
      return std::array{p.read(all[0]), p.read(all[1]), p.read(all[2])};
    };
    const auto x = read(components(to_read(a), shapes[1]));
    const auto y = read(components(to_read(b), shapes[2]));
    const Type type = outs[0].type;
    const bool fuses = !*rounds_both && is_floating(type) && !is_half(type);
    for (size_t k = 0; k < 3; ++k) {
      const size_t i = (k + 1) % 3;
      const size_t j = (k + 2) % 3;
      const Value second = p.apply(Function::kMultiply, type, {x[j], y[i]});
      p.write(outs[k], fuses ? p.apply(Function::kMultiplySubtract, type, {x[i], y[j], second})
                             : p.apply(Function::kSubtract, type,
                                       {p.apply(Function::kMultiply, type, {x[i], y[j]}), second}));
    }
    p.run();
    return kTaken;
  }
};
const TakeOver<Cross, op::linalg_cross, structured_linalg_cross> kCross(cpu::linalg_cross,
                                                                        cpu::linalg_cross_outf);

}  // namespace
}  // namespace mylib::override
