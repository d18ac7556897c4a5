// Every operator that the override takes over.
#include <ATen/CPUFunctions.h>
#include <ATen/CompositeExplicitAutogradFunctions.h>
#include <ATen/CompositeImplicitAutogradFunctions.h>

#include "mylib/override/arguments.h"
#include "mylib/override/checks.h"
#include "mylib/override/composites.h"
#include "mylib/override/copies.h"
#include "mylib/override/counts.h"
#include "mylib/override/distances.h"
#include "mylib/override/elementwise.h"
#include "mylib/override/products.h"
#include "mylib/override/range.h"
#include "mylib/override/rules.h"
#include "mylib/override/selections.h"
#include "mylib/override/stand_in.h"

namespace mylib::override {
namespace {

constexpr auto kCpu = c10::DispatchKey::CPU;

template <reduce::Comparison kComparison>
void add_comparison(std::vector<Row>& table, const char* name,
                    Tensor (*of_tensors)(const Tensor&, const Tensor&),
                    Tensor (*of_number)(const Tensor&, const Scalar&)) {
  constexpr Rules kRules{Dtypes::kNumbersAndBool, wins_at_comparison, run_comparison};
  table.push_back(row<Tensor, concerns_comparison>(name, std::string(name) + ".Tensor", kCpu,
                                                   of_tensors, of_comparison<kComparison, Tensor>,
                                                   kRules));
  table.push_back(row<Tensor, concerns_threshold>(name, std::string(name) + ".Scalar", kCpu,
                                                  of_number, of_comparison<kComparison, Scalar>,
                                                  kRules));
}

// An operator that has a form in place has overloads for numbers too, and so a name for this one.
template <reduce::Arithmetic kArithmetic, class... Alpha>
void add_arithmetic(
    std::vector<Row>& table, const char* name,
    std::type_identity_t<Tensor (*)(const Tensor&, const Tensor&, const Alpha&...)> stock,
    std::type_identity_t<Tensor& (*)(Tensor&, const Tensor&, const Alpha&...)> in_place = nullptr) {
  constexpr Rules kRules{.run = run_arithmetic};
  table.push_back(row<Tensor, kConcernsArithmetic>(
      name, std::string(name) + (in_place ? ".Tensor" : ""), kCpu, stock,
      of_arithmetic<kArithmetic, const Tensor, Alpha...>, kRules));
  if (in_place == nullptr) return;
  table.push_back(
      row<Tensor&, kConcernsArithmetic>(name, std::string(name) + "_.Tensor", kCpu, in_place,
                                        of_arithmetic<kArithmetic, Tensor, Alpha...>, kRules));
}

}  // namespace

// A row has: the name that users give, ATen's overload, the key of its kernel, that kernel, how its
// arguments become our call, and the rules. Below autograd, the graph stays ATen's own.
std::vector<Row> make_table() {
  using enum Dtypes;
  using Pair = std::tuple<Tensor, Tensor>;
  namespace cpu = at::cpu;
  namespace composite = at::compositeimplicitautograd;
  namespace below = at::compositeexplicitautograd;
  constexpr auto kBelowAutograd = c10::DispatchKey::CompositeExplicitAutograd;

  constexpr Rules kPixelShuffle{kAnyStandard, wins_at_pixel_shuffle, run_pixel_shuffle};
  constexpr Rules kNorm{.by_default = wins_at_norm, .run = run_norm};
  constexpr Rules kVariance{.by_default = wins_at_spread, .run = run_variance};
  constexpr Rules kDeviation{.by_default = wins_at_spread, .run = run_deviation};
  constexpr Rules kExtreme{kNumbersAndBool, wins_at_extreme};
  constexpr Rules kWholeExtreme{kNumbersAndBool, wins_at_whole_extreme};
  constexpr Rules kExtremeAndPlace{kNumbersAndBool, wins_at_extreme_and_position};
  constexpr Rules kTruth = on_bits({kNumbersAndBool, wins_at_truth});
  constexpr Rules kMedian = on_bits({kNumbers, wins_at_median, run_median});
  constexpr Rules kChoice{kNumbers, wins_at_choice, run_choice};
  constexpr Rules kQuantile = on_bits({kFloating, wins_at_quantile, run_quantile, false});

  std::vector<Row> table{
      row("flip", "flip", kCpu, cpu::flip, of_flip, {kAnyStandard}),
      row<Tensor&, concerns_copy>("copy_", "copy_", kBelowAutograd, below::copy_, of_copy,
                                  {kAny, wins_at_copy, run_copy}),
      row("roll", "roll", kCpu, cpu::roll_symint, of_roll, {kAny, wins_at_roll, run_roll}),
      row("pixel_shuffle", "pixel_shuffle", kCpu, cpu::pixel_shuffle, of_pixel_shuffle<true>,
          kPixelShuffle),
      row("pixel_unshuffle", "pixel_unshuffle", kCpu, cpu::pixel_unshuffle, of_pixel_shuffle<false>,
          kPixelShuffle),

      row("vector_norm", "linalg_vector_norm", kCpu, cpu::linalg_vector_norm, of_vector_norm,
          kNorm),
      row("norm", "norm.ScalarOpt_dim", kCpu, cpu::norm, of_norm, kNorm),
      row("norm", "norm.ScalarOpt_dim_dtype", kCpu, cpu::norm, of_norm_and_dtype, kNorm),
      row("dist", "dist", kBelowAutograd, below::dist, of_dist,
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
      row("min", "min", kCpu, cpu::min, of_all<"mylib::amin">, kWholeExtreme),
      row("max", "max", kCpu, cpu::max, of_all<"mylib::amax">, kWholeExtreme),
      row<Pair>("min", "min.dim", kCpu, cpu::min, of_dim<"_mylib::min">, kExtremeAndPlace),
      row<Pair>("max", "max.dim", kCpu, cpu::max, of_dim<"_mylib::max">, kExtremeAndPlace),

      row("any", "any", kCpu, cpu::any, of_all<"_mylib::any">, kTruth),
      row("any", "any.dim", kCpu, cpu::any, of_dim<"_mylib::any">, kTruth),
      row("any", "any.dims", kCpu, cpu::any, of_some_or_all_dims<"_mylib::any">, kTruth),
      row("all", "all", kCpu, cpu::all, of_all<"_mylib::all">, kTruth),
      row("all", "all.dim", kCpu, cpu::all, of_dim<"_mylib::all">, kTruth),
      row("all", "all.dims", kCpu, cpu::all, of_some_or_all_dims<"_mylib::all">, kTruth),
      row("count_nonzero", "count_nonzero.dim_IntList", kCpu, cpu::count_nonzero, of_count_nonzero,
          on_bits({kNumbersAndBool, wins_at_count})),

      row("isnan", "isnan", kCpu, cpu::isnan, of_elements, {kFloating, wins_at_isnan, run_isnan}),
      row("isinf", "isinf", kBelowAutograd, below::isinf, of_elements,
          {kFloating, always, run_isinf}),
      row("isfinite", "isfinite", kAboveAutograd, composite::isfinite, of_elements,
          {kFloating, always, run_isfinite, false}),
      row("isclose", "isclose", kAboveAutograd, composite::isclose, of_closeness,
          {kNumbersAndBool, always, run_isclose, false}),
      row<bool>("allclose", "allclose", kBelowAutograd, below::allclose, of_closeness,
                {kNumbersAndBool, always, run_allclose}),
      row<bool>("equal", "equal", kCpu, cpu::equal, of_equal,
                {kNumbersAndBool, wins_at_equal, run_equal}),

      row("histc", "histc", kCpu, cpu::histc, of_histc, {kFloating, wins_at_histc, run_histc}),
      row("bincount", "bincount", kCpu, cpu::bincount_symint, of_bincount,
          {kNumbers, wins_at_bincount, run_bincount}),
      row("index_add", "index_add", kCpu, cpu::index_add, of_index_add<const Tensor>,
          {kFloating, always, run_index_add}),
      row<Tensor&>("index_add", "index_add_", kCpu, cpu::index_add_, of_index_add<Tensor>,
                   {kFloating, always, run_index_add_in_place}),

      row<Pair>("topk", "topk", kCpu, cpu::topk_symint, of_topk, on_bits({kNumbers, wins_at_topk})),
      row<Pair>("sort", "sort.stable", kCpu, cpu::sort, of_sort,
                on_bits({kNumbers, wins_at_sort, run_sort})),
      row<Pair>("kthvalue", "kthvalue", kBelowAutograd, below::kthvalue_symint, of_kthvalue,
                on_bits({kNumbers, wins_at_rank, run_kthvalue})),
      row("median", "median", kCpu, cpu::median, of_median<false>, kMedian),
      row("nanmedian", "nanmedian", kCpu, cpu::nanmedian, of_median<true>, kMedian),
      row<Pair>("median", "median.dim", kBelowAutograd, below::median, of_median_along<false>,
                kMedian),
      row<Pair>("nanmedian", "nanmedian.dim", kBelowAutograd, below::nanmedian,
                of_median_along<true>, kMedian),
      row("quantile", "quantile", kAboveAutograd, composite::quantile,
          of_quantile<false, const Tensor&>, kQuantile),
      row("quantile", "quantile.scalar", kAboveAutograd, composite::quantile,
          of_quantile<false, double>, kQuantile),
      row("nanquantile", "nanquantile", kAboveAutograd, composite::nanquantile,
          of_quantile<true, const Tensor&>, kQuantile),
      row("nanquantile", "nanquantile.scalar", kAboveAutograd, composite::nanquantile,
          of_quantile<true, double>, kQuantile),
      row("nonzero", "nonzero", kCpu, cpu::nonzero, of_nonzero,
          on_bits({kNumbersAndBool, wins_at_nonzero, run_nonzero})),

      row("cdist", "_euclidean_dist", kBelowAutograd, below::_euclidean_dist, of_product_distances,
          {kFloating, wins_at_product_distances, run_product_distances}),
      row("cdist", "_cdist_forward", kCpu, cpu::_cdist_forward, of_cdist,
          {kFloating, wins_at_cdist, run_cdist}),
      row("pdist", "_pdist_forward", kCpu, cpu::_pdist_forward, of_pdist,
          {kFloating, wins_at_pdist, run_pdist}),
      row<Tensor, concerns_product>("mm", "mm", kCpu, cpu::mm, of_product, {.run = run_product}),

      row("nansum", "nansum", kCpu, cpu::nansum, of_nansum, {kNumbersAndBool, wins_at_nansum}),
      row("nanmean", "nanmean", kAboveAutograd, composite::nanmean,
          of_dims_and_dtype<"_mylib::nanmean">, {kFloating, wins_at_composite, run_ours, false}),
      row("logsumexp", "logsumexp", kBelowAutograd, below::logsumexp,
          of_some_dims<"mylib::logsumexp">, {kFloating, wins_at_logsumexp}),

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
          of_pairwise_distance, {kFloating, wins_at_pairwise_distance, run_pairwise_distance}),
      row("vecdot", "linalg_vecdot", kAboveAutograd, composite::linalg_vecdot, of_vecdot,
          {kFloating, wins_at_vecdot}),

      row<Tensor, concerns_where>("where", "where.self", kCpu, cpu::where, of_where, kChoice),
      row<Tensor&, kConcernsMaskedFill>("masked_fill", "masked_fill_.Scalar", kCpu,
                                        cpu::masked_fill_, of_masked_fill<Scalar>, kChoice),
      row<Tensor&, kConcernsMaskedFill>("masked_fill", "masked_fill_.Tensor", kCpu,
                                        cpu::masked_fill_, of_masked_fill<Tensor>, kChoice),
  };

  using enum reduce::Comparison;
  add_comparison<kEqual>(table, "eq", cpu::eq, cpu::eq);
  add_comparison<kUnequal>(table, "ne", cpu::ne, cpu::ne);
  add_comparison<kLess>(table, "lt", cpu::lt, cpu::lt);
  add_comparison<kLessOrEqual>(table, "le", cpu::le, cpu::le);
  add_comparison<kGreater>(table, "gt", cpu::gt, cpu::gt);
  add_comparison<kGreaterOrEqual>(table, "ge", cpu::ge, cpu::ge);

  using enum reduce::Arithmetic;
  add_arithmetic<kAdd, Scalar>(table, "add", cpu::add, cpu::add_);
  add_arithmetic<kSubtract, Scalar>(table, "sub", cpu::sub, cpu::sub_);
  add_arithmetic<kMultiply>(table, "mul", cpu::mul, cpu::mul_);
  add_arithmetic<kDivide>(table, "div", cpu::div, cpu::div_);
  add_arithmetic<kMinimum>(table, "minimum", cpu::minimum);
  add_arithmetic<kMaximum>(table, "maximum", cpu::maximum);
  return table;
}

}  // namespace mylib::override
