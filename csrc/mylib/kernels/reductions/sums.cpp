#include "mylib/kernels/recipes.h"
#include "mylib/kernels/reductions/terms.h"

namespace mylib::kernels {
namespace {

struct Sum : Sums<1> {
  using Types = AllSumTypes;
  static MYLIB_INLINE void add(auto& sum, const auto& context, auto x) { context.add(sum[0], x); }
};

struct WeightedSum : Sums<2, 2> {
  using Types = FloatTypes;
  static MYLIB_INLINE void add(auto& sums, const auto& context, auto x, auto weight) {
    context.add_product(sums[0], x, weight);
    context.add(sums[1], weight);
  }
};

struct Dot : Sums<2> {
  using Types = AllSumTypes;
  static MYLIB_INLINE void add(auto& sum, const auto& context, auto a, auto b) {
    context.add_product(sum[0], a, b);
  }
};

}  // namespace

MYLIB_DEFINE_PER_ISA(Recipe, sum) = write_sum<Sum>;
MYLIB_DEFINE_PER_ISA(Recipe, mean) = write_mean<Sum>;
MYLIB_DEFINE_PER_ISA(Recipe, weighted_mean) = write_mean<WeightedSum>;
MYLIB_DEFINE_PER_ISA(Recipe, dot) = write_sum<Dot>;

}  // namespace mylib::kernels
