// Sorting, selection and nonzero.
#include <ATen/native/ReduceOpsUtils.h>

#include "mylib/ops/order/problem.h"
#include "mylib/override/declaration.h"

namespace mylib::override {
namespace {

constexpr Traits of_order(Promise promise, c10::DispatchKey key = kCpu) {
  return {.promise = promise, .dtypes = kNumbers, .key = key, .reads_bits = true};
}
constexpr size_t kNoAxis = order::Problem::kNoAxis;

// Whether so many picks from each row are more than a vector holds, and a good part of the row.
bool are_many(int64_t picks, const Tensor& self, OneDim dim) {
  return picks > loop::kLanes && picks > count_in(self.sizes(), dims_of(self, dim)) / loop::kLanes;
}

// Has a function of the family fill the results that the call has. `axis` is that of a row's
// several.
Outcome pick(const Attempt& call, const Tensor& self, OneDim dim, size_t axis, auto fill,
             const auto&... parameters) {
  const Tensor& values = call.results[0];
  const Tensor& indices = call.results[1];
  if (indices.defined() && values.strides() != indices.strides()) return kLayout;
  if (values.numel() == 0) return kTaken;
  fill({to_read(self), dims_of(self, dim), to_write(values), to_write(indices), axis},
       parameters...);
  return kTaken;
}

// The head of a stable sort, whose results have been made.
Outcome sort_head(const Attempt& call, const Tensor& self, int64_t dim, bool descending) {
  if (self.dim() == 0) return pick(call, self, dim, kNoAxis, order::element_at, 0);
  const int64_t axis = at::maybe_wrap_dim(dim, self.dim());
  return pick(call, self, dim, axis, order::top, call.results[0].size(axis), descending);
}

struct Topk {
  static constexpr Traits kTraits = of_order(kSameButForTies);
  static Work work(const Tensor& self, const auto& k, OneDim dim, bool /*largest*/, bool sorted) {
    if (!are_many(k.expect_int(), self, dim)) return within(floors<"topk">, self, dim);
    return within(sorted ? floors<"topk of many"> : floors<"topk, unsorted">, self, dim);
  }
  static Outcome run(Attempt& call, const Tensor& self, const auto& /*k*/, int64_t dim,
                     bool largest, bool /*sorted*/) {
    return sort_head(call, self, dim, largest);
  }
};
const TakeOver<Topk, op::topk, structured_topk> kTopk(cpu::topk_symint, cpu::topk_symint_outf);

struct Sort {
  static constexpr Traits kTraits{
      .promise = kSameButForTies, .dtypes = kNumbersAndBool, .reads_bits = true};
  static Work work(const Tensor& self, auto stable, int64_t dim, bool descending) {
    if (!stable || self.dim() == 0) return kBadArgument;
    const bool stock_uses_radix = self.dim() == 1 && self.numel() >= at::internal::GRAIN_SIZE &&
                                  !descending && !self.is_floating_point();
    return within(stock_uses_radix ? floors<"sort of many integers"> : floors<"sort">, self, dim);
  }
  static Outcome run(Attempt& call, const Tensor& self, auto /*stable*/, int64_t dim,
                     bool descending) {
    return sort_head(call, self, dim, descending);
  }
};
const TakeOver<Sort, op::sort_stable, structured_sort_stable> kSort(cpu::sort, cpu::sort_outf);

// One element of each row, and its index if there is a `dim`.
Outcome pick_one(Attempt& call, const Tensor& self, OneDim dim, bool keepdim, auto... how) {
  call.make_reduced(0, self.sizes(), as_dims(dim), keepdim, self.scalar_type());
  if (dim) call.make(1, call.results[0].sizes(), at::kLong);
  return pick(call, self, dim, kNoAxis, how...);
}

struct Kthvalue {
  static constexpr Traits kTraits = of_order(kSameButForTies, kBelowAutograd);
  static Work work(const Tensor& self, const auto& k, int64_t dim, bool /*keepdim*/) {
    const Work work = within(floors<"kthvalue">, self, dim);
    return k < 1 || k > count_in(self.sizes(), work.dims) ? kBadArgument : work;
  }
  static Outcome run(Attempt& call, const Tensor& self, const auto& k, int64_t dim, bool keepdim) {
    return pick_one(call, self, dim, keepdim, order::element_at, k.expect_int() - 1);
  }
};
const TakeOver<Kthvalue, op::kthvalue> kKthvalue(below::kthvalue_symint, cpu::kthvalue_symint_outf);

// Of all elements, or along a dimension.
template <bool IgnoreNan, c10::DispatchKey kKey>
struct Median {
  static constexpr Traits kTraits = of_order(IgnoreNan ? kSameButForTies : kSame, kKey);
  static Work work(const Tensor& self, OneDim dim = {}, bool /*keepdim*/ = false) {
    const Work work = within(dim ? floors<"median"> : floors<"median of all">, self, dim);
    // Some releases of stock read past the end of a row that is expanded.
    return dim && work.dims != 0 && self.stride(*dim) == 0 ? Work(self) : work;
  }
  static Outcome run(Attempt& call, const Tensor& self, OneDim dim = {}, bool keepdim = false) {
    static constexpr std::array kHalf{0.5};
    const order::Quantiles lower{kHalf, order::Interpolation::kLower, IgnoreNan};
    return pick_one(call, self, dim, keepdim, order::quantile_elements, lower);
  }
};
const TakeOver<Median<false, kCpu>, op::median> kMedianOfAll(cpu::median);
const TakeOver<Median<true, kCpu>, op::nanmedian> kNanmedianOfAll(cpu::nanmedian);
template <bool IgnoreNan>
using Along = Median<IgnoreNan, kBelowAutograd>;
const TakeOver<Along<false>, op::median_dim> kMedian(below::median, cpu::median_outf);
const TakeOver<Along<true>, op::nanmedian_dim> kNanmedian(below::nanmedian, cpu::nanmedian_outf);

// `q` is a number, or a tensor.
template <bool IgnoreNan>
struct Quantile {
  static constexpr Traits kTraits{
      .promise = kNoLessAccurate, .key = kAboveAutograd, .reads_bits = true};

