// Every operator that the override takes over.
#include <ATen/CPUFunctions.h>
#include <ATen/CompositeExplicitAutogradFunctions.h>
#include <ATen/CompositeImplicitAutogradFunctions.h>

#include "mylib/override/arguments.h"
#include "mylib/override/composites.h"
#include "mylib/override/stand_in.h"
#include "mylib/override/underflow.h"
#include "mylib/reduce/reduce.h"

namespace mylib::override {
namespace {

// The default rules.

// Stock computes a pow in float32, and we in float64.
bool unless_it_needs_pow(const ops::Call& call) {
  const double ord = kOrd(call);
  return !std::isfinite(ord) || ord == 0 || reduce::is_small_whole_power(ord);
}

// Stock's aminmax runs at the speed of a read only over a whole dense tensor.
bool unless_whole_and_dense(const ops::Call& call) {
  return !call.dims.empty() || !call.self.is_contiguous();
}

// Its amin and amax also do along dense rows, if those are long enough to repay their set-up.
bool unless_long_dense_rows(const ops::Call& call) {
  constexpr int64_t kLongRow = 256;
  const Tensor& self = call.self;
  const auto is_last = [&](int64_t dim) { return dim == -1 || dim == self.dim() - 1; };
  const bool long_rows =
      std::ranges::any_of(call.dims, is_last) && self.dim() > 0 && self.size(-1) >= kLongRow;
  return unless_whole_and_dense(call) && !(long_rows && self.is_contiguous());
}

}  // namespace

// A row has: the name that users give, ATen's overload, the key of its kernel, that kernel, how its
// arguments become our call, and the rules. Below autograd, the graph stays ATen's own.
std::vector<Row> make_table() {
  using enum Dtypes;
  using Pair = std::tuple<Tensor, Tensor>;
  namespace cpu = at::cpu;
  namespace composite = at::compositeimplicitautograd;
  constexpr auto kCpu = c10::DispatchKey::CPU;
  constexpr auto kBelowAutograd = c10::DispatchKey::CompositeExplicitAutograd;

  constexpr Rules kNorm{.by_default = unless_it_needs_pow, .run = run_norm};
  constexpr Rules kDeviation{.run = run_deviation};
  constexpr Rules kExtreme{kNumbersAndBool, unless_long_dense_rows};

  return {
      row("flip", "flip", kCpu, cpu::flip, of_flip, {kAnyStandard}),

      row("vector_norm", "linalg_vector_norm", kCpu, cpu::linalg_vector_norm, of_vector_norm,
          kNorm),
      row("norm", "norm.ScalarOpt_dim", kCpu, cpu::norm, of_norm, kNorm),
      row("norm", "norm.ScalarOpt_dim_dtype", kCpu, cpu::norm, of_norm_and_dtype, kNorm),
      row("dist", "dist", kBelowAutograd, at::compositeexplicitautograd::dist, of_dist, kNorm),

      row("var", "var.correction", kCpu, cpu::var, of_spread<"mylib::var">),
      row("std", "std.correction", kCpu, cpu::std, of_spread<"mylib::std">, kDeviation),
      row<Pair>("var_mean", "var_mean.correction", kCpu, cpu::var_mean,
                of_spread<"mylib::var_mean">),
      row<Pair>("std_mean", "std_mean.correction", kCpu, cpu::std_mean,
                of_spread<"mylib::std_mean">, kDeviation),

      row<Pair>("aminmax", "aminmax", kCpu, cpu::aminmax, of_one_dim<"mylib::aminmax">,
                {kNumbersAndBool, unless_whole_and_dense}),
      row("amin", "amin", kCpu, cpu::amin, of_dims<"mylib::amin">, kExtreme),
      row("amax", "amax", kCpu, cpu::amax, of_dims<"mylib::amax">, kExtreme),
      row("argmin", "argmin", kCpu, cpu::argmin, of_one_dim<"mylib::argmin">, {kNumbers}),
      row("argmax", "argmax", kCpu, cpu::argmax, of_one_dim<"mylib::argmax">, {kNumbers}),

      // Stock runs these at the speed of a read, since it does not widen float32.
      row("sum", "sum.dim_IntList", kCpu, cpu::sum, of_dims_and_dtype<"mylib::sum">,
          {kNumbersAndBool, kOnlyWhenNamed}),
      row("mean", "mean.dim", kCpu, cpu::mean, of_dims_and_dtype<"mylib::mean">,
          {kFloating, kOnlyWhenNamed}),
      row("dot", "dot", kCpu, cpu::dot, of_dot, {kFloating, kOnlyWhenNamed}),

      row("mse_loss", "mse_loss", kCpu, cpu::mse_loss, of_mse_loss),
      row("l1_loss", "l1_loss", kAboveAutograd, composite::l1_loss, of_l1_loss,
          {.run = run_l1_loss}),
      row("cosine_similarity", "cosine_similarity", kAboveAutograd, composite::cosine_similarity,
          of_cosine_similarity),
      row("pairwise_distance", "pairwise_distance", kAboveAutograd, composite::pairwise_distance,
          of_pairwise_distance, {kFloating, unless_it_needs_pow, run_pairwise_distance}),
      row("vecdot", "linalg_vecdot", kAboveAutograd, composite::linalg_vecdot, of_vecdot),
  };
}

}  // namespace mylib::override
