// Which dtypes a reduction gives. The kernels, Meta, vmap and other devices all ask here.
#pragma once

#include "mylib/ops/operator.h"

namespace mylib::ops {

struct DtypeRule {
  // Floating inputs promote as in torch, unless this is kPositions.
  enum Kind : uint8_t {
    kAverages,   // Integers give float32.
    kSums,       // Integers give int64.
    kElements,   // The result is one of the input's elements.
    kPositions,  // The result is an int64 index.
  };

  Kind kind = kAverages;
  bool scalars_promote = false;  // A 0-dim float64 makes the result float64, as in torch's losses.

  // Raises for a `dtype` argument that cannot be had.
  at::ScalarType result_type(const Operator& op, const Call& call) const;

  // The type in which ATen's operators compute a result of this type.
  at::ScalarType formula_type(const Call& call, at::ScalarType result) const;
};

}  // namespace mylib::ops
