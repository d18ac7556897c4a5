// The state of a result is its greatest element m, and the sum of e^(x - m). A kernel finds the one
// and then the other while its block is in cache, so memory is read once at any size.
#include <algorithm>
#include <cmath>

#include "mylib/reduce/definitions/terms.h"
#include "mylib/reduce/entries/logsumexp.h"
#include "mylib/reduce/kernels/mapper.h"
#include "mylib/simd/exp.h"
#include "mylib/simd/masks.h"

namespace mylib::reduce {
namespace {

// A greatest element in three parts, for `exponential`. One that is too large for exp_below is
// subtracted first, which is exact for every element that is near enough to matter.
struct Offset {
  double large;
  double coarse;
  double fine;

  static MYLIB_INLINE Offset of(double greatest) {
    constexpr double kRounder = kRounderOf<double> * kCoarseUnit;
    const bool is_small = std::abs(greatest) < kLargestOffset;
    const double small = is_small ? greatest : 0;
    const double coarse = (small + kRounder) - kRounder;
    // Where all are -inf, the terms are 0 and not NaN.
    return {is_small || greatest == -HUGE_VAL ? 0 : greatest, coarse, small - coarse};
  }
};

MYLIB_INLINE auto exponential(const auto& context, auto x) {
  return exp_below(x - context.coefficients[0], context.coefficients[1], context.coefficients[2]);
}

// Float32 lanes are twice as many, but their sum needs a second slot for what it has rounded off.
struct Exponentials : Sums<1, 2> {
  static constexpr int kCoefficients = 3;
  static constexpr int kGranules = 4;
  template <class In>
  using Lane = In;

