// ATen's operators that are compositions of others, and have no derivative of their own. To replace
// one is to replace its part of the autograd graph, so by default these take only calls without
// one.
#include <ATen/TensorOperators.h>
#include <ATen/core/Reduction.h>
#include <ATen/ops/cosine_similarity_compositeimplicitautograd_dispatch.h>
#include <ATen/ops/l1_loss_compositeimplicitautograd_dispatch.h>
#include <ATen/ops/linalg_vecdot_compositeimplicitautograd_dispatch.h>
#include <ATen/ops/pairwise_distance_compositeimplicitautograd_dispatch.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>

#include "mylib/override/stand_in.h"

namespace mylib::override {
namespace {

namespace stock = at::compositeimplicitautograd;

Takeover l1_losses("l1_loss");
Takeover cosines("cosine_similarity");
Takeover pairwise_distances("pairwise_distance");
Takeover vecdots("vecdot");

Outcome screen_composite(Level level, const ops::Call& call) {
  // A tracer must record ATen's operators, or its graph would need this library.
  if (c10::impl::TorchDispatchModeTLS::any_modes_set()) return Outcome::kTraced;
  const Outcome outcome = screen(call);
  if (outcome != Outcome::kTaken || !is_differentiated(call)) return outcome;
  // Our graph would save an inference tensor, which autograd forbids, where stock's may not.
  const bool cannot_save = call.self.is_inference() || call.other.is_inference();
  return level == Level::kWhereFaster || cannot_save ? Outcome::kDifferentiated : Outcome::kTaken;
}

// Runs a screened call, with our derivative if one is being recorded.
Attempt compute(const ops::Operator& op, const ops::Call& call) {
  return unless_refused(op, call,
                        [&] { return is_differentiated(call) ? op(call) : op.run(call, true); });
}

Attempt run_composite(Level level, const ops::Operator& op, const ops::Call& call) {
  const Outcome outcome = screen_composite(level, call);
  return outcome == Outcome::kTaken ? compute(op, call) : outcome;
}

Attempt l1_loss(Level level, const Tensor& self, const Tensor& target, int64_t reduction) {
  const bool mean = reduction == at::Reduction::Mean;
  if (!mean && reduction != at::Reduction::Sum) return Outcome::kNoReduction;
  const ops::Operator& op = mean ? MYLIB_OPERATOR(mae) : MYLIB_OPERATOR(distance);
  const ops::Call call{.self = self, .other = target, .ord = 1};
  const Outcome outcome = screen_composite(level, call);
  if (outcome != Outcome::kTaken) return outcome;
  if (self.sizes() != target.sizes()) return Outcome::kBroadcast;
  if (!is_differentiated(call)) return compute(op, call);
  // Stock's graph keeps the difference and not the inputs, so a program may write to those before
  // its backward pass. Ours does the same.
  return compute(op, {.self = self - target, .other = self.new_zeros({}), .ord = 1});
}

Attempt cosine_similarity(Level level, const Tensor& a, const Tensor& b, int64_t dim, double eps) {
  return run_composite(level, MYLIB_OPERATOR(cosine_similarity),
                       {.self = a, .other = b, .dims = {dim}, .eps = eps});
}

// Stock adds `eps` to each difference.
Attempt pairwise_distance(Level level, const Tensor& a, const Tensor& b, double p, double eps,
                          bool keepdim) {
  const ops::Call call{
      .self = a, .other = b, .dims = {-1}, .keepdim = keepdim, .ord = p, .constant = eps};
  const Outcome outcome = screen_composite(level, call);
  if (outcome != Outcome::kTaken) return outcome;
  if (leaves_pow_to_stock(level, p)) return Outcome::kStockIsAsFast;
  if (p == 2 && a.scalar_type() != at::kDouble && !is_differentiated(call))
    return compute(MYLIB_OPERATOR(distance), call);
  return compute(MYLIB_OPERATOR(vector_norm),
                 {.self = a - b + eps, .dims = {-1}, .keepdim = keepdim, .ord = p});
}

Attempt vecdot(Level level, const Tensor& a, const Tensor& b, int64_t dim) {
  // Stock hands two vectors to `dot`, which has a takeover of its own.
  if (a.dim() == 1 && b.dim() == 1) return Outcome::kLeftToDot;
  return run_composite(level, MYLIB_OPERATOR(dot), {.self = a, .other = b, .dims = {dim}});
}

}  // namespace

void register_composite_kernels(torch::Library& aten) {
  constexpr auto kKey = c10::DispatchKey::CompositeImplicitAutograd;
  stand_in(aten, kKey, "l1_loss", l1_losses, l1_loss, stock::l1_loss);
  stand_in(aten, kKey, "cosine_similarity", cosines, cosine_similarity, stock::cosine_similarity);
  stand_in(aten, kKey, "pairwise_distance", pairwise_distances, pairwise_distance,
           stock::pairwise_distance);
  stand_in(aten, kKey, "linalg_vecdot", vecdots, vecdot, stock::linalg_vecdot);
}

}  // namespace mylib::override
