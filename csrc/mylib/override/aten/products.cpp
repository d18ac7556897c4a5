// Matrix products, and so matmul and linear. Large ones stay stock's, unless they are of a half
// type for which it has no hardware.
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/env.h>

#include "mylib/override/aten/mkl.h"
#include "mylib/override/declaration.h"
#include "mylib/product/product.h"

namespace mylib::override {
namespace {

using product::Method;

// With older AVX-512, or if it is told to use no newer, oneDNN has only a slow emulation.
bool emulates_bfloat16() {
  const std::string limit = c10::utils::get_env("ONEDNN_MAX_CPU_ISA").value_or("");
  return detail::has_avx512_without_bfloat16() || limit == "AVX512_CORE" ||
         limit == "AVX512_CORE_VNNI";
}

bool onednn_supports(const char* question) {
  const auto op = c10::Dispatcher::singleton().findSchema({question, ""});
  if (!op) return false;
  torch::jit::Stack answer;
  op->callBoxed(answer);
  return answer[0].toBool();
}

// Whether stock gives this half type to oneDNN, and that has instructions for it.
bool has_hardware_for(at::ScalarType dtype) {
  // Asking settles oneDNN's instruction set, so it waits for first use. A static with an
  // initialiser would hold a lock meanwhile, which a fork could inherit.
  static constinit std::array<std::atomic<std::optional<bool>>, 2> answers{};
  auto& answer = answers[dtype == at::kHalf ? 1 : 0];
  if (!answer.load()) {
    answer = dtype == at::kHalf
                 ? onednn_supports("mkldnn::_is_mkldnn_fp16_supported")
                 : onednn_supports("mkldnn::_is_mkldnn_bf16_supported") && !emulates_bfloat16();
  }
  return at::globalContext().userEnabledMkldnn() && answer.load() == true;
}

// Whether the user has traded digits for speed, and the CPU may have a way to do that.
bool may_lose_digits(at::ScalarType dtype) {
  if (dtype == at::kHalf) return at::globalContext().allowFP16ReductionCPU();
  if (dtype != at::kFloat) return false;
  const std::string precision = ops::precision_of_products();
  return (precision == "bf16" && has_hardware_for(at::kBFloat16)) ||
         (precision == "tf32" && has_hardware_for(at::kHalf));
}

// Stock's speed depends on whether it has code of its own for this CPU and dtype.
template <Name kName>
const Floors& by_library(at::ScalarType dtype) {
  const bool is_generic =
      at::isReducedFloatingType(dtype) ? !has_hardware_for(dtype) : kMklIsGeneric;
  return is_generic ? floors<kName + ", generic"> : floors<kName>;
}

template <Name kName>
const Floors& floors_of_tiny(const product::Shape& shape, at::ScalarType dtype) {
  if (std::max(shape.short_side(), shape.depth) > 4) return by_library<kName + " of 5 to 8">(dtype);
  return shape.short_side() == 1 ? by_library<kName + " of tiny vectors">(dtype)
                                 : by_library<kName + " of tiny matrices">(dtype);
}

template <Name kName>
const Floors& floors_of_few_rows(const product::Shape& shape, at::ScalarType dtype) {
  constexpr int64_t kLanes = loop::kLanes;
  constexpr int64_t kVeryLong = kLanes * kLanes * kLanes;
  // In these three, something else costs more than the read of the larger operand: adding up lanes,
  // starting each matrix, or widening the smaller operand.
  if (shape.depth < 2 * kLanes) return by_library<kName + " of little depth">(dtype);
  if (shape.depth < kVeryLong / shape.long_side())
    return by_library<kName + " of small matrices">(dtype);
  if (shape.long_side() < 2 * kLanes) return by_library<kName + " of few results">(dtype);
  const int64_t rows = shape.short_side();
  // For one row, stock may leave all threads but one idle.
  if (rows == 1 && at::get_num_threads() > 1) return by_library<kName + " of 1 row">(dtype);
  if (rows == 1 && shape.depth < kVeryLong) return by_library<kName + " of 1 row, alone">(dtype);
  if (rows == 1) return by_library<kName + " of 1 long row, alone">(dtype);
  if (rows <= 4) return by_library<kName + " of up to 4 rows">(dtype);
  return rows <= 8 ? by_library<kName + " of up to 8 rows">(dtype)
                   : by_library<kName + " of more rows">(dtype);
}

// Null for a product that is stock's at any size.
template <Name kName>
const Floors* floors_of_product(const product::Shape& shape, at::ScalarType dtype) {
  const Method method = product::method_for(shape);
  // Stock is much faster with the points on the right, as in `matrix @ points.T`.
  if (method == Method::kTiny && shape.columns > 8)
    return &floors_of_tiny<kName + ", wide,">(shape, dtype);
  if (method == Method::kTiny) return &floors_of_tiny<kName>(shape, dtype);
  if (method == Method::kFewRows) return &floors_of_few_rows<kName>(shape, dtype);
  const bool is_slow = at::isReducedFloatingType(dtype) && !has_hardware_for(dtype);
  return is_slow ? &floors<kName + " of a half type"> : nullptr;
}

// Our float64 sums of float32 take twice as many vectors as stock's. That pays for certain where
// stock leaves threads idle, or both sides wait for memory. A survey has too few large calls to
// find those bounds.
Work of_few_float32_rows(Work work, const product::Shape& shape, int64_t depth_dim) {
  constexpr int64_t kWide = 256;
  const Tensor& larger = *work.tensors[0];
  const int64_t rows = shape.short_side();
  const bool is_far = larger.numel() > product::kFarBytes / larger.element_size();
  const bool has_idle_threads = kMklIsGeneric && rows <= 4 && at::get_num_threads() > 1;
  const bool is_layer = larger.dim() == 2 && larger.stride(depth_dim) == 1 && work.reaches(18);
  const bool waits = is_far && rows > 1 && rows <= (kMklIsGeneric ? 8 : 4);
  if (std::min(shape.depth, shape.long_side()) >= kWide &&
      (waits || (has_idle_threads && is_layer))) {
    work.floors = nullptr;
    return work;
  }
  // MKL's generic code has narrower vectors than AVX-512.
  const bool may_pay = rows == 1 || has_idle_threads || (kMklIsGeneric && get_isa() == "avx512");
  return may_pay ? work : only_when_named(work);
}

// The ranks of the operands. A vector counts as a column.
template <Name kName, int64_t kLeftRank, int64_t kRightRank>
struct Multiplying {
  static constexpr bool kOfVector = kRightRank == 1;
  static constexpr Traits kTraits{.promise = kNoLessAccurate,
                                  .elementwise = true,
                                  .is_common = true,
                                  .name = kOfVector ? "mv" : nullptr};

