#include <ATen/TensorOperators.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/where.h>

#include "mylib/ops/reduce/reduction.h"

namespace mylib::ops {
namespace {

struct Cosine : Reduction {
  Cosine()
      : Reduction(
            "mylib::cosine_similarity(Tensor self, Tensor other, int dim=1, float eps=1e-8, *, " +
                kDtype + ") -> Tensor",
            {.definition = {reduce::cosine, kEps},
             .gradient = {reduce::cosine_gradient, kEps},
             .dtypes = {.scalars_promote = true}}) {}

  void check(const Call& call, const Shape& /*shape*/) const override {
    TORCH_CHECK(kEps(call) >= 0, name(), ": eps must be non-negative, got ", kEps(call));
  }

  Results formula(const Call& call) const override {
    TORCH_CHECK(!call.self.is_complex(), name(), ": the inputs must be real, got ",
                call.self.scalar_type());
    // Both clamps change the value and leave the derivative.
    const auto direction = [&](const at::Tensor& x) {
      const at::Tensor norm = at::linalg_vector_norm(x, 2, call.dims, true);
      return x / at::where(norm < kEps(call), norm - norm.detach() + kEps(call), norm);
    };
    const at::Tensor cosine = (direction(call.self) * direction(call.other)).sum(call.dims);
    return {cosine + (cosine.clamp(-1, 1) - cosine).detach()};
  }

  // As in torch, the clamp at eps changes the value of a norm and not its slope.
  PerInput partials(const Point& at, size_t /*result*/, Needed needed) const override {
    const at::Tensor cosine = with_reduced_dims(at.evaluate(*this)[0], at.shape, false);
    std::array<at::Tensor, 2> input;
    std::array<at::Tensor, 2> scale;
    std::array<at::Tensor, 2> norm;
    for (const int k : {0, 1}) {
      const Point::Rescaled x = at.rescaled(at.call.*kInputs[k]);
      input[k] = Point::wide(x.value);
      scale[k] = x.scale;
      norm[k] = at.norm(x.value);
    }
    const auto clamped = [&](int k) { return norm[k].clamp_min(scale[k] * kEps(at.call)); };
    PerInput slopes;
    for (const int k : {0, 1}) {
      if (!needed[k]) continue;
      const at::Tensor direction = norm_slope(input[k], norm[k], 2, at.call.dims);
      slopes[k] = ((input[1 - k] / clamped(1 - k)) - (cosine * direction)) * scale[k] / clamped(k);
    }
    return slopes;
  }
};

const Published<Cosine> cosine;

}  // namespace
}  // namespace mylib::ops
