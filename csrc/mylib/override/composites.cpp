#include "mylib/override/composites.h"

#include <ATen/TensorOperators.h>

namespace mylib::override {

Attempt run_l1_loss(Level level, const Request& request) {
  const ops::Call& call = request.call;
  if (call.self.sizes() != call.other.sizes()) return Outcome::kBroadcast;
  if (!request.with_derivative) return run_ours(level, request);
  // Stock's graph saves the difference and not the inputs, so a program may write to those before
  // its backward pass. Ours does the same.
  Request of_difference = request;
  of_difference.call.self = call.self - call.other;
  of_difference.call.other = call.self.new_zeros({});
  return run_ours(level, of_difference);
}

// The fused kernel has no derivative, and only the 2-norm of the narrower types.
Attempt run_pairwise_distance(Level level, const Request& request) {
  const ops::Call& call = request.call;
  if (kOrd(call) == 2 && call.self.scalar_type() != at::kDouble && !request.with_derivative)
    return run_ours(level, request);
  Request of_norm = request;
  of_norm.op = &ours<"mylib::vector_norm">();
  of_norm.call.self = call.self - call.other + ops::Reads<double>{"offset"}(call);
  of_norm.call.other.reset();
  return run_ours(level, of_norm);
}

}  // namespace mylib::override
