#include <ATen/TensorOperators.h>

#include "mylib/ops/reduce/reduction.h"

// ATen/autocast_mode.h would bring in every operator of ATen for this one function.
namespace at::autocast {
TORCH_API at::ScalarType get_autocast_dtype(at::DeviceType device_type);
}

namespace mylib::ops {
namespace {

struct Sum : Reduction {
  Sum()
      : Reduction("mylib::sum(Tensor self, " + kAll + ", *, " + kDtype + ") -> Tensor",
                  {.definition = reduce::sum, .dtypes = {DtypeRule::kSums}}) {}

  Results formula(const Call& call) const override {
    return {call.self.sum(call.dims, call.keepdim)};
  }

  Saves saves(const Call& /*call*/, size_t /*input*/) const override { return Saves::kSizes; }
  PerInput partials(const Point& at, size_t /*result*/, Needed /*needed*/) const override {
    return {at.call.self.new_ones({})};
  }
};

struct Mean : Reduction {
  Mean()
      : Reduction("mylib::mean(Tensor self, " + kAll + ", *, Tensor? weight=None, " + kDtype +
                      ") -> Tensor",
                  {.definition = reduce::mean, .gradient = reduce::weighted_mean_gradient}) {}

  Results formula(const Call& call) const override { return {mean_of(call.self, call)}; }

  // Without a weight, the gradient is one number for each result, expanded.
  bool has_fused_gradient(const Call& call) const override { return call.weight.defined(); }

  Saves saves(const Call& call, size_t /*input*/) const override {
    return call.weight.defined() ? Saves::kValues : Saves::kSizes;
  }
  PerInput partials(const Point& at, size_t /*result*/, Needed needed) const override {
    return {
        at.by_term(),
        {},
        needed[2] ? at.by_weight(Point::wide(at.call.self), at.evaluate(*this)[0]) : at::Tensor()};
  }
};

struct Dot : Reduction {
  Dot()
      : Reduction(
            "mylib::dot(Tensor self, Tensor other, " + kLast + ", *, " + kDtype + ") -> Tensor",
            {.definition = reduce::dot, .dtypes = {DtypeRule::kSums}}) {}

  Results formula(const Call& call) const override {
    return {(call.self.conj() * call.other).sum(call.dims, call.keepdim)};
  }

  Saves saves(const Call& call, size_t input) const override {
    return (input == 0 ? call.other : call.self).requires_grad() ? Saves::kValues : Saves::kSizes;
  }

  PerInput partials(const Point& at, size_t /*result*/, Needed /*needed*/) const override {
    return {at.call.other, at.call.self};
  }
  Terms terms(const Call& /*call*/) const override { return Terms::kSummed; }

  std::optional<at::ScalarType> autocast_type() const override {
    return at::autocast::get_autocast_dtype(at::kCPU);
  }
};

const Published<Sum> sum;
const Published<Mean> mean;
const Published<Dot> dot;

}  // namespace
}  // namespace mylib::ops
