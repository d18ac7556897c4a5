#include <ATen/TensorOperators.h>
#include <ATen/ops/std.h>
#include <ATen/ops/var.h>

#include "mylib/ops/reduce/reduction.h"
#include "mylib/ops/warn.h"
#include "mylib/reduce/reduce.h"

namespace mylib::ops {
namespace {

// A variance or its root, with or without the mean.
class Spread : public Reduction {
 public:
  Spread(const std::string& name, bool root, const std::string& results)
      : Reduction(
            name +
                "(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False, " +
                kDtype + ") -> " + results,
            {.recipe = root ? kernels::deviation : kernels::variance,
             .gradient = root ? kernels::deviation_gradient : kernels::variance_gradient}),
        root_(root) {}

  void warn_if_odd(const Call& call, const Shape& shape) const override {
    const int64_t count = shape.count().expect_int();
    if (call.self.numel() > 0 && static_cast<double>(count) > call.correction) return;
    if (call.correction < 0) return;
    warn(c10::str(name(), ": degrees of freedom is <= 0: the correction is ", call.correction,
                  ", and self has shape ", call.self.sizes()));
  }

  Results formula(const Call& call) const override {
    const at::IntArrayRef dims = call.dims;
    const at::Scalar correction = call.correction;
    Results results{root_ ? at::std(call.self, dims, correction, call.keepdim)
                          : at::var(call.self, dims, correction, call.keepdim)};
    if (schema().returns().size() > 1) results.push_back(mean_of(call.self, call));
    return results;
  }

  PerInput partials(const Point& at, size_t result, Needed /*needed*/) const override {
    if (result == 1) return {at.by_term()};
    const auto [x, scale] = at.rescaled(at.call.self);
    at::Tensor centred = Point::wide(x) - at.evaluate("mylib::mean", x);
    // Far from zero, float64 has no digits to spare for the rounding of the mean.
    if (at.call.self.scalar_type() != at::kFloat)
      centred = centred - at.evaluate("mylib::mean", centred);
    const at::Tensor freedom = (at.count() - at.call.correction).clamp_min(0);
    if (!root_) return {centred * (2 / freedom / scale)};
    return {norm_slope(centred, at.evaluate("mylib::vector_norm", centred), 2, at.call.dims) /
            freedom.sqrt()};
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
