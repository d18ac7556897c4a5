// Functions of each element. ATen's TensorIterator promotes the inputs and makes the result, as it
// would for stock, and our kernels fill that with the same bits.
#include <ATen/Dispatch.h>
#include <ATen/native/TypeProperties.h>

#include "mylib/map/map.h"
#include "mylib/override/declaration.h"

namespace mylib::override {
namespace {

constexpr Traits kOfElements{.dtypes = kNumbersAndBool, .elementwise = true, .is_common = true};

map::Problem problem_of(const at::TensorIteratorBase& of) {
  return {of.output().sizes(), {to_read(of.input(0)), to_read(of.input(1))}, to_write(of.output())};
}

template <map::Comparison kComparison>
struct Compare {
  static constexpr Traits kTraits = kOfElements;
  static Work work(const Tensor& self, const Tensor& other) {
    return elementwise(other.numel() == 1 ? floors<"lt a number"> : floors<"lt">, {&self, &other});
  }
  static Work work(const Tensor& self, const Scalar& other) {
    if (other.isComplex() || other.type() == at::kUInt64) return kNoConcern;
    return elementwise(floors<"lt a number">, {&self});
  }
  static void run(const auto& iterator) { map::compare(problem_of(iterator), kComparison); }
};

template <map::Arithmetic kArithmetic>
struct Combine {
  static constexpr Traits kTraits{.elementwise = true, .is_common = true};
  static Work work(const Tensor& self, const Tensor& other, const auto&... alpha) {
    // A half type takes a lone number of another dtype without rounding it first.
    if (self.dtype() != other.dtype() || !self.is_floating_point() || self.numel() <= 1 ||
        other.numel() <= 1 || ops::lie_alike(self, other) ||
        (... || (is_odd(alpha) || alpha.toDouble() != 1)))
      return kNoConcern;
    return elementwise(floors<"add">, {&self, &other});
  }
  static void run(const auto& iterator) { map::combine(problem_of(iterator), kArithmetic); }
};

#define MYLIB_ALL_FORMS(D, name, of)                                            \
  const TakeOver<D, op::name##_##of, structured_##name##_##of> k_##name##_##of( \
      cpu::name, cpu::name##_, cpu::name##_outf)
#define MYLIB_COMPARISON(comparison, name)                             \
  MYLIB_ALL_FORMS(Compare<map::Comparison::comparison>, name, Tensor); \
  MYLIB_ALL_FORMS(Compare<map::Comparison::comparison>, name, Scalar)
MYLIB_COMPARISON(kEqual, eq);
MYLIB_COMPARISON(kUnequal, ne);
MYLIB_COMPARISON(kLess, lt);
MYLIB_COMPARISON(kLessOrEqual, le);
MYLIB_COMPARISON(kGreater, gt);
MYLIB_COMPARISON(kGreaterOrEqual, ge);
using enum map::Arithmetic;
MYLIB_ALL_FORMS(Combine<kAdd>, add, Tensor);
MYLIB_ALL_FORMS(Combine<kSubtract>, sub, Tensor);
MYLIB_ALL_FORMS(Combine<kMultiply>, mul, Tensor);
MYLIB_ALL_FORMS(Combine<kDivide>, div, Tensor);
const TakeOver<Combine<kMinimum>, op::minimum, structured_minimum> kLesser(cpu::minimum,
                                                                           cpu::minimum_outf);
const TakeOver<Combine<kMaximum>, op::maximum, structured_maximum> kLarger(cpu::maximum,
                                                                           cpu::maximum_outf);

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
    const at::ScalarType dtype = at::native::result_type({a, b});
    const Tensor x = a.to(dtype);
    const Tensor y = b.to(dtype);
    Tensor& result = call.results[0];
    result = ops::elementwise_result(dtype, {mask, x, y}, result);
    map::choose({result.sizes(), {to_read(x), to_read(y), to_read(mask)}, to_write(result)});
    return kTaken;
  }
};
const TakeOver<Where, op::where_self> kWhere(cpu::where, cpu::where_outf);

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
    AT_DISPATCH_ALL_TYPES_AND2(at::kHalf, at::kBFloat16, self.scalar_type(), "", [&] {
      const auto one = value.to<scalar_t>();  // As in stock, it raises for what does not fit.
      map::choose(
          {self.sizes(), {Array(&one, target.type, {}, {}), target, to_read(mask)}, target});
    });
    return kTaken;
  }
};
const TakeOver<MaskedFill, op::masked_fill__Scalar> kFill(cpu::masked_fill_);
const TakeOver<MaskedFill, op::masked_fill__Tensor> kFillWithTensor(cpu::masked_fill_);

