// Counts, and sums of weights, by bin or label.
#include "mylib/index/index.h"
#include "mylib/override/declaration.h"

namespace mylib::override {
namespace {

struct Histc {
  static constexpr Traits kTraits{kNoLessAccurate};
  static Work work(const Tensor& self, int64_t bins, const Scalar& min, const Scalar& max) {
    constexpr int64_t kMostBins = int64_t{1} << 24;  // Float32 has no more whole numbers.
    if (bins <= 0 || min.isComplex() || max.isComplex()) return kBadArgument;
    return bins > kMostBins ? kTooLarge : elementwise(floors<"histc">, {&self});
  }

  static Outcome run(Attempt& call, const Tensor& self, int64_t bins, const Scalar& min,
                     const Scalar& max) {
    const Tensor& result = call.make(0, {bins}, self.scalar_type());
    std::array ends{min.toDouble(), max.toDouble()};
    if (ends[0] == ends[1]) ends = index::range_of(to_read(self));
    if (ends[0] == ends[1] && std::isfinite(ends[0])) {
      // All elements are equal, and stock invents a range around them: 1 to each side, unless the
      // dtype is too coarse there. Then one element shows where they go.
      constexpr double kFineInEveryDtype = 127;
      if (std::abs(ends[0]) > kFineInEveryDtype) {
        const ops::StockScope stock;
        cpu::histc_outf(self.as_strided({}, {}), bins, 0, 0, call.results[0]).mul_(self.numel());
        return kTaken;
      }
      ends = {ends[0] - 1, ends[1] + 1};
    }
    if (!index::round_ends(ends, bins, ops::type_of(self))) return kBadArgument;
    index::histogram(to_read(self), ends, to_write(result));
    return kTaken;
  }
};
const TakeOver<Histc, op::histc> kHistc(cpu::histc, cpu::histc_outf);

struct Bincount {
  static constexpr Traits kTraits{kNoLessAccurate, kNumbers};
  static Work work(const Tensor& self, const auto& weights, const c10::SymInt& minlength) {
    const Tensor* by = as_input(weights);
    const int64_t least = minlength.expect_int();
    if (self.dim() != 1 || least < 0 || (by != nullptr && by->sizes() != self.sizes()))
      return kBadArgument;
    const bool has_wide_sums = by == nullptr || (by->is_floating_point() && by->itemsize() >= 4);
    if (self.is_floating_point() || !has_wide_sums) return kDtype;
    if (least > INT32_MAX) return kTooLarge;
    if (by != nullptr) return elementwise(floors<"bincount with weights">, {&self});
    const bool widened = self.dtype() == at::kChar || self.dtype() == at::kShort;
    return elementwise(widened ? floors<"bincount, widened"> : floors<"bincount">, {&self});
  }

  static Outcome run(Attempt& call, const Tensor& self, const auto& weights, const auto& least) {
    const Tensor* by = as_input(weights);
    const auto allocate = [&](int64_t bins) {
      const at::ScalarType dtype = by != nullptr ? by->scalar_type() : at::kLong;
      const Tensor& sums = call.make(0, std::max(bins, least.expect_int()), dtype);
      return static_cast<int64_t*>(std::memset(sums.mutable_data_ptr(), 0, sums.nbytes()));
    };
    if (by == nullptr)
      return index::count_integers(to_read(self), allocate) ? kTaken : kBadArgument;
    const int64_t bins = index::bins_for(to_read(self));
    if (bins == 0) return kBadArgument;
    allocate(bins);
    const index::Index labels{to_read(self), bins, 1};
    const index::Problem problem{
        self.sizes(), to_write(call.results[0]).viewed({}, {}), to_read(*by), {&labels, 1}};
    return index::scatter(problem, {.rule = index::Rule::kSum, .may_spoil = true}) ? kTaken
                                                                                   : kBadArgument;
  }
};
const TakeOver<Bincount, op::bincount> kBincount(cpu::bincount_symint);

}  // namespace
}  // namespace mylib::override
