// ATen's operators that have CPU kernels. These replace only that kernel, so autograd, vmap and the
// rest stay ATen's own.
#include <ATen/core/Reduction.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/amax_cpu_dispatch.h>
#include <ATen/ops/amin_cpu_dispatch.h>
#include <ATen/ops/aminmax_cpu_dispatch.h>
#include <ATen/ops/argmax_cpu_dispatch.h>
#include <ATen/ops/argmin_cpu_dispatch.h>
#include <ATen/ops/dist_compositeexplicitautograd_dispatch.h>
#include <ATen/ops/dot_cpu_dispatch.h>
#include <ATen/ops/flip_cpu_dispatch.h>
#include <ATen/ops/linalg_vector_norm_cpu_dispatch.h>
#include <ATen/ops/mean_cpu_dispatch.h>
#include <ATen/ops/mse_loss_cpu_dispatch.h>
#include <ATen/ops/norm_cpu_dispatch.h>
#include <ATen/ops/std_cpu_dispatch.h>
#include <ATen/ops/std_mean_cpu_dispatch.h>
#include <ATen/ops/sum_cpu_dispatch.h>
#include <ATen/ops/var_cpu_dispatch.h>
#include <ATen/ops/var_mean_cpu_dispatch.h>

#include "mylib/override/stand_in.h"
#include "mylib/override/underflow.h"