  template <class V>
  static MYLIB_INLINE void add(State<V>& sum, const auto& context, V x) {
    const V term = exponential(context, x);
    // The exp keeps AMD's adders busy. These have the bits of + and -, and run on its multipliers.
    const auto plus = [](V a, V b) MYLIB_LAMBDA { return add_exact_product(a, b, splat<V>(1)); };
    const auto minus = [](V a, V b) MYLIB_LAMBDA { return add_exact_product(a, b, splat<V>(-1)); };
    const V rounded = plus(sum[0], term);
    sum = {rounded, plus(sum[1], minus(term, minus(rounded, sum[0])))};
  }
  template <class V>
  static MYLIB_INLINE void combine(State<V>& sum, const State<V>& later) {
    const V rounded = sum[0] + later[0];
    const V taken = rounded - sum[0];
    sum = {rounded, (sum[1] + later[1]) + ((sum[0] - (rounded - taken)) + (later[0] - taken))};
  }
};

// Its blocks go through the kernels of amax and of Exponentials, so it has no `add`.
struct LogSumExp : Description<1, 2> {
  template <class V>
  static MYLIB_INLINE State<V> identity() {
    return {-highest<V>(), V{}};
  }
  template <class V>
  static MYLIB_INLINE void combine(State<V>& state, const State<V>& later) {
    const auto differ = state[0] != later[0];  // The copies of an expanded input never do.
    const V scale = has_any_bit(differ)
                        ? exp_below(differ ? -abs(state[0] - later[0]) : V{}, V{}, V{})
                        : splat<V>(1);
    state = {maximum(state[0], later[0]),
             state[0] < later[0] ? (state[1] * scale) + later[1] : state[1] + (later[1] * scale)};
  }
  template <class V>
  static MYLIB_INLINE auto project(const State<V>& state, double /*parameter*/) {
    return std::array{abs(state[0]) < highest<V>() ? state[0] + logarithm(state[1]) : state[0]};
  }
};

using Kernel = void (*Kernels::*)(const Block&);

// Runs that kernel of both passes on a few results at a time.
void run_twice(const Block& whole, Type type, Kernel kernel) {
  constexpr int64_t kMostResults = 512;
  constexpr int64_t kBytesInL1 = 16384;
  constexpr int64_t kPitch = kMostResults + (2 * kMinDense);

  const bool along = kernel == &Kernels::along;
  const int64_t least = along ? 1 : kMinDense;
  const int64_t bytes = whole.runs * whole.length * size_of(type);
  // Columns are read faster in long streams, even if they then come back from L2.
  const int64_t batch = kernel == &Kernels::across
                            ? kMostResults
                            : std::clamp((kBytesInL1 / bytes) & -least, least, kMostResults);
  alignas(kCacheLine) std::array<std::array<double, kPitch>, 3> offsets;
  alignas(kCacheLine) std::array<double, 2 * kPitch> lanes;
  Block block = whole;
  block.states = {lanes.data(), kPitch};
  block.coefficients = {offsets[0].data(), offsets[1].data(), offsets[2].data()};
  for (int64_t first = 0; first < whole.results; first += block.results) {
    const int64_t left = whole.results - first;
    const int64_t count = block.results = left < batch + least ? left : batch;
    const States states = whole.states.from(first);
    block.in[0].data = whole.in[0].data + (first * whole.in[0].result_stride);
    block.ahead = whole.ahead;
    (greatest_kernels()[index_of(type)].*kernel)(block);
    for (int64_t i = 0; i < count; ++i) {
      const Offset offset = Offset::of(states[0][i] = -lanes[i]);  // Those kernels mirror it.
      offsets[0][i] = offset.large;
      offsets[1][i] = offset.coarse;
      offsets[2][i] = offset.fine;
    }
    // The second pass leaves memory idle, so it fetches the next rows.
    if (along) block.ahead = count * bytes;
    (kReduce<Exponentials>[index_of(type)].*kernel)(block);
    for (int64_t i = 0; i < count; ++i) states[1][i] = lanes[i] + lanes[kPitch + i];
  }
}

constexpr Table kLogSumExp = tabulate(Exponentials::Types(), []<class In>() {
  using OnStates = StateKernels<LogSumExp, double>;
  constexpr auto kTwice = []<Kernel kKernel>() {
    return +[](const Block& block) { run_twice(block, type_of<In>(), kKernel); };
  };
  return Kernels{.inputs = 1,
                 .along = kTwice.template operator()<&Kernels::along>(),
                 .across = kTwice.template operator()<&Kernels::across>(),
                 .short_rows = kHasExtras<Exponentials>
                                   ? kTwice.template operator()<&Kernels::short_rows>()
                                   : nullptr,
                 .slots = LogSumExp::kSlots,
                 .clear = OnStates::clear,
                 .combine = OnStates::combine,
                 .project = OnStates::project};
});

// Float32 lanes have no bits to spare for a wider result.
void widen_for_result(Passes& passes) {
  if (passes.result_type == Type::kF64) passes.input_type = Type::kF64;
}

void write_logsumexp(const Problem& problem) {
  for_each_group(problem, [](Passes& passes) {
    widen_for_result(passes);
    passes.write(0, passes.project(kLogSumExp)[0]);
  });
}

struct Softmax : Description<1> {
  static constexpr int kCoefficients = 4;
  template <class In>
  using Lane = In;
  static MYLIB_INLINE auto apply(const auto& context, auto x) {
    return exponential(context, x) * context.coefficients[3];
  }
};

void map_logsumexp_gradient(const Problem& problem) {
  for_each_group(problem, [](Passes& passes) {
    widen_for_result(passes);
    const States states = passes.reduce(kLogSumExp);
    const double* gradient = passes.read(0);
    const auto each = [&](double Offset::* part) {
      return passes.each([&](int64_t i) { return Offset::of(states[0][i]).*part; });
    };
    const double* factor = passes.each([&](int64_t i) {
      return std::abs(states[0][i]) < HUGE_VAL ? gradient[i] / states[1][i] : 0;
    });
    passes.map(0, kMap<Softmax>,
               {each(&Offset::large), each(&Offset::coarse), each(&Offset::fine), factor});
  });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(logsumexp) = write_logsumexp;
MYLIB_DEFINE_PER_ISA(logsumexp_gradient) = map_logsumexp_gradient;

}  // namespace mylib::reduce
