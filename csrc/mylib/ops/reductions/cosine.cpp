#include <ATen/TensorOperators.h>
#include <ATen/ops/cosine_similarity.h>

#include "mylib/kernels/recipes.h"
#include "mylib/ops/reductions/reduction.h"

namespace mylib::ops {
namespace {

struct Cosine : Reduction {
  Cosine()
      : Reduction(
            "mylib::cosine_similarity(Tensor self, Tensor other, int dim=1, float eps=1e-8, *, " +
                kDtype + ") -> Tensor",
            {.recipe = kernels::cosine, .scalars_promote = true}) {}

  void check(const Call& call, const Shape& /*shape*/) const override {
    TORCH_CHECK(call.eps >= 0, name(), ": eps must be non-negative, got ", call.eps);
  }

  Results formula(const Call& call) const override {
    const at::Tensor cosine = at::cosine_similarity(call.self, call.other,
                                                    call.dims.empty() ? 0 : call.dims[0], call.eps);
    // Clamps the value and leaves the derivative.
    return {cosine + (cosine.clamp(-1, 1) - cosine).detach()};
  }
};

const Published<Cosine> cosine;

}  // namespace
}  // namespace mylib::ops