  static Work work(const Tensor& self, const auto& q, OneDim dim, auto... /*rest*/) {
    const Tensor* list = as_input(q);
    // Stock refuses a row that the type of its positions cannot count.
    constexpr int64_t kLongest = int64_t{1} << (ops::kQuantilesAreInFloat64 ? 53 : 24);
    if (at::isReducedFloatingType(self.scalar_type())) return kDtype;
    if (count_in(self.sizes(), dims_of(self, dim)) > kLongest) return kBadArgument;
    if (list != nullptr && (list->dtype() != self.dtype() || list->dim() > 1)) return kBadArgument;
    const bool many = list != nullptr && are_many(list->numel(), self, dim);
    return within(many ? floors<"quantile of many"> : floors<"quantile">, self, dim);
  }

  static Outcome run(Attempt& call, const Tensor& self, const auto& q, OneDim dim, bool keepdim,
                     std::string_view method) {
    const bool narrow = self.scalar_type() == at::kFloat;
    std::vector<double> wanted = ops::as_doubles(q);
    const std::optional<order::Interpolation> interpolation = ops::find_interpolation(method);
    if (!std::ranges::all_of(wanted, ops::is_quantile) || !interpolation) return kBadArgument;
    for (double& each : wanted) each = narrow ? static_cast<float>(each) : each;  // As in stock.
    at::DimVector sizes = get_reduction_shape(self, as_dims(dim), keepdim);
    // Those of a list come first among the dimensions, and last in memory.
    const int listed = as_input(q) != nullptr ? as_input(q)->dim() : 0;
    sizes.append(listed, std::ssize(wanted));
    at::DimVector strides = c10::contiguous_strides(sizes);
    for (at::DimVector* all : {&sizes, &strides}) std::ranges::rotate(*all, all->end() - listed);
    call.make(0, sizes, self.scalar_type(), strides);
    const order::Quantiles as_stock{wanted, *interpolation, IgnoreNan, /*as_aten=*/true,
                                    /*float32_positions=*/narrow && !ops::kQuantilesAreInFloat64};
    return pick(call, self, dim, listed > 0 ? 0 : kNoAxis, order::quantiles, as_stock);
  }
};
const TakeOver<Quantile<false>, op::quantile_scalar> kQuantile(above::quantile);
const TakeOver<Quantile<false>, op::quantile> kQuantiles(above::quantile);
const TakeOver<Quantile<true>, op::nanquantile_scalar> kNanquantile(above::nanquantile);
const TakeOver<Quantile<true>, op::nanquantile> kNanquantiles(above::nanquantile);

struct Nonzero {
  static constexpr Traits kTraits{.dtypes = kNumbersAndBool, .reads_bits = true};
  // It reads in the order of the last dimension, whatever the strides.
  static Work work(const Tensor& self) {
    return along(floors<"nonzero">, self, self.is_contiguous() ? OneDim() : -1);
  }
  static Outcome run(Attempt& call, const Tensor& self) {
    if (call.results[0].defined() && call.results[0].numel() > 0) return kLayout;
    order::nonzero(to_read(self), [&](int64_t count) {
      return call.make(0, {count, self.dim()}, at::kLong, {1, count}).mutable_data_ptr<int64_t>();
    });
    return kTaken;
  }
};
const TakeOver<Nonzero, op::nonzero> kNonzero(cpu::nonzero, cpu::nonzero_outf);

}  // namespace
}  // namespace mylib::override
