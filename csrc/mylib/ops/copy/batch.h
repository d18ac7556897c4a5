// For operators that take one value for each sample of a batch: `Call::per_sample`.
#pragma once

#include "mylib/copy/copy.h"
#include "mylib/ops/operator.h"

namespace mylib::ops {

void check_per_sample(const Operator& op, const Call& call, const char* argument,
                      int64_t batch_dim);
void check_mask(const Operator& op, const Call& call);

// A vector that broadcasts against `like` along one dimension, on its device.
at::Tensor aligned_with(const at::Tensor& vector, const at::Tensor& like, int64_t dim);

// The vmap rule: the batches become one long batch.
Results run_as_one_batch(const Operator& op, Call stacked, int64_t batch_dim);

}  // namespace mylib::ops
