// Reductions of two tensors together: products, distances and losses.
#include <ATen/core/Reduction.h>

#include "mylib/ops/operator.h"
#include "mylib/override/aten/range.h"
#include "mylib/override/declaration.h"
#include "mylib/reduce/reduce.h"

namespace mylib::override {
namespace {

constexpr Traits kComposite{kNoLessAccurate, kFloating, kAboveAutograd, /*differentiates=*/true};

Work together(const Floors& of, const Tensor& a, const Tensor& b, OneDim dim = {}) {
  return {of, loop::kind_of_reduction, {&a, &b}, dims_of(a.dim() < b.dim() ? b : a, dim)};
}

// Broadcasts the inputs, makes the result and fills it. `b` may be undefined.
Outcome reduce_both(Attempt& call, const Tensor& a, const Tensor& b, OneDim dim, bool keepdim,
                    const auto& reduction, auto... parameters) {
  const at::DimVector sizes =
      at::infer_size_dimvector(a.sizes(), b.defined() ? b.sizes() : IntArrayRef());
  const Tensor& result = call.make_reduced(0, sizes, as_dims(dim), keepdim, a.scalar_type());
  const DimSet dims = dims_among(std::ssize(sizes), as_dims(dim));
  reduction({sizes, dims, {to_read(a), to_read(b)}, {to_write(result)}, {}}, parameters...);
  return kTaken;
}

// Has one of our own operators record its derivative.
Outcome differentiate(Attempt& call, std::string_view name, const ops::Call& arguments) {
  call.results[0] = ops::find_operator(name)(arguments)[0];
  return kTaken;
}

struct Dot {
  static constexpr Traits kTraits{kNoLessAccurate};
  static Work work(const Tensor& a, const Tensor& b) {
    return a.dim() != 1 || a.sizes() != b.sizes() ? kBadArgument : together(floors<"dot">, a, b);
  }
  static Outcome run(Attempt& call, const Tensor& a, const Tensor& b) {
    return reduce_both(call, a, b, {}, false, reduce::dot);
  }
};
const TakeOver<Dot, op::dot> kDot(cpu::dot);

struct Vecdot {
  static constexpr Traits kTraits = kComposite;
  static Work work(const Tensor& a, const Tensor& b, int64_t dim) {
    return a.dim() == 1 && b.dim() == 1 ? kLeftToDot : together(floors<"vecdot">, a, b, dim);
  }
  static Outcome run(Attempt& call, const Tensor& a, const Tensor& b, int64_t dim) {
    if (call.with_derivative)
      return differentiate(call, "mylib::dot", {.self = a, .other = b, .dims = {dim}});
    return reduce_both(call, a, b, dim, false, reduce::dot);
  }
};
const TakeOver<Vecdot, op::linalg_vecdot> kVecdot(above::linalg_vecdot);

struct Cosine {
  static constexpr Traits kTraits = kComposite;
  static Work work(const Tensor& a, const Tensor& b, int64_t dim, double eps) {
    return is_odd(eps) || eps < 0 ? kBadArgument : together(floors<"cosine">, a, b, dim);
  }
  static Outcome run(Attempt& call, const Tensor& a, const Tensor& b, int64_t dim, double eps) {
    if (!call.with_derivative) return reduce_both(call, a, b, dim, false, reduce::cosine, eps);
    return differentiate(call, "mylib::cosine_similarity",
                         {.self = a, .other = b, .dims = {dim}, .parameters = {{"eps", eps}}});
  }
};
const TakeOver<Cosine, op::cosine_similarity> kCosine(above::cosine_similarity);

struct Dist {
  static constexpr Traits kTraits{kNoLessAccurate, kFloating, kBelowAutograd};
  static Work work(const Tensor& a, const Tensor& b, const Scalar& p) {
    return is_odd_order(p) ? kBadArgument : together(by_order<"dist">(p.toDouble()), a, b);
  }
  static Outcome run(Attempt& call, const Tensor& a, const Tensor& b, const Scalar& p) {
    reduce_both(call, a, b, {}, false, reduce::distance, p.toDouble());
    return divides_by_a_power(p.toDouble()) ? check_range(call, p.toDouble(), a, b) : kTaken;
  }
};
const TakeOver<Dist, op::dist> kDist(below::dist);

// Stock adds `eps` to each difference. Our fused kernel has no derivative, and only the 2-norm of
// the narrower types.
struct PairwiseDistance {
  static constexpr Traits kTraits = kComposite;
  static Work work(const Tensor& a, const Tensor& b, double p, double eps, bool /*keepdim*/) {
    if (is_odd_order(p) || is_odd(eps)) return kBadArgument;
    return together(by_order<"pairwise_distance">(p), a, b, -1);
  }
  static Outcome run(Attempt& call, const Tensor& a, const Tensor& b, double p, double eps,
                     bool keepdim) {
    if (p == 2 && a.scalar_type() != at::kDouble && !call.with_derivative)
      return reduce_both(call, a, b, -1, keepdim, reduce::offset_distance, eps);
    const Tensor apart = a.sub(b).add(eps);
    if (!call.with_derivative)
      return reduce_both(call, apart, {}, -1, keepdim, reduce::vector_norm, p);
    const ops::Call norm{
        .self = apart, .dims = {-1}, .keepdim = keepdim, .parameters = {{"ord", p}}};
    return differentiate(call, "mylib::vector_norm", norm);
  }
};
const TakeOver<PairwiseDistance, op::pairwise_distance> kPairwiseDistance(above::pairwise_distance);

template <Name kFloors>
struct Loss {
  static Work work(const Tensor& a, const Tensor& b, int64_t reduction) {
    if (reduction != at::Reduction::Mean && reduction != at::Reduction::Sum) return kNoReduction;
    return a.sizes() != b.sizes() ? kBroadcast : together(floors<kFloors>, a, b);
  }
};

// Its Meta would make a result of the full size.
struct MseLoss : Loss<"mse_loss"> {
  static constexpr Traits kTraits{kNoLessAccurate};
  static Outcome run(Attempt& call, const Tensor& a, const Tensor& b, int64_t reduction) {
    return reduce_both(call, a, b, {}, false,
                       reduction == at::Reduction::Mean ? reduce::mse : reduce::squared_distance);
  }
};
const TakeOver<MseLoss, op::mse_loss> kMseLoss(cpu::mse_loss);

struct L1Loss : Loss<"l1_loss"> {
  static constexpr Traits kTraits = kComposite;
  static Outcome run(Attempt& call, const Tensor& a, const Tensor& b, int64_t reduction) {
    const bool mean = reduction == at::Reduction::Mean;
    if (call.with_derivative) {
      // Stock's graph saves the difference and not the inputs, so a program may write to those
      // before its backward pass. Ours does the same.
      const ops::Call gap{.self = a.sub(b), .other = a.new_zeros({}), .parameters = {{"ord", 1.0}}};
      return differentiate(call, mean ? "mylib::mae" : "mylib::distance", gap);
    }
    return mean ? reduce_both(call, a, b, {}, false, reduce::mae)
                : reduce_both(call, a, b, {}, false, reduce::distance, 1.0);
  }
};
const TakeOver<L1Loss, op::l1_loss> kL1Loss(above::l1_loss);

}  // namespace
}  // namespace mylib::override
