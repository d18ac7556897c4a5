// Distances and losses. They share a file because they share their kernels.
#include "mylib/kernels/recipes.h"
#include "mylib/kernels/reductions/norm.h"

namespace mylib::kernels {
namespace {

// Has no bfloat16 kernels: a square could underflow unnoticed before a large weight revived it.
template <bool Squared>
struct WeightedError : Sums<3, 2> {
  static MYLIB_INLINE void add(auto& sums, const auto& /*context*/, auto a, auto b, auto weight) {
    sums[0] += weight * (Squared ? square(a - b) : abs(a - b));
    sums[1] += weight;
  }
};

}  // namespace

MYLIB_DEFINE_PER_ISA(Recipe, distance) = write_norm<Difference>;
MYLIB_DEFINE_PER_ISA(Recipe, squared_distance) = write_sum<SumOfSquares<Difference>>;
MYLIB_DEFINE_PER_ISA(Recipe, mse) = write_mean<SumOfSquares<Difference>>;
MYLIB_DEFINE_PER_ISA(Recipe, mae) = write_mean<SumOfSizes<Difference>>;
MYLIB_DEFINE_PER_ISA(Recipe, weighted_mse) = write_mean<WeightedError<true>>;
MYLIB_DEFINE_PER_ISA(Recipe, weighted_mae) = write_mean<WeightedError<false>>;

}  // namespace mylib::kernels
