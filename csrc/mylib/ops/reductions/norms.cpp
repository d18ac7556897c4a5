#include <ATen/TensorOperators.h>
#include <ATen/ops/linalg_vector_norm.h>

#include "mylib/kernels/recipes.h"
#include "mylib/ops/reductions/reduction.h"

namespace mylib::ops {
namespace {

// The norm of self, or of its difference from other.
struct Norm : Reduction {
  using Reduction::Reduction;

  void check(const Call& call, const Shape& shape) const override {
    if (call.ord >= 0 && !std::isinf(call.ord)) return;
    TORCH_SYM_CHECK(shape.count().sym_ne(0), name(), ": ord ", call.ord,
                    " has no value over an empty dimension, and the input has shape ",
                    c10::SymIntArrayRef(shape.sizes));
  }

  static at::Tensor vector(const Call& call) {
    return call.other.defined() ? call.self - call.other : call.self;
  }

  Results formula(const Call& call) const override {
    return {at::linalg_vector_norm(vector(call), call.ord, call.dims, call.keepdim)};
  }
};

const Published<Norm> vector_norm("mylib::vector_norm(Tensor self, Scalar ord=2, " + kAll +
                                      ", *, " + kDtype + ") -> Tensor",
                                  Norm::Traits{kernels::vector_norm});
const Published<Norm> distance("mylib::distance(Tensor self, Tensor other, " + kLast +
                                   ", *, Scalar ord=2, " + kDtype + ") -> Tensor",
                               Norm::Traits{kernels::distance});

}  // namespace
}  // namespace mylib::ops
