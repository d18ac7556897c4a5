#include <ATen/TensorOperators.h>
#include <ATen/ops/linalg_vector_norm.h>

#include "mylib/ops/reduce/reduction.h"

namespace mylib::ops {
namespace {

constexpr Reads<double> kOrd{"ord"};

// The norm of self, or of its difference from other.
struct Norm : Reduction {
  using Reduction::Reduction;

  void check(const Call& call, const Shape& shape) const override {
    check_norm_exists(kOrd(call), shape);
  }

  static at::Tensor vector(const Call& call) {
    return call.other.defined() ? call.self - call.other : call.self;
  }

  Results formula(const Call& call) const override {
    return {at::linalg_vector_norm(vector(call), kOrd(call), call.dims, call.keepdim)};
  }

  PerInput partials(const Point& at, size_t /*result*/, Needed needed) const override {
    const double ord = kOrd(at.call);
    // The other orders only look at signs and compare sizes.
    const bool divides = std::isfinite(ord) && ord != 0 && ord != 1;
    const at::Tensor x = divides ? at.rescaled(at.difference(), ord).value : at.difference();
    return opposed(norm_slope(x, at.norm(x, ord), ord, at.call.dims), needed);
  }
};

const Published<Norm> vector_norm("mylib::vector_norm(Tensor self, Scalar ord=2, " + kAll +
                                      ", *, " + kDtype + ") -> Tensor",
                                  Norm::Traits{.definition = {reduce::vector_norm, kOrd},
                                               .gradient = {reduce::vector_norm_gradient, kOrd}});
const Published<Norm> distance("mylib::distance(Tensor self, Tensor other, " + kLast +
                                   ", *, Scalar ord=2, " + kDtype + ") -> Tensor",
                               Norm::Traits{.definition = {reduce::distance, kOrd},
                                            .gradient = {reduce::distance_gradient, kOrd}});

}  // namespace
}  // namespace mylib::ops
