// Tensors as the pairwise family takes them.
#pragma once

#include "mylib/ops/operator.h"
#include "mylib/pairwise/pairwise.h"

namespace mylib::ops {

// The sizes and type of a call on (..., M, D) and (..., N, D), checked. Sizes may be symbolic.
struct PairShape {
  at::SymDimVector batch;  // Of both, broadcast together.
  at::ScalarType dtype;    // Of the scores.

  PairShape(const Operator& op, const Call& call);

  // The batch, and then these.
  at::SymDimVector sizes(const c10::SymInt& rows, const c10::SymInt& columns) const;
};

// For vmap: lines up the batches of both inputs behind their new leading dimension.
Call with_batches_aligned(Call stacked);

// The type in which ATen's operators compute scores of this type.
at::ScalarType working_type(const Call& call, at::ScalarType scores);

// For tensors with elements. It points into its arguments.
pairwise::Problem pair_problem(const at::Tensor& first, const at::Tensor& second,
                               const PairShape& shape);

}  // namespace mylib::ops
