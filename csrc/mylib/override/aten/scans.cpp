// Running sums, products and extremes.
#include "mylib/override/declaration.h"
#include "mylib/scan/scan.h"

namespace mylib::override {
namespace {

// Fills the results that the call has.
Outcome run_scan(const Attempt& call, const Tensor& self, int64_t dim, scan::Rule rule) {
  const Tensor& values = call.results[0];
  const Tensor& indices = call.results[1];
  if (indices.defined() && values.strides() != indices.strides()) return kLayout;
  const size_t along = at::maybe_wrap_dim(dim, self.dim());
  scan::run({to_read(self), along, to_write(values), to_write(indices)}, rule);
  return kTaken;
}

// The results are dense whatever the input is, and how they lie matters as much as its kind.
template <Name kName>
const Floors& by_results(const Tensor& self, DimSet dim) {
  const int64_t columns = count_in(self.sizes(), ~((dim << 1) - 1));
  if (self.numel() == count_in(self.sizes(), dim)) return floors<kName + " of one row">;
  if (columns == 1) return floors<kName + " of rows">;
  if (columns < loop::kLanes) return floors<kName + " of few columns">;
  return self.stride(-1) == 1 ? floors<kName> : floors<kName + " of permuted columns">;
}

template <Name kName>
Work scan_of(const Tensor& self, int64_t dim) {
  return along(by_results<kName>(self, dims_of(self, dim)), self, dim);
}

template <scan::Rule kRule>
struct Cumulative {
  static constexpr Traits kTraits{
      .promise = kNoLessAccurate, .dtypes = kNumbersAndBool, .elementwise = true};

  static Work work(const Tensor& self, int64_t dim, std::optional<at::ScalarType> dtype) {
    // Stock converts first. We can do that on the way for the types that our kernels take, and for
    // integers, whose low bits depend on no others.
    const bool stays_whole = dtype && !self.is_floating_point() &&
                             c10::isIntegralType(*dtype, false) &&
                             !c10::isBarebonesUnsignedType(*dtype);
    if (dtype && !stays_whole && dtype != at::kFloat && dtype != at::kDouble &&
        (dtype != self.scalar_type() || dtype == at::kBool))
      return kConversion;
    return kRule == scan::Rule::kSum ? scan_of<"cumsum">(self, dim) : scan_of<"cumprod">(self, dim);
  }
  static Outcome run(Attempt& call, const Tensor& self, int64_t dim, auto dtype) {
    const at::ScalarType usual = self.is_floating_point() ? self.scalar_type() : at::kLong;
    if (call.results[0].scalar_type() != dtype.value_or(usual)) return kConversion;  // By `out`.
    return run_scan(call, self, dim, kRule);
  }
};
const TakeOver<Cumulative<scan::Rule::kSum>, op::cumsum, structured_cumsum> kCumsum(
    cpu::cumsum, cpu::cumsum_, cpu::cumsum_outf);
const TakeOver<Cumulative<scan::Rule::kProduct>, op::cumprod, structured_cumprod> kCumprod(
    cpu::cumprod, cpu::cumprod_, cpu::cumprod_outf);

struct Logcumsumexp {
  static constexpr Traits kTraits{.promise = kNoLessAccurate, .key = kBelowAutograd};
  static Work work(const Tensor& self, int64_t dim) {
    return along(floors<"logcumsumexp">, self, dim);
  }
  static Outcome run(Attempt& call, const Tensor& self, int64_t dim) {
    at::maybe_wrap_dim(dim, self.dim());
    call.make(0, self.sizes(), self.scalar_type());
    return run_scan(call, self, dim, scan::Rule::kLogSumExp);
  }
};
const TakeOver<Logcumsumexp, op::logcumsumexp> kLogcumsumexp(below::logcumsumexp,
                                                             below::logcumsumexp_outf,
                                                             kBelowAutograd);

template <scan::Rule kRule>
struct RunningExtreme {
  static constexpr Traits kTraits{
      .dtypes = kNumbersAndBool, .key = kBelowAutograd, .reads_bits = true};
  static Work work(const Tensor& self, int64_t dim) { return scan_of<"cummax">(self, dim); }
  static Outcome run(Attempt& call, const Tensor& self, int64_t dim) {
    at::maybe_wrap_dim(dim, self.dim());
    call.make(0, self.sizes(), self.scalar_type());
    call.make(1, self.sizes(), at::kLong);
    return run_scan(call, self, dim, kRule);
  }
};
const TakeOver<RunningExtreme<scan::Rule::kMaximum>, op::cummax> kCummax(below::cummax,
                                                                         below::cummax_outf,
                                                                         kBelowAutograd);
const TakeOver<RunningExtreme<scan::Rule::kMinimum>, op::cummin> kCummin(below::cummin,
                                                                         below::cummin_outf,
                                                                         kBelowAutograd);

}  // namespace
}  // namespace mylib::override