  // ATen's structured classes would not do for the checks: they leave some to its kernels, and that
  // of baddbmm already writes to the result.
  static Work work(const Tensor& a, const Tensor& b) {
    const at::ScalarType dtype = a.scalar_type();
    if (a.dim() != kLeftRank || b.dim() != kRightRank || b.scalar_type() != dtype ||
        !at::isFloatingType(dtype) || a.numel() == 0 || b.numel() == 0)
      return kNoConcern;
    const product::Shape shape{a.size(-2), a.size(-1), kOfVector ? 1 : b.size(-1)};
    if (b.size(kLeftRank - 2) != shape.depth || (kLeftRank == 3 && a.size(0) != b.size(0)))
      return kNoConcern;
    const Floors* of = floors_of_product<kName>(shape, dtype);
    if (of == nullptr) return kNoConcern;
    // To the floors it is the larger operand, reduced along the depth.
    const bool is_tall = shape.rows >= shape.columns;
    const int64_t depth_dim = is_tall ? -1 : -2;
    Work work = along(*of, is_tall ? a : b, depth_dim);
    work.size *= static_cast<double>(shape.short_side());
    if (dtype == at::kFloat && product::method_for(shape) == Method::kFewRows)
      work = of_few_float32_rows(work, shape, depth_dim);
    return with_fma(work);
  }

  static Work work(const Tensor& bias, const Tensor& a, const Tensor& b, const Scalar& beta,
                   const Scalar& alpha) {
    const Work of_product = work(a, b);
    if (of_product.outcome != kTaken) return of_product;
    // With a factor of 0, some of stock's kernels skip that term, and others do not.
    const auto vanishes = [](const Scalar& x) { return static_cast<float>(x.toDouble()) == 0; };
    const bool is_bad = bias.dtype() != a.dtype() ||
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
    const Tensor added = beta.toDouble() == 0 ? Tensor() : bias;
    std::array<Column, 3> columns;
    product::multiply({columns[0].of(to_write(result)), to_read(a), columns[1].of(to_read(b)),
                       columns[2].of(to_read(added)), beta.toDouble(), alpha.toDouble()});
    return kTaken;
  }

  // Holds the lists of a vector's view as a matrix.
  struct Column {
    std::array<int64_t, 2> sizes{1, 1};
    std::array<int64_t, 2> strides{};

    Array of(const Array& array) {
      if (!kOfVector || array.sizes.empty()) return array;
      sizes[0] = array.sizes[0];
      strides[0] = array.strides[0];
      return array.viewed(sizes, strides);
    }
  };

  static at::DimVector sizes_of(const Tensor& a, const Tensor& b) {
    at::DimVector sizes(a.sizes().slice(0, kLeftRank - 1));
    if (!kOfVector) sizes.push_back(b.size(-1));
    return sizes;
  }
};
using OfMatrices = Multiplying<"mm", 2, 2>;
using OfBatches = Multiplying<"bmm", 3, 3>;
const TakeOver<OfMatrices, op::mm> kMm(cpu::mm, cpu::mm_outf);
const TakeOver<OfMatrices, op::addmm> kAddmm(cpu::addmm, cpu::addmm_, cpu::addmm_outf);
const TakeOver<OfBatches, op::bmm> kBmm(cpu::bmm, cpu::bmm_outf);
const TakeOver<OfBatches, op::baddbmm> kBaddbmm(cpu::baddbmm, cpu::baddbmm_, cpu::baddbmm_outf);
// Stock's mv calls this.
const TakeOver<Multiplying<"mv", 2, 1>, op::addmv> kAddmv(cpu::addmv, cpu::addmv_, cpu::addmv_outf);

}  // namespace
}  // namespace mylib::override
