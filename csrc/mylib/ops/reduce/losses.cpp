#include <ATen/ExpandUtils.h>
#include <ATen/TensorOperators.h>

#include "mylib/ops/reduce/reduction.h"
#include "mylib/ops/warn.h"

namespace mylib::ops {
namespace {

at::Tensor squared_size(const at::Tensor& x) { return x.is_complex() ? x.abs().square() : x * x; }

struct SquaredDistance : Reduction {
  SquaredDistance()
      : Reduction("mylib::squared_distance(Tensor self, Tensor other, " + kLast + ", *, " + kDtype +
                      ") -> Tensor",
                  {.definition = reduce::squared_distance,
                   .gradient = reduce::squared_distance_gradient,
                   .dtypes = {DtypeRule::kSums}}) {}

  Results formula(const Call& call) const override {
    return {squared_size(call.self - call.other).sum(call.dims, call.keepdim)};
  }

  PerInput partials(const Point& at, size_t /*result*/, Needed needed) const override {
    return opposed(2 * at.difference(), needed);
  }
  Terms terms(const Call& /*call*/) const override { return Terms::kSummed; }
};

class Loss : public Reduction {
 public:
  Loss(const std::string& name, bool squared)
      : Reduction(name + "(Tensor self, Tensor other, " + kAll + ", *, Tensor? weight=None, " +
                      kDtype + ") -> Tensor",
                  {.definition = squared ? reduce::mse : reduce::mae,
                   .gradient = squared ? reduce::mse_gradient : reduce::mae_gradient,
                   .dtypes = {.scalars_promote = true}}),
        squared_(squared) {}

  void warn_if_odd(const Call& call, const Shape& /*shape*/) const override {
    if (call.self.sizes() == call.other.sizes()) return;
    const at::DimVector both = at::infer_size_dimvector(call.self.sizes(), call.other.sizes());
    if (c10::multiply_integers(both) <= std::max(call.self.numel(), call.other.numel())) return;
    warn(c10::str(name(), ": the target size ", call.other.sizes(),
                  " is different to the input size ", call.self.sizes(),
                  ", and broadcasting expands both to ", at::IntArrayRef(both),
                  ". If that is not meant, give them the same size."));
  }

  Results formula(const Call& call) const override {
    return {mean_of(error(call.self - call.other), call)};
  }

  PerInput partials(const Point& at, size_t /*result*/, Needed needed) const override {
    const at::Tensor difference = at.difference();
    PerInput slopes =
        opposed((squared_ ? 2 * difference : difference.sign()) * at.by_term(), needed);
    if (needed[2]) slopes[2] = at.by_weight(error(difference), at.evaluate(*this)[0]);
    return slopes;
  }
  Terms terms(const Call& call) const override {
    return call.weight.defined() ? Terms::kCoupled : Terms::kAveraged;
  }

  std::optional<at::ScalarType> autocast_type() const override { return at::kFloat; }

 private:
  at::Tensor error(const at::Tensor& difference) const {
    return squared_ ? squared_size(difference) : difference.abs();
  }
  bool squared_;
};

const Published<SquaredDistance> squared_distance;
const Published<Loss> mse("mylib::mse", true);
const Published<Loss> mae("mylib::mae", false);

}  // namespace
}  // namespace mylib::ops
