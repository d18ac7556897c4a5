// Matrix products, and so matmul and linear. Large ones stay stock's, unless they are of a half
// type for which it has no hardware.
#include <ATen/core/dispatch/Dispatcher.h>

#include "mylib/override/aten/mkl.h"
#include "mylib/override/declaration.h"
#include "mylib/product/product.h"

namespace mylib::override {
namespace {

using product::Method;

// Whether stock gives this half type to oneDNN, and that has instructions for it.
bool has_hardware_for(at::ScalarType dtype) {
  const auto supports = [](const char* question) {
    const auto op = c10::Dispatcher::singleton().findSchema({question, ""});
    torch::jit::Stack answer;
    if (op) op->callBoxed(answer);
    return op && answer[0].toBool();
  };
  // With older AVX-512, oneDNN emulates bfloat16.
  static const bool bfloat16 =
      supports("mkldnn::_is_mkldnn_bf16_supported") && !detail::has_avx512_without_bfloat16();
  static const bool float16 = supports("mkldnn::_is_mkldnn_fp16_supported");
  return at::globalContext().userEnabledMkldnn() && (dtype == at::kHalf ? float16 : bfloat16);
}

// Whether the user has traded digits for speed, and the CPU may have a way to do that.
bool may_lose_digits(at::ScalarType dtype) {
  if (dtype == at::kHalf) return at::globalContext().allowFP16ReductionCPU();
  if (dtype != at::kFloat) return false;
  const std::string precision = ops::precision_of_products();
  return (precision == "bf16" && has_hardware_for(at::kBFloat16)) ||
         (precision == "tf32" && has_hardware_for(at::kHalf));
}

template <Name kName>
const Floors& by_library(at::ScalarType dtype) {
  if (!at::isReducedFloatingType(dtype)) return by_mkl<kName>();
  return has_hardware_for(dtype) ? floors<kName + ", with hardware"> : floors<kName>;
}

// The matrices of a batch, a matrix, or a vector as a column.
template <int kRank, bool kOfVector = false>
struct Multiplying {
  static constexpr Name kName = [] {
    if constexpr (kOfVector) {
      return Name("mv");
    } else if constexpr (kRank == 2) {
      return Name("mm");
    } else {
      return Name("bmm");
    }
  }();
  static constexpr Traits kTraits{.promise = kNoLessAccurate,
                                  .elementwise = true,
                                  .is_common = true,
                                  .name = kOfVector ? "mv" : nullptr};

  static Work work(const Tensor& a, const Tensor& b) {
    const at::ScalarType dtype = a.scalar_type();
    if (a.dim() != kRank || b.dim() != (kOfVector ? 1 : kRank) || b.scalar_type() != dtype ||
        !at::isFloatingType(dtype) || a.numel() == 0 || b.numel() == 0)
      return kNoConcern;
    const product::Shape shape{a.size(-2), a.size(-1), kOfVector ? 1 : b.size(-1)};
    if (b.size(kRank - 2) != shape.depth || (kRank == 3 && a.size(0) != b.size(0)))
      return kNoConcern;
    const bool is_tall = shape.rows > shape.columns || kOfVector;
    const auto of_larger = [&](const Floors& of) {
      return with_fma(along(of, is_tall ? a : b, int64_t{is_tall ? -1 : -2}));
    };
    switch (product::method_for(shape)) {
      case Method::kTiny:
        return of_larger(by_library<kName + " of tiny matrices">(dtype));
      case Method::kFewRows:
        if (shape.short_side() == 1) return of_larger(by_library<kName + " of one row">(dtype));
        return of_larger(by_library<kName + " of a few rows">(dtype));
      case Method::kPanels:
        if (!at::isReducedFloatingType(dtype) || has_hardware_for(dtype)) return kNoConcern;
        return of_larger(floors<kName + " of a half type">);
    }
    return kNoConcern;
  }

  static Work work(const Tensor& bias, const Tensor& a, const Tensor& b, const Scalar& beta,
                   const Scalar& alpha) {
    const Work of_product = work(a, b);
    if (of_product.outcome != kTaken) return of_product;
    // With a factor of 0, some of stock's kernels skip that term, and others do not.
    const auto vanishes = [](const Scalar& x) { return static_cast<float>(x.toDouble()) == 0; };
    const bool is_bad = bias.dtype() != a.dtype() || (kOfVector && bias.dim() > 1) ||
                        !at::is_expandable_to(bias.sizes(), sizes_of(a, b)) || is_odd(beta) ||
                        is_odd(alpha) || vanishes(alpha) ||
                        (vanishes(beta) && beta.toDouble() != 0);
    return is_bad ? kBadArgument : of_product;
  }

  static Outcome run(Attempt& call, const Tensor& a, const Tensor& b) {
    return run(call, {}, a, b, 0, 1);
  }

  static Outcome run(Attempt& call, const Tensor& bias, const Tensor& a, const Tensor& b,
                     const Scalar& beta, const Scalar& alpha) {
    if (may_lose_digits(a.scalar_type())) return kLowPrecision;
    // Only the bias may be the result.
    if (call.results[0].is_same(a) || call.results[0].is_same(b)) return kOverlap;
    const Tensor& result = call.make(0, sizes_of(a, b), a.scalar_type());
    const auto matrix = [](const Tensor& x) {
      return kOfVector && x.dim() == 1 ? x.unsqueeze(1) : x;
    };
    product::multiply({to_write(matrix(result)), to_read(a), to_read(matrix(b)),
                       to_read(beta.toDouble() == 0 ? Tensor() : matrix(bias)), beta.toDouble(),
                       alpha.toDouble()});
    return kTaken;
  }

  static at::DimVector sizes_of(const Tensor& a, const Tensor& b) {
    at::DimVector sizes(a.sizes().slice(0, kRank - 1));
    if (!kOfVector) sizes.push_back(b.size(-1));
    return sizes;
  }
};
const TakeOver<Multiplying<2>, op::mm> kMm(cpu::mm, cpu::mm_outf);
const TakeOver<Multiplying<2>, op::addmm> kAddmm(cpu::addmm, cpu::addmm_, cpu::addmm_outf);
const TakeOver<Multiplying<3>, op::bmm> kBmm(cpu::bmm, cpu::bmm_outf);
const TakeOver<Multiplying<3>, op::baddbmm> kBaddbmm(cpu::baddbmm, cpu::baddbmm_,
                                                     cpu::baddbmm_outf);
// Stock's mv calls this.
const TakeOver<Multiplying<2, true>, op::addmv> kAddmv(cpu::addmv, cpu::addmv_, cpu::addmv_outf);

}  // namespace
}  // namespace mylib::override
