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

#include "mylib/override/attempt.h"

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

Attempt run_norm(const Takeover& takeover, const ops::Operator& op, ops::Call call,
                 const Scalar& ord) {
  if (ord.isComplex() || ord.isBoolean()) return Outcome::kBadArgument;
  call.ord = ord.toDouble();
  if (leaves_pow_to_stock(takeover, call.ord)) return Outcome::kStockIsAsFast;
  return run(op, call);
}

Attempt run_spread(const ops::Operator& op, const Tensor& self, Dims dim, OptionalScalar correction,
                   bool keepdim) {
  if (correction && correction->isComplex()) return Outcome::kBadArgument;
  ops::Call call = over(self, dim, keepdim);
  call.correction = correction ? correction->toDouble() : 1;
  // Stock has its own words for the warning.
  int64_t count = call.dims.empty() ? self.numel() : 1;
  for (const int64_t d : call.dims) count *= -self.dim() <= d && d < self.dim() ? self.size(d) : 1;
  if (static_cast<double>(count) <= call.correction) return Outcome::kNoFreedom;
  return run(op, call);
}

// Along long dense rows, stock's amin and amax already run at the speed of a read.
// Its aminmax does so only over a whole tensor.
Attempt run_extremes(const Takeover& takeover, const ops::Operator& op, const ops::Call& call) {
  const Tensor& self = call.self;
  const auto is_last = [&](int64_t dim) { return dim == -1 || dim == self.dim() - 1; };
  const bool long_rows = &takeover != &aminmaxes && std::ranges::any_of(call.dims, is_last) &&
                         self.dim() > 0 && self.size(-1) >= 256;
  if (takeover.level == Level::kWhereFaster && self.is_contiguous() &&
      (call.dims.empty() || long_rows)) {
    return Outcome::kStockIsAsFast;
  }
  return run(op, call, Dtypes::kNumbersAndBool);
}

Tensor flip(const Tensor& self, IntArrayRef dims) {
  return take(
      flips,
      [&] {
        return run(MYLIB_OPERATOR(flip), {.self = self, .dims = at::DimVector(dims)},
                   Dtypes::kAnyStandard);
      },
      [&] { return at::cpu::flip(self, dims); });
}

Tensor vector_norm(const Tensor& self, const Scalar& ord, Dims dim, bool keepdim, Dtype dtype) {
  return take(
      vector_norms,
      [&] {
        return run_norm(vector_norms, MYLIB_OPERATOR(vector_norm), over(self, dim, keepdim, dtype),
                        ord);
      },
      [&] { return at::cpu::linalg_vector_norm(self, ord, dim, keepdim, dtype); });
}

template <class... MaybeDtype>
Tensor norm(const Tensor& self, OptionalScalar p, IntArrayRef dim, bool keepdim,
            MaybeDtype... dtype) {
  return take(
      norms,
      [&] {
        return run_norm(norms, MYLIB_OPERATOR(vector_norm), over(self, dim, keepdim, dtype...),
                        p.value_or(2));
      },
      [&] { return at::cpu::norm(self, p, dim, keepdim, dtype...); });
}

Tensor dist(const Tensor& self, const Tensor& other, const Scalar& p) {
  return take(
      dists,
      [&] { return run_norm(dists, MYLIB_OPERATOR(distance), {.self = self, .other = other}, p); },
      [&] { return at::compositeexplicitautograd::dist(self, other, p); });
}

Tensor var(const Tensor& self, Dims dim, OptionalScalar correction, bool keepdim) {
  return take(
      vars, [&] { return run_spread(MYLIB_OPERATOR(var), self, dim, correction, keepdim); },
      [&] { return at::cpu::var(self, dim, correction, keepdim); });
}

Tensor deviation(const Tensor& self, Dims dim, OptionalScalar correction, bool keepdim) {
  return take(
      stds, [&] { return run_spread(MYLIB_OPERATOR(std), self, dim, correction, keepdim); },
      [&] { return at::cpu::std(self, dim, correction, keepdim); });
}

std::tuple<Tensor, Tensor> var_mean(const Tensor& self, Dims dim, OptionalScalar correction,
                                    bool keepdim) {
  return take(
      var_means,
      [&] { return run_spread(MYLIB_OPERATOR(var_mean), self, dim, correction, keepdim); },
      [&] { return at::cpu::var_mean(self, dim, correction, keepdim); });
}

