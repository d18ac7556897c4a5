// The sizes of a reduction, and tensors brought to them.
#pragma once

#include "mylib/ops/operator.h"

namespace mylib::ops {

// A call's sizes and type, checked. Sizes may be symbolic.
struct Shape {
  at::SymDimVector sizes;  // The full size: that of the inputs, broadcast together.
  DimSet reduced = 0;
  at::ScalarType dtype = at::kFloat;  // Of the results.

  at::DimVector dims() const;  // The reduced ones; empty only if there are no dimensions.
  at::SymDimVector result_sizes(bool keepdim) const;
  c10::SymInt count() const;  // Of elements behind a result.
};

// Raises unless the inputs are tensors that a reduction can take together. Returns their full size.
at::SymDimVector broadcast_inputs(const Operator& op, const Call& call);

// Whether a tensor is known to have the full size, and the tensor expanded to it.
bool is_full(const at::Tensor& tensor, const Shape& shape);
at::Tensor to_full(const at::Tensor& tensor, const Shape& shape);

// A result, or its gradient, as it would be with `keepdim`.
at::Tensor with_reduced_dims(at::Tensor result, const Shape& shape, bool keepdim);

// The call with its inputs expanded to the full size, in `dtype` if given, and with explicit dims.
Call spelled_out(const Call& call, const Shape& shape, std::optional<at::ScalarType> dtype);

}  // namespace mylib::ops
