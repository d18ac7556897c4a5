#include "mylib/reduce/entries/sums.h"
#include "mylib/reduce/definitions/slopes.h"

namespace mylib::reduce {
namespace {

struct Sum : Total<1> {
  static constexpr bool kMultiplies = false;
  static constexpr bool kOnlyAdds = true;
  using Types = AndBool<AllSumTypes>;
  template <class In>
  using NarrowLane = std::conditional_t<sizeof(In) == 1, int16_t, void>;
  static MYLIB_INLINE void add(auto& sum, const auto& context, auto x) { context.add(sum[0], x); }
};

// The sum of all that is not NaN, or with a parameter of 1 its mean.
struct SumOfNumbers : Sums<1, 2> {
  template <class V>
  static MYLIB_INLINE void add(State<V>& sums, const auto& /*context*/, V x) {
    const auto is_number = x == x;
    sums = {is_number ? sums[0] + x : sums[0], is_number ? sums[1] + 1 : sums[1]};
  }
  static MYLIB_INLINE auto project(const auto& sums, double averaged) {
    return std::array{averaged != 0 ? sums[0] / sums[1] : sums[0]};
  }
};

template <bool Averaged>
void write_sum_of_numbers(const Problem& problem) {
  write_projected(problem, kReduce<SumOfNumbers>, {}, Averaged ? 1 : 0);
}

struct WeightedSum : WeightedMean<2> {
  using Types = FloatTypes;
  static MYLIB_INLINE void add(auto& sums, const auto& context, auto x, auto weight) {
    context.add_product(sums[0], x, weight);
    context.add(sums[1], weight);
  }
};

// It is 0 where every product has a factor of 0.
struct SmallerFactors : Total<2> {
  static constexpr bool kMultiplies = false;
  static constexpr bool kMinor = true;
  using Types = TypeList<float, BFloat16>;  // Its own sums of bfloat16 may be redone in float32.
  static MYLIB_INLINE void add(auto& sum, const auto& context, auto a, auto b) {
    context.add(sum[0], minimum(abs(a), abs(b)));
  }
};

struct Dot : Total<2> {
  static constexpr const Table* kWitness = &kReduce<SmallerFactors>;
  using Types = AllSumTypes;
  static MYLIB_INLINE void add(auto& sum, const auto& context, auto a, auto b) {
    context.add_product(sum[0], a, b);
  }
};

struct Weight {
  static constexpr int kInputs = 2;
  static MYLIB_INLINE auto of(const auto& /*context*/, auto /*x*/, auto weight) { return weight; }
};

void map_weighted_mean_gradient(const Problem& problem) {
  for_each_group(problem, [](Passes& passes) {
    const double* total = passes.reduce(kReduce<WeightedSum>)[1];
    passes.map(0, kMap<Scaled<Weight>>,
               {passes.each([&](int64_t i) { return 1 / total[i]; }), passes.read(0)});
  });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(sum) = write_result<Sum>;
MYLIB_DEFINE_PER_ISA(mean) = write_mean<Sum, WeightedSum>;
MYLIB_DEFINE_PER_ISA(nansum) = write_sum_of_numbers<false>;
MYLIB_DEFINE_PER_ISA(nanmean) = write_sum_of_numbers<true>;
MYLIB_DEFINE_PER_ISA(dot) = write_result<Dot>;
MYLIB_DEFINE_PER_ISA(weighted_mean_gradient) = map_weighted_mean_gradient;

}  // namespace mylib::reduce
