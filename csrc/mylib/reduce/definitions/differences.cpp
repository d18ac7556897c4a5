// Distances and losses. They share a file because they share their kernels.
#include "mylib/reduce/entries/differences.h"
#include "mylib/reduce/definitions/norm_slope.h"

namespace mylib::reduce {
namespace {

// Has no bfloat16 kernels: a square could underflow unnoticed before a large weight revived it.
template <bool Squared>
struct WeightedError : WeightedMean<3> {
  static MYLIB_INLINE void add(auto& sums, const auto& /*context*/, auto a, auto b, auto weight) {
    sums[0] += weight * (Squared ? square(a - b) : abs(a - b));
    sums[1] += weight;
  }
};

struct SumOfOffsetSquares : Total<2> {
  using Types = TypeList<float, BFloat16, Float16>;
  static MYLIB_INLINE void add(auto& sum, const auto& context, auto a, auto b) {
    context.add_square(sum[0], a - b + splat<decltype(a)>(context.parameter));
  }
};

void write_offset_distance(const Problem& problem, double offset) {
  write_projected(problem, kReduce<SumOfOffsetSquares>, {.root = true}, offset);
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
void map_error_gradient(Passes& passes, const double* divisor) {
  const double* gradient = passes.read(0);
  const double* factor = passes.each([&](int64_t i) { return (Squared ? 2 : 1) * gradient[i]; });
  map_both_signs<Scaled<Source>>(passes,
                                 {passes.each([&](int64_t i) { return 1 / divisor[i]; }), factor});
}

void map_squared_distance_gradient(const Problem& problem) {
  for_each_group(problem, [](Passes& passes) {
    map_error_gradient<Difference, true>(passes, passes.filled(1));
  });
}

template <bool Squared>
void map_loss_gradient(const Problem& problem) {
  for_each_group(problem, [&](Passes& passes) {
    if (has_weight<Difference>(problem)) {
      const double* weights = passes.reduce(kReduce<WeightedError<Squared>>)[1];
      map_error_gradient<Weighted<Slope<Squared>>, Squared>(passes, weights);
    } else {
      const double* count = passes.filled(static_cast<double>(passes.count));
      map_error_gradient<Slope<Squared>, Squared>(passes, count);
    }
  });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(distance) = write_norm<Difference>;
MYLIB_DEFINE_PER_ISA(distance_gradient) = map_norm_gradient<Difference>;
MYLIB_DEFINE_PER_ISA(squared_distance) = write_result<SumOfSquares<Difference>>;
MYLIB_DEFINE_PER_ISA(squared_distance_gradient) = map_squared_distance_gradient;
MYLIB_DEFINE_PER_ISA(mse) = write_mean<SumOfSquares<Difference>, WeightedError<true>>;
MYLIB_DEFINE_PER_ISA(mse_gradient) = map_loss_gradient<true>;
MYLIB_DEFINE_PER_ISA(mae) = write_mean<SumOfSizes<Difference>, WeightedError<false>>;
MYLIB_DEFINE_PER_ISA(mae_gradient) = map_loss_gradient<false>;
MYLIB_DEFINE_PER_ISA(offset_distance) = write_offset_distance;

}  // namespace mylib::reduce
