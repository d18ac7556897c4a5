#include <ATen/TensorOperators.h>
#include <ATen/ops/std.h>
#include <ATen/ops/var.h>

#include "mylib/ops/reduce/reduction.h"
#include "mylib/ops/warn.h"

namespace mylib::ops {
namespace {

constexpr Reads<double> kCorrection{"correction", 1};

// A variance or its root, with or without the mean.
class Spread : public Reduction {
 public:
  Spread(const std::string& name, bool root, const std::string& results)
      : Reduction(
            name +
                "(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False, " +
                kDtype + ") -> " + results,
            {.definition = {root ? reduce::deviation : reduce::variance, kCorrection},
             .gradient = {root ? reduce::deviation_gradient : reduce::variance_gradient,
                          kCorrection}}),
        root_(root) {}

  void warn_if_odd(const Call& call, const Shape& shape) const override {
    const int64_t count = shape.count().expect_int();
    if (call.self.numel() > 0 && static_cast<double>(count) > kCorrection(call)) return;
    if (kCorrection(call) < 0) return;
    warn(c10::str(name(), ": degrees of freedom is <= 0: the correction is ", kCorrection(call),
                  ", and self has shape ", call.self.sizes()));
  }

  Results formula(const Call& call) const override {
    const at::IntArrayRef dims = call.dims;
    const at::Scalar correction = kCorrection(call);
    Results results{root_ ? at::std(call.self, dims, correction, call.keepdim)
                          : at::var(call.self, dims, correction, call.keepdim)};
    if (schema().returns().size() > 1) results.push_back(mean_of(call.self, call));
    return results;
  }

  PerInput partials(const Point& at, size_t result, Needed /*needed*/) const override {
    if (result == 1) return {at.by_term()};
    const auto [x, scale] = at.rescaled(at.call.self);
    at::Tensor centred = Point::wide(x) - at.mean(x);
    // The mean of float64 numbers near 1e9 is off by up to 6e-8, which is much if they are close
    // together. A second round takes that error out.
    if (at.call.self.scalar_type() != at::kFloat) centred = centred - at.mean(centred);
    const at::Tensor freedom = (at.count() - kCorrection(at.call)).clamp_min(0);
    if (!root_) return {centred * (2 / freedom / scale)};
    return {norm_slope(centred, at.norm(centred), 2, at.call.dims) / freedom.sqrt()};
  }

 private:
  bool root_;
};

const Published<Spread> variance("mylib::var", false, "Tensor");
const Published<Spread> deviation("mylib::std", true, "Tensor");
const Published<Spread> variance_and_mean("mylib::var_mean", false, "(Tensor, Tensor)");
const Published<Spread> deviation_and_mean("mylib::std_mean", true, "(Tensor, Tensor)");

}  // namespace
}  // namespace mylib::ops