// Stock's isinf is abs(x) == inf, and its isfinite (x == x) * (abs(x) != inf). Each step may give a
// dimension of size 1 a new stride, which can decide whether the result counts as channels-last.
template <auto kCheck, Name kFloors, auto kKey, int Steps>
struct Check {
  static constexpr Traits kTraits{.key = kKey};
  static Work work(const Tensor& self) { return elementwise(floors<kFloors>, {&self}); }
  static Outcome run(Attempt& call, const Tensor& self) {
    call.commit();
    Tensor& mask = call.results[0] = ops::elementwise_result(at::kBool, self);
    if (Steps > 1 && !self.is_contiguous() && std::ranges::count(self.sizes(), 1) > 0) {
      const Tensor second = ops::elementwise_result(at::kBool, {mask, ops::new_truth(false)});
      mask = Steps > 2 ? ops::elementwise_result(at::kBool, {mask, second}) : second;
    }
    (*kCheck)({self.sizes(), {to_read(self)}, to_write(mask)});
    return kTaken;
  }
};
const TakeOver<Check<&map::is_nan, "isnan", kCpu, 1>, op::isnan> kIsnan(cpu::isnan);
const TakeOver<Check<&map::is_infinite, "isinf", kBelowAutograd, 2>, op::isinf> kInf(below::isinf);
const TakeOver<Check<&map::is_finite, "isfinite", kAboveAutograd, 3>, op::isfinite> kFinite(
    above::isfinite);

template <bool OfAll>
struct Close {
  static constexpr Traits kTraits{kSame, kNumbersAndBool, OfAll ? kBelowAutograd : kAboveAutograd};
  static Work work(const Tensor& a, const Tensor& b, double rtol, double atol, bool /*equal_nan*/) {
    // Stock compares integers in the default dtype.
    if (!a.is_floating_point() && c10::get_default_dtype_as_scalartype() != at::kFloat)
      return kDtype;
    const Work work(floors<"isclose">, loop::kind_of_map, {&a, &b});
    const bool endless = work.size > 0x1p40;  // Stock would run out of memory.
    return rtol < 0 || atol < 0 || is_odd(rtol) || is_odd(atol) || endless ? kBadArgument : work;
  }
  static Outcome run(Attempt& call, const Tensor& a, const Tensor& b, double rtol, double atol,
                     bool equal_nan) {
    const at::DimVector sizes = at::infer_size_dimvector(a.sizes(), b.sizes());
    call.commit();
    const Tensor& result = call.results[0] =
        OfAll ? ops::new_truth(false) : ops::elementwise_result(at::kBool, {a, b});
    const map::Problem problem{sizes, {to_read(a), to_read(b)}, OfAll ? Array() : to_write(result)};
    OfAll ? map::all_close(problem, {rtol, atol, equal_nan}, *result.mutable_data_ptr<bool>())
          : map::is_close(problem, {rtol, atol, equal_nan});
    return kTaken;
  }
};
const TakeOver<Close<false>, op::isclose> kIsclose(above::isclose);
const TakeOver<Close<true>, op::allclose> kAllclose(below::allclose);

struct Equal {
  static constexpr Traits kTraits{kSame, kNumbersAndBool};
  static Work work(const Tensor& a, const Tensor& b) {
    if (a.sizes() != b.sizes()) return kBroadcast;
    // Stock knows that integers equal themselves.
    const bool known = !a.is_floating_point() && a.is_alias_of(b) && a.strides() == b.strides() &&
                       a.storage_offset() == b.storage_offset();
    return {known ? floors<"equal to itself"> : floors<"equal">, loop::kind_of_map, {&a, &b}};
  }
  static Outcome run(Attempt& call, const Tensor& a, const Tensor& b) {
    bool& all = *call.make(0, {}, at::kBool).mutable_data_ptr<bool>();
    map::all_equal({a.sizes(), {to_read(a), to_read(b)}}, all);
    return kTaken;
  }
};
const TakeOver<Equal, op::equal> kEqual(cpu::equal);

}  // namespace
}  // namespace mylib::override
