// ATen's operators that are compositions of others, and have no derivative of their own. These
// replace the composition with one of our operators, which brings its derivative along.
#include <ATen/TensorOperators.h>
#include <ATen/core/Reduction.h>
#include <ATen/ops/cosine_similarity_compositeimplicitautograd_dispatch.h>
#include <ATen/ops/l1_loss_compositeimplicitautograd_dispatch.h>
#include <ATen/ops/linalg_vecdot_compositeimplicitautograd_dispatch.h>
#include <ATen/ops/pairwise_distance_compositeimplicitautograd_dispatch.h>
#include <c10/core/GradMode.h>

#include "mylib/override/attempt.h"

namespace mylib::override {
namespace {

namespace stock = at::compositeimplicitautograd;

Takeover l1_losses("l1_loss");
Takeover cosines("cosine_similarity");
Takeover pairwise_distances("pairwise_distance");
Takeover vecdots("vecdot");

// Stock's graph keeps the difference and not the inputs, so a program may write to those before its
// backward pass. Where there is a graph, we take the difference first too.
bool records_graph(const Tensor& a, const Tensor& b) {
  return c10::GradMode::is_enabled() && (a.requires_grad() || b.requires_grad());
}

Tensor l1_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  const auto ours = [&]() -> Attempt {
    const bool mean = reduction == at::Reduction::Mean;
    if (!mean && reduction != at::Reduction::Sum) return Outcome::kNoReduction;
    ops::Call call{.self = self, .other = target, .ord = 1};
    if (const Outcome outcome = screen_composite(call); outcome != Outcome::kTaken) return outcome;
    if (self.sizes() != target.sizes()) return Outcome::kBroadcast;
    if (records_graph(self, target))
      call = {.self = self - target, .other = self.new_zeros({}), .ord = 1};
    return dispatch(mean ? MYLIB_OPERATOR(mae) : MYLIB_OPERATOR(distance), call);
  };
  return take(l1_losses, ours, [&] { return stock::l1_loss(self, target, reduction); });
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, int64_t dim, double eps) {
  const auto ours = [&] {
    return dispatch(MYLIB_OPERATOR(cosine_similarity),
                    {.self = a, .other = b, .dims = {dim}, .eps = eps});
  };
  return take(cosines, ours, [&] { return stock::cosine_similarity(a, b, dim, eps); });
}

// Stock adds `eps` to each difference.
Tensor pairwise_distance(const Tensor& a, const Tensor& b, double p, double eps, bool keepdim) {
  const auto ours = [&]() -> Attempt {
    const ops::Call call{
        .self = a, .other = b, .dims = {-1}, .keepdim = keepdim, .ord = p, .constant = eps};
    if (const Outcome outcome = screen_composite(call); outcome != Outcome::kTaken) return outcome;
    if (leaves_pow_to_stock(pairwise_distances, p)) return Outcome::kStockIsAsFast;
    const bool has_tangent = a._fw_grad(0).defined() || b._fw_grad(0).defined();
    if (p == 2 && a.scalar_type() != at::kDouble && !records_graph(a, b) && !has_tangent) {
      return run(MYLIB_OPERATOR(distance), call);
    }
    return dispatch(MYLIB_OPERATOR(vector_norm),
                    {.self = a - b + eps, .dims = {-1}, .keepdim = keepdim, .ord = p});
  };
  return take(pairwise_distances, ours,
              [&] { return stock::pairwise_distance(a, b, p, eps, keepdim); });
}

Tensor vecdot(const Tensor& a, const Tensor& b, int64_t dim) {
  const auto ours = [&]() -> Attempt {
    // Stock hands two vectors to `dot`, which has a takeover of its own.
    if (a.dim() == 1 && b.dim() == 1) return Outcome::kLeftToDot;
    return dispatch(MYLIB_OPERATOR(dot), {.self = a, .other = b, .dims = {dim}});
  };
  return take(vecdots, ours, [&] { return stock::linalg_vecdot(a, b, dim); });
}

}  // namespace

void register_composite_kernels(torch::Library& aten) {
  aten.impl("l1_loss", TORCH_FN(l1_loss));
  aten.impl("cosine_similarity", TORCH_FN(cosine_similarity));
  aten.impl("pairwise_distance", TORCH_FN(pairwise_distance));
  aten.impl("linalg_vecdot", TORCH_FN(vecdot));
}

}  // namespace mylib::override
