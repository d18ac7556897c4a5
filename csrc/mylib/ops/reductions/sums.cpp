#include <ATen/TensorOperators.h>

#include "mylib/kernels/recipes.h"
#include "mylib/ops/reductions/reduction.h"

namespace mylib::ops {
namespace {

struct Sum : Reduction {
  Sum()
      : Reduction("mylib::sum(Tensor self, " + kAll + ", *, " + kDtype + ") -> Tensor",
                  {.recipe = kernels::sum, .integers = Integers::kToInt64}) {}

  Results formula(const Call& call) const override {
    return {call.self.sum(call.dims, call.keepdim)};
  }
};

struct Mean : Reduction {
  Mean()
      : Reduction("mylib::mean(Tensor self, " + kAll + ", *, Tensor? weight=None, " + kDtype +
                      ") -> Tensor",
                  {.recipe = kernels::mean, .weighted = kernels::weighted_mean}) {}

  Results formula(const Call& call) const override { return {mean_of(call.self, call)}; }
};

struct Dot : Reduction {
  Dot()
      : Reduction(
            "mylib::dot(Tensor self, Tensor other, " + kLast + ", *, " + kDtype + ") -> Tensor",
            {.recipe = kernels::dot, .integers = Integers::kToInt64}) {}

  Results formula(const Call& call) const override {
    return {(call.self.conj() * call.other).sum(call.dims, call.keepdim)};
  }
};

const Published<Sum> sum;
const Published<Mean> mean;
const Published<Dot> dot;

}  // namespace
}  // namespace mylib::ops
