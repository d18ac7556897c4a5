#include "mylib/reduce/definitions/slopes.h"
#include "mylib/reduce/reduce.h"

namespace mylib::reduce {
namespace {

struct Sum : Total<1> {
  static constexpr bool kMultiplies = false;
  using Types = AndBool<AllSumTypes>;
  template <class In>
  using NarrowLane = std::conditional_t<sizeof(In) == 1, int16_t, void>;
  static MYLIB_INLINE void add(auto& sum, const auto& context, auto x) { context.add(sum[0], x); }
};

struct WeightedSum : WeightedMean<2> {
  using Types = FloatTypes;
  static MYLIB_INLINE void add(auto& sums, const auto& context, auto x, auto weight) {
    context.add_product(sums[0], x, weight);
    context.add(sums[1], weight);
  }
};

struct SizesOfFirst : SumOfSizes<Value> {
  static constexpr bool kMinor = true;
  using Types = TypeList<float, BFloat16>;  // Its own sums of bfloat16 may be redone in float32.
};

struct Dot : Total<2> {
  static constexpr const Table* kWitness = &kReduce<SizesOfFirst>;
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
MYLIB_DEFINE_PER_ISA(dot) = write_result<Dot>;
MYLIB_DEFINE_PER_ISA(weighted_mean_gradient) = map_weighted_mean_gradient;

}  // namespace mylib::reduce
