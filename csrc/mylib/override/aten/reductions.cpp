// Reductions of one tensor.
#include <ATen/ops/logsumexp_compositeexplicitautogradnonfunctional_dispatch.h>

#include "mylib/order/order.h"
#include "mylib/override/aten/range.h"
#include "mylib/override/declaration.h"
#include "mylib/reduce/reduce.h"

namespace mylib::override {
namespace {

// Fills the results that the call has.
Outcome fill(Attempt& call, const Tensor& self, Dims dims, auto reduction, auto... parameters) {
  reduce::Problem problem{self.sizes(), dims_of(self, dims), {to_read(self)}, {}, {}};
  problem.per_result = {to_write(call.results[0]), to_write(call.results[1])};
  problem.halves_as_float32 = call.results[0].dtype() == at::kFloat;
  reduction(problem, parameters...);
  return kTaken;
}

// Torch casts the input to the result's dtype first. We can do without that only where it loses
// nothing and gains nothing.
bool converts(const Tensor& self, const Tensor& result) {
  if (!self.is_floating_point()) return result.dtype() != at::kLong;
  const at::ScalarType wider = self.element_size() == 2 ? at::kFloat : at::kDouble;
  return result.dtype() != self.dtype() && result.dtype() != wider;
}

// The dimensions come first among the arguments, if at all.
IntArrayRef first_of() { return {}; }
IntArrayRef first_of(const auto& dims, const auto&... /*rest*/) { return as_dims(dims); }

// A reduction with no parameters, whose results ATen's Meta makes.
template <auto kReduce, Name kFloors, Traits kOfAll = Traits{kSame, kNumbersAndBool}>
struct Plain {
  static constexpr Traits kTraits = kOfAll;
  static Work work(const Tensor& self, auto... rest) {
    return along(floors<kFloors>, self, first_of(rest...));
  }
  static Outcome run(Attempt& call, const Tensor& self, auto... rest) {
    return fill(call, self, first_of(rest...), *kReduce);
  }
};
const TakeOver<Plain<&reduce::amin, "amax">, op::amin, structured_amin> kAmin(cpu::amin,
                                                                              cpu::amin_outf);
const TakeOver<Plain<&reduce::amax, "amax">, op::amax, structured_amax> kAmax(cpu::amax,
                                                                              cpu::amax_outf);

// The positions in a whole tensor keep the dimensions of a view from merging.
template <auto kReduce>
struct Position : Plain<kReduce, "argmax", Traits{kSame, kNumbers}> {
  static Work work(const Tensor& self, OneDim dim, bool /*keepdim*/) {
    return along(dim || self.is_contiguous() ? floors<"argmax"> : floors<"argmax, view">, self,
                 dim);
  }
};
const TakeOver<Position<&reduce::argmin>, op::argmin, structured_argmin> kArgmin(cpu::argmin,
                                                                                 cpu::argmin_outf);
const TakeOver<Position<&reduce::argmax>, op::argmax, structured_argmax> kArgmax(cpu::argmax,
                                                                                 cpu::argmax_outf);

struct Aminmax : Plain<&reduce::aminmax, "aminmax"> {
  static Work work(const Tensor& self, OneDim dim, bool /*keepdim*/) {
    return along(dim ? floors<"aminmax"> : floors<"aminmax of all">, self, dim);
  }
};
const TakeOver<Aminmax, op::aminmax, structured_aminmax> kAminmax(cpu::aminmax, cpu::aminmax_outf);

template <auto kReduce>
struct Top : Plain<kReduce, "max"> {
  static Outcome run(Attempt& call, const Tensor& self, int64_t dim, bool /*keepdim*/) {
    const Tensor& values = call.results[0];
    const Tensor& positions = call.results[1];
    const Array input = to_read(self);
    // Stock stops at a row's first NaN, which up to here takes less time than our pass over it all.
    const int64_t reach = loop::kLanes + (self.numel() / values.numel() / loop::kLanes);
    const order::Problem rows{input, dims_of(self, dim), to_write(values), to_write(positions)};
    if (values.strides() == positions.strides() &&
        order::pick_first_nans(rows, at::maybe_wrap_dim(dim, self.dim()), reach))
      return kTaken;
    (*kReduce)({self.sizes(), rows.reduced, {input}, {rows.indices, rows.values}, {}});
    return kTaken;
  }
};
const TakeOver<Top<&reduce::argmin>, op::min_dim, structured_min_dim> kMin(cpu::min, cpu::min_outf);
const TakeOver<Top<&reduce::argmax>, op::max_dim, structured_max_dim> kMax(cpu::max, cpu::max_outf);

template <auto kReduce>
struct TopOfAll : Plain<kReduce, "max of all"> {
  static Outcome run(Attempt& call, const Tensor& self) {
    call.make(0, {}, self.scalar_type());
    return fill(call, self, {}, *kReduce);
  }
};
const TakeOver<TopOfAll<&reduce::amin>, op::min> kMinOfAll(cpu::min, cpu::min_outf);
const TakeOver<TopOfAll<&reduce::amax>, op::max> kMaxOfAll(cpu::max, cpu::max_outf);

constexpr Traits kOfBits{.dtypes = kNumbersAndBool, .reads_bits = true};

template <auto kReduce>
struct Truth : Plain<kReduce, "any", kOfBits> {
  static Work work(const Tensor& self, auto... rest) {
    return (... || is_none(rest)) ? kBadArgument : along(floors<"any">, self, first_of(rest...));
  }
  // Here an empty list stands for no dimension.
  static bool is_none(Dims dims) { return dims && dims->empty(); }
  static bool is_none(std::integral auto /*other*/) { return false; }
};
using Any = Truth<&reduce::any>;
using All = Truth<&reduce::all>;
const TakeOver<Any, op::any, structured_any> kAnyOfAll(cpu::any, cpu::any_outf);
const TakeOver<Any, op::any_dim, structured_any_dim> kAnyOfOne(cpu::any, cpu::any_outf);
const TakeOver<Any, op::any_dims, structured_any_dims> kAnyOfSome(cpu::any, cpu::any_outf);
const TakeOver<All, op::all, structured_all> kAllOfAll(cpu::all, cpu::all_outf);
const TakeOver<All, op::all_dim, structured_all_dim> kAllOfOne(cpu::all, cpu::all_outf);
const TakeOver<All, op::all_dims, structured_all_dims> kAllOfSome(cpu::all, cpu::all_outf);

struct Count {
  static constexpr Traits kTraits = kOfBits;
  static Work work(const Tensor& self, Dims dims) {
    return along(dims->empty() ? floors<"count of all"> : floors<"count">, self, dims);
  }
  static Outcome run(Attempt& call, const Tensor& self, Dims dims) {
    call.make_reduced(0, self.sizes(), dims, false, at::kLong);
    return fill(call, self, dims, reduce::count_nonzero);
  }
};
const TakeOver<Count, op::count_nonzero_dim_IntList> kCount(cpu::count_nonzero);

// All have the results of `sum`. For a wider floating one, stock first makes a copy in that type.
template <auto kReduce, Name kFloors, Dtypes kDtypes, c10::DispatchKey kKey = kCpu>
struct Sum {
  static constexpr Traits kTraits{kNoLessAccurate, kDtypes, kKey};
  static Work work(const Tensor& self, Dims dims, bool /*keepdim*/, auto dtype) {
    const bool widens = self.is_floating_point() && dtype && dtype != self.scalar_type();
    const bool is_a_sum = kReduce == &reduce::mean && self.itemsize() > 2;  // And a division.
    const Floors& own = is_a_sum ? floors<"sum"> : floors<kFloors>;
    return along(widens ? floors<"sum, widened"> : own, self, dims);
  }
  static Outcome run(Attempt& call, const Tensor& self, Dims dims, auto... /*rest*/) {
    if (converts(self, call.results[0])) return kConversion;
    return fill(call, self, dims, self.is_floating_point() ? *kReduce : reduce::sum);
  }
};
using OfSum = structured_sum_dim_IntList;
const TakeOver<Sum<&reduce::sum, "sum", kNumbersAndBool>, op::sum_dim_IntList, OfSum> kSum(
    cpu::sum, cpu::sum_outf);
const TakeOver<Sum<&reduce::nansum, "nansum", kNumbersAndBool>, op::nansum, OfSum> kNansum(
    cpu::nansum, cpu::nansum_outf);
const TakeOver<Sum<&reduce::mean, "mean", kFloating>, op::mean_dim, structured_mean_dim> kMean(
    cpu::mean, cpu::mean_outf);
const TakeOver<Sum<&reduce::nanmean, "nanmean", kFloating, kAboveAutograd>, op::nanmean, OfSum>
    kNanmean(above::nanmean);

struct LogSumExp {
  static constexpr Traits kTraits{kNoLessAccurate, kFloating, kBelowAutograd};
  static Work work(const Tensor& self, Dims dims, bool /*keepdim*/) {
    return dims->empty() ? kBadArgument : along(floors<"logsumexp">, self, dims);
  }
  static Outcome run(Attempt& call, const Tensor& self, Dims dims, bool keepdim) {
    call.make_reduced(0, self.sizes(), dims, keepdim, self.scalar_type());
    return fill(call, self, dims, reduce::logsumexp);
  }
};
const TakeOver<LogSumExp, op::logsumexp> kLogSumExp(
    below::logsumexp, at::compositeexplicitautogradnonfunctional::logsumexp_outf,
    c10::DispatchKey::CompositeExplicitAutogradNonFunctional);

struct Norm {
  static constexpr Traits kTraits{kNoLessAccurate};
  using Order = const std::optional<Scalar>&;  // Or a plain Scalar, which converts.
  static Work work(const Tensor& self, Order p, Dims dims, auto... /*rest*/) {
    if (p && is_odd_order(*p)) return kBadArgument;
    return along(by_order<"norm">(p ? p->toDouble() : 2), self, dims);
  }
  static Outcome run(Attempt& call, const Tensor& self, Order p, Dims dims, auto... /*rest*/) {
    if (converts(self, call.results[0])) return kConversion;
    const double ord = p ? p->toDouble() : 2;
    fill(call, self, dims, reduce::vector_norm, ord);
    return divides_by_a_power(ord) ? check_range(call, ord, self) : kTaken;
  }
};
const TakeOver<Norm, op::linalg_vector_norm, structured_linalg_vector_norm> kVectorNorm(
    cpu::linalg_vector_norm, cpu::linalg_vector_norm_outf);
const TakeOver<Norm, op::norm_ScalarOpt_dim, structured_norm_ScalarOpt_dim> kNorm(cpu::norm,
                                                                                  cpu::norm_outf);
const TakeOver<Norm, op::norm_ScalarOpt_dim_dtype, structured_norm_ScalarOpt_dim_dtype> kNormAs(
    cpu::norm, cpu::norm_outf);

// A variance or its root, with or without the mean.
template <bool IsRoot, bool WithMean>
struct Spread {
  static constexpr Traits kTraits{kNoLessAccurate};
  static Work work(const Tensor& self, Dims dims, const auto& correction, bool /*keepdim*/) {
    if (correction && is_odd(*correction)) return kBadArgument;
    // Stock has its own words for the warning.
    const auto count = static_cast<double>(count_in(self.sizes(), dims_of(self, dims)));
    return count <= correction.value_or(1).toDouble() ? kNoFreedom
                                                      : along(floors<"var">, self, dims);
  }
  static Outcome run(Attempt& call, const Tensor& self, Dims dims, const auto& correction,
                     bool keepdim) {
    const Tensor& spread = call.make_reduced(0, self.sizes(), dims, keepdim, self.scalar_type());
    if (WithMean) call.make(1, spread.sizes(), self.scalar_type());
    fill(call, self, dims, IsRoot ? reduce::deviation : reduce::variance,
         correction.value_or(1).toDouble());
    // Stock's running mean turns an infinity into NaN, unless that comes last.
    if (WithMean && has_entry(call.results[1], [](double mean) { return std::isinf(mean); }))
      return kNotFinite;
    // Stock takes the narrower types in float64, which has the range, but for a single result.
    const bool fragile = self.dtype() == at::kDouble || spread.numel() == 1;
    return IsRoot && fragile ? check_range(call, 2, self) : kTaken;
  }
};
const TakeOver<Spread<false, false>, op::var_correction> kVar(cpu::var, cpu::var_outf);
const TakeOver<Spread<true, false>, op::std_correction> kStd(cpu::std, cpu::std_outf);
const TakeOver<Spread<false, true>, op::var_mean_correction> kVarMean(cpu::var_mean);
const TakeOver<Spread<true, true>, op::std_mean_correction> kStdMean(cpu::std_mean);

}  // namespace
}  // namespace mylib::override
