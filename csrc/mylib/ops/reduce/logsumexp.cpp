#include <ATen/TensorOperators.h>

#include "mylib/ops/reduce/reduction.h"

namespace mylib::ops {
namespace {

// A masked row, all -inf, is replaced before anything is subtracted, or its slopes would be NaN.
struct LogSumExp : Reduction {
  LogSumExp()
      : Reduction("mylib::logsumexp(Tensor self, " + kAll + ", *, " + kDtype + ") -> Tensor",
                  {.definition = reduce::logsumexp, .gradient = reduce::logsumexp_gradient}) {}

  Results formula(const Call& call) const override {
    const at::DimVector dims = call.dims.empty() ? at::DimVector{0} : call.dims;
    const at::Tensor excluded = call.self == -HUGE_VAL;
    const at::Tensor x = call.self.masked_fill(excluded.all(dims, true), 0);
    return {
        x.logsumexp(dims, call.keepdim).masked_fill(excluded.all(dims, call.keepdim), -HUGE_VAL)};
  }

  // The softmax. Beside a large element a rounded result has lost its logarithm, so it only serves
  // as the shift.
  PerInput partials(const Point& at, size_t /*result*/, Needed /*needed*/) const override {
    const at::Tensor shift = at.evaluate(*this)[0].detach();
    const at::Tensor masked = shift == -HUGE_VAL;
    const at::Tensor terms = (Point::wide(at.call.self) - shift.masked_fill(masked, 0)).exp();
    return {terms / at.sum(terms).masked_fill(shift.isinf(), 1)};
  }
};

const Published<LogSumExp> logsumexp;

}  // namespace
}  // namespace mylib::ops
