#include <ATen/TensorOperators.h>

#include "mylib/kernels/recipes.h"
#include "mylib/ops/reductions/reduction.h"

namespace mylib::ops {
namespace {

class Extremes : public Reduction {
 public:
  // One result for each entry of `greatest`.
  Extremes(const std::string& name, const std::string& results, RecipeOf recipe, RecipeOf gradient,
           std::vector<bool> greatest)
      : Reduction(name + "(Tensor self, " + kAll + ") -> " + results,
                  {.recipe = recipe, .integers = Integers::kKept, .gradient = gradient}),
        greatest_(std::move(greatest)) {}

  void check(const Call& call, const Shape& shape) const override {
    if (!TORCH_GUARD_OR_FALSE(shape.count().sym_eq(0))) return;
    const std::string message = c10::str(
        name(), ": cannot reduce an empty dimension, and self has shape ", call.self.sym_sizes());
    TORCH_CHECK_INDEX(call.dims.empty(), message);
    TORCH_CHECK(false, message);
  }

  Results formula(const Call& call) const override {
    Results results;
    for (const bool greatest : greatest_) {
      results.push_back(greatest ? call.self.amax(call.dims, call.keepdim)
                                 : call.self.amin(call.dims, call.keepdim));
    }
    return results;
  }

  PerInput partials(const Point& at, size_t result, Needed /*needed*/) const override {
    const at::Tensor ties = at.call.self == at.evaluate(*this)[result];
    return {ties / at.evaluate("mylib::sum", ties)};
  }

 private:
  std::vector<bool> greatest_;
};

const Published<Extremes> amin("mylib::amin", "Tensor", kernels::amin, kernels::amin_gradient,
                               std::vector{false});
const Published<Extremes> amax("mylib::amax", "Tensor", kernels::amax, kernels::amax_gradient,
                               std::vector{true});
const Published<Extremes> aminmax("mylib::aminmax", "(Tensor min, Tensor max)", kernels::aminmax,
                                  kernels::aminmax_gradient, std::vector{false, true});

}  // namespace
}  // namespace mylib::ops
