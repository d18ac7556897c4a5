// Distances and losses. They share a file because they share their kernels.
#include "mylib/reduce/definitions/norm.h"
#include "mylib/reduce/reduce.h"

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

struct OffsetDifference {
  static constexpr int kInputs = 2;
  using Types = TypeList<float, BFloat16, Float16>;
  static MYLIB_INLINE auto of(const auto& context, auto a, auto b) {
    return a - b + context.constant;
  }
};

// An offset needs an ord of 2, and inputs that fit float32.
void write_distance(Group& group) {
  if (group.options.constant == 0) return write_norm<Difference>(group);
  const double* sums = group.reduce(kReduce<SumOfSquares<OffsetDifference>>)[0];
  group.write(0, group.each([&](int64_t i) { return std::sqrt(sums[i]); }));
}

template <bool Squared>
using Slope = std::conditional_t<Squared, Difference, SignOf<Difference>>;

template <class Source>
struct Weighted {
  static constexpr int kInputs = 3;
  static MYLIB_INLINE auto of(const auto& context, auto a, auto b, auto weight) {
    return weight * Source::of(context, a, b);
  }
};

// The slope of the sum of errors over `divisor`.
template <class Source, bool Squared>
void map_error_gradient(Group& group, const double* divisor) {
  const double* gradient = group.read(0);
  const double* factor = group.each([&](int64_t i) { return (Squared ? 2 : 1) * gradient[i]; });
  map_both_signs<Scaled<Source>>(group,
                                 {group.each([&](int64_t i) { return 1 / divisor[i]; }), factor});
}

void map_squared_distance_gradient(Group& group) {
  map_error_gradient<Difference, true>(group, group.filled(1));
}

template <bool Squared>
void map_loss_gradient(Group& group) {
  map_error_gradient<Slope<Squared>, Squared>(group,
                                              group.filled(static_cast<double>(group.count)));
}

template <bool Squared>
void map_weighted_loss_gradient(Group& group) {
  map_error_gradient<Weighted<Slope<Squared>>, Squared>(
      group, group.reduce(kReduce<WeightedError<Squared>>)[1]);
}

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, distance) = write_distance;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, squared_distance) = write_sum<SumOfSquares<Difference>>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, mse) = write_mean<SumOfSquares<Difference>>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, mae) = write_mean<SumOfSizes<Difference>>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, weighted_mse) = write_mean<WeightedError<true>>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, weighted_mae) = write_mean<WeightedError<false>>;

MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, distance_gradient) = map_norm_gradient<Difference>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, squared_distance_gradient) = map_squared_distance_gradient;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, mse_gradient) = map_loss_gradient<true>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, mae_gradient) = map_loss_gradient<false>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, weighted_mse_gradient) = map_weighted_loss_gradient<true>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, weighted_mae_gradient) = map_weighted_loss_gradient<false>;

}  // namespace mylib::kernels