std::tuple<Tensor, Tensor> std_mean(const Tensor& self, Dims dim, OptionalScalar correction,
                                    bool keepdim) {
  return take(
      std_means,
      [&] { return run_spread(MYLIB_OPERATOR(std_mean), self, dim, correction, keepdim); },
      [&] { return at::cpu::std_mean(self, dim, correction, keepdim); });
}

std::tuple<Tensor, Tensor> aminmax(const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  return take(
      aminmaxes,
      [&] { return run_extremes(aminmaxes, MYLIB_OPERATOR(aminmax), over(self, dim, keepdim)); },
      [&] { return at::cpu::aminmax(self, dim, keepdim); });
}

Tensor amin(const Tensor& self, IntArrayRef dim, bool keepdim) {
  return take(
      amins, [&] { return run_extremes(amins, MYLIB_OPERATOR(amin), over(self, dim, keepdim)); },
      [&] { return at::cpu::amin(self, dim, keepdim); });
}

Tensor amax(const Tensor& self, IntArrayRef dim, bool keepdim) {
  return take(
      amaxes, [&] { return run_extremes(amaxes, MYLIB_OPERATOR(amax), over(self, dim, keepdim)); },
      [&] { return at::cpu::amax(self, dim, keepdim); });
}

Tensor argmin(const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  return take(
      argmins,
      [&] { return run(MYLIB_OPERATOR(argmin), over(self, dim, keepdim), Dtypes::kNumbers); },
      [&] { return at::cpu::argmin(self, dim, keepdim); });
}

Tensor argmax(const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  return take(
      argmaxes,
      [&] { return run(MYLIB_OPERATOR(argmax), over(self, dim, keepdim), Dtypes::kNumbers); },
      [&] { return at::cpu::argmax(self, dim, keepdim); });
}

Tensor sum(const Tensor& self, Dims dim, bool keepdim, Dtype dtype) {
  return take(
      sums,
      [&] {
        return run(MYLIB_OPERATOR(sum), over(self, dim, keepdim, dtype), Dtypes::kNumbersAndBool);
      },
      [&] { return at::cpu::sum(self, dim, keepdim, dtype); });
}

Tensor mean(const Tensor& self, Dims dim, bool keepdim, Dtype dtype) {
  return take(
      means, [&] { return run(MYLIB_OPERATOR(mean), over(self, dim, keepdim, dtype)); },
      [&] { return at::cpu::mean(self, dim, keepdim, dtype); });
}

Tensor dot(const Tensor& self, const Tensor& other) {
  const auto ours = [&]() -> Attempt {
    if (self.dim() != 1 || self.sizes() != other.sizes()) return Outcome::kBadArgument;
    return run(MYLIB_OPERATOR(dot), {.self = self, .other = other});
  };
  return take(dots, ours, [&] { return at::cpu::dot(self, other); });
}

Tensor mse_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  const auto ours = [&]() -> Attempt {
    const bool mean = reduction == at::Reduction::Mean;
    if (!mean && reduction != at::Reduction::Sum) return Outcome::kNoReduction;
    if (self.sizes() != target.sizes()) return Outcome::kBroadcast;
    return run(mean ? MYLIB_OPERATOR(mse) : MYLIB_OPERATOR(squared_distance),
               {.self = self, .other = target});
  };
  return take(mse_losses, ours, [&] { return at::cpu::mse_loss(self, target, reduction); });
}

}  // namespace

void register_cpu_kernels(torch::Library& aten) {
  aten.impl("flip", TORCH_FN(flip));
  aten.impl("linalg_vector_norm", TORCH_FN(vector_norm));
  aten.impl("norm.ScalarOpt_dim", TORCH_FN(norm<>));
  aten.impl("norm.ScalarOpt_dim_dtype", TORCH_FN(norm<at::ScalarType>));
  aten.impl("dist", TORCH_FN(dist));
  aten.impl("var.correction", TORCH_FN(var));
  aten.impl("std.correction", TORCH_FN(deviation));
  aten.impl("var_mean.correction", TORCH_FN(var_mean));
  aten.impl("std_mean.correction", TORCH_FN(std_mean));
  aten.impl("aminmax", TORCH_FN(aminmax));
  aten.impl("amin", TORCH_FN(amin));
  aten.impl("amax", TORCH_FN(amax));
  aten.impl("argmin", TORCH_FN(argmin));
  aten.impl("argmax", TORCH_FN(argmax));
  aten.impl("sum.dim_IntList", TORCH_FN(sum));
  aten.impl("mean.dim", TORCH_FN(mean));
  aten.impl("dot", TORCH_FN(dot));
  aten.impl("mse_loss", TORCH_FN(mse_loss));
}

}  // namespace mylib::override
