// Whether elements are finite, close or equal.
#include "mylib/map/map.h"
#include "mylib/override/declaration.h"

namespace mylib::override {
namespace {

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
