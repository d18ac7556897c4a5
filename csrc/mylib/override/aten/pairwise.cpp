// Each row of one matrix against each of another. torch.cdist calls _euclidean_dist if it wants a
// matrix product, and _cdist_forward if it wants differences. Each has a derivative of its own, so
// the graph stays stock's.
#include <ATen/autocast_mode.h>

#include "mylib/override/aten/range.h"
#include "mylib/override/declaration.h"
#include "mylib/pairwise/pairwise.h"

namespace mylib::override {
namespace {

using pairwise::Pairs;

double greatest(const auto&... x) { return pairwise::greatest_size(to_read(x)...); }

// Makes the result, and returns the least of its distances that is not 0.
double measure(Attempt& call, const Tensor& a, const Tensor& b, double p,
               Pairs pairs = Pairs::kAll) {
  const at::DimVector batch =
      at::infer_size_dimvector(a.sizes().slice(0, a.dim() - 2), b.sizes().slice(0, b.dim() - 2));
  at::DimVector sizes = batch;
  const int64_t rows = a.size(-2);
  pairs == Pairs::kAll ? sizes.append({rows, b.size(-2)}) : sizes.push_back(rows * (rows - 1) / 2);
  // Stock copies them too.
  const auto dense = [&](const Tensor& x) {
    const bool copies =
        x.stride(-1) != 1 && pairwise::repeats_copies({batch, to_read(a), to_read(b)});
    return copies ? x.contiguous() : x;
  };
  const Tensor left = dense(a);
  const Tensor right = b.is_same(a) ? left : dense(b);
  return pairwise::distances({batch, to_read(left), to_read(right)}, p,
                             to_write(call.make(0, sizes, a.scalar_type())), pairs);
}

// Whether stock's sum of powers may, where no element is larger than `size`.
bool may_overflow(const Tensor& a, double p, double size) {
  const double farthest = 2 * size * std::pow(static_cast<double>(a.size(-1)), 1 / p);
  return !(farthest <= SafeRoots(a.scalar_type(), p).greatest);
}

// Few rows on one side do not fill a vector.
bool are_few(const Tensor& x) { return x.dim() >= 2 && x.size(-2) < loop::kLanes; }

// Whether all elements are so small that we would find every distance, only to hand the call on.
bool must_underflow(const Attempt& call, const Tensor& a, const Tensor& b, double p) {
  const double least = SafeRoots(a.scalar_type(), p).least;
  const auto is_tiny = [&](double size) { return 0 < std::abs(size) && std::abs(size) < least; };
  return may_have_gradient(call, a, b) && has_entry(a, is_tiny, 1) && is_tiny(greatest(a, b));
}

// Its size is that of all the differences.
Work all_pairs(const Floors& of, const Tensor& a, const Tensor& b) {
  if (a.dim() < 2 || b.dim() < 2 || a.size(-1) != b.size(-1)) return kBadArgument;
  Work work(of, loop::kind_of_pairs, {&a, &b});
  work.size *= static_cast<double>(std::min(a.size(-2), b.size(-2)));
  return work;
}

struct FromProducts {
  static constexpr Traits kTraits{
      .promise = kNoLessAccurate, .key = kBelowAutograd, .name = "cdist"};

  static Work work(const Tensor& a, const Tensor& b) {
    // Only a direct call gets here with autocast on, which would narrow stock's product.
    if (at::autocast::is_autocast_enabled(at::kCPU)) return kConversion;
    if (are_few(b)) return all_pairs(floors<"cdist to a few">, a, b);
    return all_pairs(are_few(a) ? floors<"cdist from a few"> : floors<"cdist">, a, b);
  }

  // Stock's gradient is a / d - b / d, as two products. Its own distances are 0, or too large for
  // that to overflow or to cancel into noise. Ours may be as small as the elements allow.
  static Outcome run(Attempt& call, const Tensor& a, const Tensor& b) {
    const at::ScalarType dtype = a.scalar_type();
    // In a half type, some pair nearly always is that close.
    if (!call.is_named && a.element_size() == 2 && ops::may_be_differentiated(a, b))
      return kCancellation;
    if (must_underflow(call, a, b, 2)) return kOutOfRange;
    const double least = measure(call, a, b, 2);
    if (!may_have_gradient(call, a, b)) return kTaken;
    constexpr double kLeastFloat16 = 0x1p-12;  // The root of its least number.
    if (least < (dtype == at::kHalf ? kLeastFloat16 : SafeRoots(dtype, 2).least))
      return kOutOfRange;
    if (!ops::may_be_differentiated(a, b)) return kTaken;
    const double size = greatest(a, b);
    if (may_overflow(a, 2, size)) return kOutOfRange;
    return least < 2 * ops::epsilon_of(dtype) * size ? kCancellation : kTaken;
  }
};
const TakeOver<FromProducts, op::_euclidean_dist> kFromProducts(below::_euclidean_dist);

struct Differences {
  template <Name kFloors>
  static Work work_of(const Tensor& a, const Tensor& b, double p) {
    if (at::isReducedFloatingType(a.scalar_type())) return kDtype;
    if (p < 0 || is_odd_order(p)) return kBadArgument;
    return all_pairs(
        are_few(a) || are_few(b) ? by_order<kFloors + " of a few">(p) : by_order<kFloors>(p), a, b);
  }
  static Outcome run_on(Attempt& call, const Tensor& a, const Tensor& b, double p, Pairs pairs) {
    // Stock's count and maximum have ways of their own with a NaN.
    if ((p == 0 || std::isinf(p)) && !std::isfinite(greatest(a, b))) return kNotFinite;
    if (divides_by_a_power(p) && must_underflow(call, a, b, p)) return kOutOfRange;
    const double least = measure(call, a, b, p, pairs);
    if (!divides_by_a_power(p) || !may_have_gradient(call, a, b)) return kTaken;
    const bool may_underflow = least < SafeRoots(a.scalar_type(), p).least;
    return may_underflow || may_overflow(a, p, greatest(a, b)) ? kOutOfRange : kTaken;
  }
};

struct Cdist : Differences {
  static constexpr Traits kTraits{.promise = kNoLessAccurate, .name = "cdist"};
  static Work work(const Tensor& a, const Tensor& b, double p, std::optional<int64_t> mode) {
    constexpr int64_t kLastMode = 2;
    return mode && (*mode < 0 || *mode > kLastMode) ? kBadArgument
                                                    : work_of<"exact cdist">(a, b, p);
  }
  static Outcome run(Attempt& call, const Tensor& a, const Tensor& b, double p, auto /*mode*/) {
    return run_on(call, a, b, p, Pairs::kAll);
  }
};
const TakeOver<Cdist, op::_cdist_forward> kCdist(cpu::_cdist_forward);

struct Pdist : Differences {
  static constexpr Traits kTraits{.promise = kNoLessAccurate, .name = "pdist"};
  static Work work(const Tensor& self, double p) {
    if (self.dim() != 2 || !self.is_contiguous()) return kBadArgument;
    return self.size(0) < 2 ? kEmpty : work_of<"pdist">(self, self, p);
  }
  static Outcome run(Attempt& call, const Tensor& self, double p) {
    return run_on(call, self, self, p, Pairs::kAboveDiagonal);
  }
};
const TakeOver<Pdist, op::_pdist_forward> kPdist(cpu::_pdist_forward);

}  // namespace
}  // namespace mylib::override