namespace mylib::override {
namespace {

using at::IntArrayRef;
using at::Scalar;
using Dims = at::OptionalIntArrayRef;
using Dtype = std::optional<at::ScalarType>;
using OptionalScalar = const std::optional<Scalar>&;

Takeover flips("flip");
Takeover vector_norms("vector_norm");
Takeover norms("norm");
Takeover dists("dist");
Takeover vars("var");
Takeover stds("std");
Takeover var_means("var_mean");
Takeover std_means("std_mean");
Takeover aminmaxes("aminmax");
Takeover mse_losses("mse_loss");
Takeover amins("amin");
Takeover amaxes("amax");
Takeover argmins("argmin");
Takeover argmaxes("argmax");
// Stock runs these at the speed of a read, since it does not widen float32.
Takeover sums("sum", Takeover::kOnRequest);
Takeover means("mean", Takeover::kOnRequest);
Takeover dots("dot", Takeover::kOnRequest);

ops::Call over(const Tensor& self, Dims dim, bool keepdim, Dtype dtype = std::nullopt) {
  return {.self = self,
          .dims = at::DimVector(dim.value_or(IntArrayRef())),
          .keepdim = keepdim,
          .dtype = dtype};
}

ops::Call over(const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  return over(self, dim ? IntArrayRef(*dim) : IntArrayRef(), keepdim, std::nullopt);
}

Attempt run_norm(Level level, const ops::Operator& op, ops::Call call, const Scalar& ord) {
  if (ord.isComplex() || ord.isBoolean()) return Outcome::kBadArgument;
  call.ord = ord.toDouble();
  if (leaves_pow_to_stock(level, call.ord)) return Outcome::kStockIsAsFast;
  Attempt attempt = run(op, call);
  // The gradients of the other orders divide by no power of the norm.
  const bool fragile = call.ord > 1 && call.ord != 2 && std::isfinite(call.ord);
  if (fragile && gradient_may_underflow(level, call, attempt, call.ord)) return Outcome::kUnderflow;
  return attempt;
}

Attempt run_spread(Level level, const ops::Operator& op, bool root, const Tensor& self, Dims dim,
                   OptionalScalar correction, bool keepdim) {
  if (correction && correction->isComplex()) return Outcome::kBadArgument;
  ops::Call call = over(self, dim, keepdim);
  call.correction = correction ? correction->toDouble() : 1;
  // Stock has its own words for the warning.
  int64_t count = call.dims.empty() ? self.numel() : 1;
  for (const int64_t d : call.dims) count *= -self.dim() <= d && d < self.dim() ? self.size(d) : 1;
  if (static_cast<double>(count) <= call.correction) return Outcome::kNoFreedom;
  Attempt attempt = run(op, call);
  // Stock squares the narrower types in float64, which has the range for it.
  const bool fragile = root && self.dtype() == at::kDouble;
  if (fragile && gradient_may_underflow(level, call, attempt, 2)) return Outcome::kUnderflow;
  return attempt;
}

// Along long dense rows, stock's amin and amax already run at the speed of a read.
Attempt run_extreme(Level level, const ops::Operator& op, const ops::Call& call) {
  const Tensor& self = call.self;
  const auto is_last = [&](int64_t dim) { return dim == -1 || dim == self.dim() - 1; };
  const bool long_rows =
      std::ranges::any_of(call.dims, is_last) && self.dim() > 0 && self.size(-1) >= 256;
  if (level == Level::kWhereFaster && self.is_contiguous() && (call.dims.empty() || long_rows))
    return Outcome::kStockIsAsFast;
  return run(op, call, Dtypes::kNumbersAndBool);
}

Attempt flip(Level /*level*/, const Tensor& self, IntArrayRef dims) {
  return run(MYLIB_OPERATOR(flip), {.self = self, .dims = at::DimVector(dims)},
             Dtypes::kAnyStandard);
}

Attempt vector_norm(Level level, const Tensor& self, const Scalar& ord, Dims dim, bool keepdim,
                    Dtype dtype) {
  return run_norm(level, MYLIB_OPERATOR(vector_norm), over(self, dim, keepdim, dtype), ord);
}

Attempt norm(Level level, const Tensor& self, OptionalScalar p, IntArrayRef dim, bool keepdim) {
  return vector_norm(level, self, p.value_or(2), dim, keepdim, std::nullopt);
}

Attempt norm_as(Level level, const Tensor& self, OptionalScalar p, IntArrayRef dim, bool keepdim,
                at::ScalarType dtype) {
  return vector_norm(level, self, p.value_or(2), dim, keepdim, dtype);
}

Attempt dist(Level level, const Tensor& self, const Tensor& other, const Scalar& p) {
  return run_norm(level, MYLIB_OPERATOR(distance), {.self = self, .other = other}, p);
}

Attempt var(Level level, const Tensor& self, Dims dim, OptionalScalar correction, bool keepdim) {
  return run_spread(level, MYLIB_OPERATOR(var), /*root=*/false, self, dim, correction, keepdim);
}

Attempt deviation(Level level, const Tensor& self, Dims dim, OptionalScalar correction,
                  bool keepdim) {
  return run_spread(level, MYLIB_OPERATOR(std), /*root=*/true, self, dim, correction, keepdim);
}

Attempt var_mean(Level level, const Tensor& self, Dims dim, OptionalScalar correction,
                 bool keepdim) {
  return run_spread(level, MYLIB_OPERATOR(var_mean), /*root=*/false, self, dim, correction,
                    keepdim);
}

Attempt std_mean(Level level, const Tensor& self, Dims dim, OptionalScalar correction,
                 bool keepdim) {
  return run_spread(level, MYLIB_OPERATOR(std_mean), /*root=*/true, self, dim, correction, keepdim);
}

// Stock's runs at the speed of a read only over a whole dense tensor.
Attempt aminmax(Level level, const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  if (level == Level::kWhereFaster && self.is_contiguous() && !dim) return Outcome::kStockIsAsFast;
  return run(MYLIB_OPERATOR(aminmax), over(self, dim, keepdim), Dtypes::kNumbersAndBool);
}

Attempt amin(Level level, const Tensor& self, IntArrayRef dim, bool keepdim) {
  return run_extreme(level, MYLIB_OPERATOR(amin), over(self, dim, keepdim));
}

Attempt amax(Level level, const Tensor& self, IntArrayRef dim, bool keepdim) {
  return run_extreme(level, MYLIB_OPERATOR(amax), over(self, dim, keepdim));
}

Attempt argmin(Level /*level*/, const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  return run(MYLIB_OPERATOR(argmin), over(self, dim, keepdim), Dtypes::kNumbers);
}

Attempt argmax(Level /*level*/, const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  return run(MYLIB_OPERATOR(argmax), over(self, dim, keepdim), Dtypes::kNumbers);
}

Attempt sum(Level /*level*/, const Tensor& self, Dims dim, bool keepdim, Dtype dtype) {
  return run(MYLIB_OPERATOR(sum), over(self, dim, keepdim, dtype), Dtypes::kNumbersAndBool);
}

Attempt mean(Level /*level*/, const Tensor& self, Dims dim, bool keepdim, Dtype dtype) {
  return run(MYLIB_OPERATOR(mean), over(self, dim, keepdim, dtype));
}

Attempt dot(Level /*level*/, const Tensor& self, const Tensor& other) {
  if (self.dim() != 1 || self.sizes() != other.sizes()) return Outcome::kBadArgument;
  return run(MYLIB_OPERATOR(dot), {.self = self, .other = other});
}

Attempt mse_loss(Level /*level*/, const Tensor& self, const Tensor& target, int64_t reduction) {
  const bool mean = reduction == at::Reduction::Mean;
  if (!mean && reduction != at::Reduction::Sum) return Outcome::kNoReduction;
  if (self.sizes() != target.sizes()) return Outcome::kBroadcast;
  return run(mean ? MYLIB_OPERATOR(mse) : MYLIB_OPERATOR(squared_distance),
             {.self = self, .other = target});
}

}  // namespace

void register_cpu_kernels(torch::Library& aten) {
  using Pair = std::tuple<Tensor, Tensor>;
  namespace cpu = at::cpu;
  constexpr auto kKey = c10::DispatchKey::CPU;
  stand_in(aten, kKey, "flip", flips, flip, cpu::flip);
  stand_in(aten, kKey, "linalg_vector_norm", vector_norms, vector_norm, cpu::linalg_vector_norm);
  stand_in(aten, kKey, "norm.ScalarOpt_dim", norms, norm, cpu::norm);
  stand_in(aten, kKey, "norm.ScalarOpt_dim_dtype", norms, norm_as, cpu::norm);
  stand_in(aten, c10::DispatchKey::CompositeExplicitAutograd, "dist", dists, dist,
           at::compositeexplicitautograd::dist);
  stand_in(aten, kKey, "var.correction", vars, var, cpu::var);
  stand_in(aten, kKey, "std.correction", stds, deviation, cpu::std);
  stand_in<Pair>(aten, kKey, "var_mean.correction", var_means, var_mean, cpu::var_mean);
  stand_in<Pair>(aten, kKey, "std_mean.correction", std_means, std_mean, cpu::std_mean);
  stand_in<Pair>(aten, kKey, "aminmax", aminmaxes, aminmax, cpu::aminmax);
  stand_in(aten, kKey, "amin", amins, amin, cpu::amin);
  stand_in(aten, kKey, "amax", amaxes, amax, cpu::amax);
  stand_in(aten, kKey, "argmin", argmins, argmin, cpu::argmin);
  stand_in(aten, kKey, "argmax", argmaxes, argmax, cpu::argmax);
  stand_in(aten, kKey, "sum.dim_IntList", sums, sum, cpu::sum);
  stand_in(aten, kKey, "mean.dim", means, mean, cpu::mean);
  stand_in(aten, kKey, "dot", dots, dot, cpu::dot);
  stand_in(aten, kKey, "mse_loss", mse_losses, mse_loss, cpu::mse_loss);
}

}  // namespace mylib::override
