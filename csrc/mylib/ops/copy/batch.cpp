#include "mylib/ops/copy/batch.h"

#include "mylib/ops/tensors.h"

namespace mylib::ops {

void check_per_sample(const Operator& op, const Call& call, const char* argument,
                      int64_t batch_dim) {
  const at::Tensor& values = call.per_sample;
  op.check_strided(values, argument);
  TORCH_CHECK(0 < call.self.dim() && call.self.dim() <= kMaxDims, op.name(), ": self needs 1 to ",
              kMaxDims, " dimensions, got ", call.self.dim());
  TORCH_CHECK(values.dim() == 1, op.name(), ": ", argument, " must have one dimension, got shape ",
              values.sym_sizes());
  TORCH_CHECK(values.is_cpu() || values.device() == call.self.device(), op.name(), ": ", argument,
              " is on ", values.device(), ", but self is on ", call.self.device());
  TORCH_SYM_CHECK(values.sym_size(0).sym_eq(call.self.sym_size(batch_dim)), op.name(), ": ",
                  argument, " has ", values.sym_size(0), " entries, but the batch (dimension ",
                  batch_dim, ") has ", call.self.sym_size(batch_dim));
}

void check_mask(const Operator& op, const Call& call) {
  TORCH_CHECK(call.per_sample.scalar_type() == at::kBool, op.name(),
              ": mask must have dtype Bool, got ", call.per_sample.scalar_type());
  check_per_sample(op, call, "mask", 0);
}

at::Tensor aligned_with(const at::Tensor& vector, const at::Tensor& like, int64_t dim) {
  at::SymDimVector sizes(like.dim(), 1);
  sizes[dim] = vector.sym_size(0);
  return vector.to(like.device()).reshape_symint(sizes);
}

Results run_as_one_batch(const Operator& op, Call stacked, int64_t batch_dim) {
  const at::SymDimVector both{stacked.self.sym_size(0), stacked.self.sym_size(batch_dim + 1)};
  stacked.self = stacked.self.movedim(0, batch_dim).flatten(batch_dim, batch_dim + 1);
  if (stacked.per_sample.defined()) stacked.per_sample = stacked.per_sample.flatten();
  return {op(stacked)[0].unflatten_symint(batch_dim, both).movedim(batch_dim, 0)};
}

}  // namespace mylib::ops
