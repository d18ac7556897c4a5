// Every operator that the override takes over.
#include <ATen/CPUFunctions.h>
#include <ATen/CompositeExplicitAutogradFunctions.h>
#include <ATen/CompositeImplicitAutogradFunctions.h>

#include "mylib/override/arguments.h"
#include "mylib/override/composites.h"
#include "mylib/override/rules.h"
#include "mylib/override/stand_in.h"
#include "mylib/override/underflow.h"

namespace mylib::override {

// A row has: the name that users give, ATen's overload, the key of its kernel, that kernel, how its
// arguments become our call, and the rules. Below autograd, the graph stays ATen's own.
std::vector<Row> make_table() {
  using enum Dtypes;
  using Pair = std::tuple<Tensor, Tensor>;
  namespace cpu = at::cpu;
  namespace composite = at::compositeimplicitautograd;
  constexpr auto kCpu = c10::DispatchKey::CPU;
  constexpr auto kBelowAutograd = c10::DispatchKey::CompositeExplicitAutograd;

  constexpr Rules kNorm{.by_default = wins_at_norm, .run = run_norm};
  constexpr Rules kVariance{.by_default = wins_at_spread};
  constexpr Rules kDeviation{.by_default = wins_at_spread, .run = run_deviation};
  constexpr Rules kExtreme{kNumbersAndBool, wins_at_extreme};

  return {
      row("flip", "flip", kCpu, cpu::flip, of_flip, {kAnyStandard}),

      row("vector_norm", "linalg_vector_norm", kCpu, cpu::linalg_vector_norm, of_vector_norm,
          kNorm),
      row("norm", "norm.ScalarOpt_dim", kCpu, cpu::norm, of_norm, kNorm),
      row("norm", "norm.ScalarOpt_dim_dtype", kCpu, cpu::norm, of_norm_and_dtype, kNorm),
      row("dist", "dist", kBelowAutograd, at::compositeexplicitautograd::dist, of_dist,
          {kFloating, wins_at_dist, run_norm}),

      row("var", "var.correction", kCpu, cpu::var, of_spread<"mylib::var">, kVariance),
      row("std", "std.correction", kCpu, cpu::std, of_spread<"mylib::std">, kDeviation),
      row<Pair>("var_mean", "var_mean.correction", kCpu, cpu::var_mean,
                of_spread<"mylib::var_mean">, kVariance),
      row<Pair>("std_mean", "std_mean.correction", kCpu, cpu::std_mean,
                of_spread<"mylib::std_mean">, kDeviation),

      row<Pair>("aminmax", "aminmax", kCpu, cpu::aminmax, of_one_dim<"mylib::aminmax">,
                {kNumbersAndBool, wins_at_both_extremes}),
      row("amin", "amin", kCpu, cpu::amin, of_dims<"mylib::amin">, kExtreme),
      row("amax", "amax", kCpu, cpu::amax, of_dims<"mylib::amax">, kExtreme),
      row("argmin", "argmin", kCpu, cpu::argmin, of_one_dim<"mylib::argmin">,
          {kNumbers, wins_at_position}),
      row("argmax", "argmax", kCpu, cpu::argmax, of_one_dim<"mylib::argmax">,
          {kNumbers, wins_at_position}),

      row("sum", "sum.dim_IntList", kCpu, cpu::sum, of_dims_and_dtype<"mylib::sum">,
          {kNumbersAndBool, wins_at_sum}),
      row("mean", "mean.dim", kCpu, cpu::mean, of_dims_and_dtype<"mylib::mean">,
          {kFloating, wins_at_mean}),
      row("dot", "dot", kCpu, cpu::dot, of_dot, {kFloating, wins_at_dot}),

      row("mse_loss", "mse_loss", kCpu, cpu::mse_loss, of_mse_loss, {kFloating, wins_at_mse_loss}),
      row("l1_loss", "l1_loss", kAboveAutograd, composite::l1_loss, of_l1_loss,
          {kFloating, wins_at_l1_loss, run_l1_loss}),
      row("cosine_similarity", "cosine_similarity", kAboveAutograd, composite::cosine_similarity,
          of_cosine_similarity, {kFloating, wins_at_cosine}),
      row("pairwise_distance", "pairwise_distance", kAboveAutograd, composite::pairwise_distance,
          of_pairwise_distance, {kFloating, wins_at_norm, run_pairwise_distance}),
      row("vecdot", "linalg_vecdot", kAboveAutograd, composite::linalg_vecdot, of_vecdot,
          {kFloating, wins_at_vecdot}),
  };
}

}  // namespace mylib::override
