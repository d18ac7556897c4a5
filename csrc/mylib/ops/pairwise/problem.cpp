#include "mylib/ops/pairwise/problem.h"

#include <ATen/ExpandUtils.h>

#include "mylib/ops/reduce/dtype_rule.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

void check_matrices(const Operator& op, const at::Tensor& input, const std::string& name) {
  op.check_strided(input, name.c_str());
  TORCH_CHECK_NOT_IMPLEMENTED(engine_type(input.scalar_type()), op.name(), ": ", name,
                              " has dtype ", input.scalar_type(),
                              ", which is not supported; convert it first");
  TORCH_CHECK(input.dim() >= 2, op.name(), ": ", name,
              " must have at least 2 dimensions, for its rows and columns, but has shape ",
              input.sym_sizes());
}

c10::SymIntArrayRef batch_of(const at::Tensor& input) {
  return input.sym_sizes().slice(0, input.dim() - 2);
}

}  // namespace

PairShape::PairShape(const Operator& op, const Call& call) {
  // Only an expanded tensor can be wider, and the sizes of its buffers would overflow.
  constexpr int64_t kWidest = int64_t{1} << 40;
  const std::string& first = op.schema().arguments()[0].name();
  const std::string& second = op.schema().arguments()[1].name();
  const at::Tensor& a = call.self;
  const at::Tensor& b = call.other;
  check_matrices(op, a, first);
  check_matrices(op, b, second);
  TORCH_CHECK(a.device() == b.device(), op.name(), ": ", second, " is on ", b.device(), ", but ",
              first, " is on ", a.device());
  TORCH_SYM_CHECK(a.sym_size(-1).sym_eq(b.sym_size(-1)), op.name(), ": ", first, " has ",
                  a.sym_size(-1), " columns, but ", second, " has ", b.sym_size(-1));
  TORCH_CHECK(a.sym_size(-1).maybe_as_int().value_or(0) <= kWidest, op.name(), ": ", first, " has ",
              a.sym_size(-1), " columns, but at most 2^40 are supported");
  try {
    batch = at::infer_size_symdimvector(batch_of(a), batch_of(b));
  } catch (const c10::Error&) {
    TORCH_CHECK(false, op.name(), ": the batch of ", second, " has shape ", batch_of(b),
                ", which does not broadcast with that of ", first, ", ", batch_of(a));
  }
  dtype = DtypeRule().result_type(op, call);
  TORCH_CHECK(at::isFloatingType(dtype), op.name(), ": dtype must be a real floating type, got ",
              dtype);
}

at::SymDimVector PairShape::sizes(const c10::SymInt& rows, const c10::SymInt& columns) const {
  at::SymDimVector all = batch;
  all.append({rows, columns});
  return all;
}

Call with_batches_aligned(Call stacked) {
  while (stacked.self.dim() < stacked.other.dim()) stacked.self = stacked.self.unsqueeze(1);
  while (stacked.other.dim() < stacked.self.dim()) stacked.other = stacked.other.unsqueeze(1);
  return stacked;
}

at::ScalarType working_type(const Call& call, at::ScalarType scores) {
  return DtypeRule().formula_type(call, scores);
}

pairwise::Problem pair_problem(const at::Tensor& first, const at::Tensor& second,
                               const PairShape& shape) {
  return {c10::asIntArrayRefUnchecked(shape.batch), to_read(first), to_read(second)};
}

}  // namespace mylib::ops
