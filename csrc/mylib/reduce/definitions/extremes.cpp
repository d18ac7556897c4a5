#include "mylib/reduce/definitions/terms.h"
#include "mylib/reduce/kernels/mapper.h"
#include "mylib/reduce/reduce.h"

namespace mylib::reduce {
namespace {

// One slot for each of `Greatest`: the least value, or the greatest one mirrored.
template <bool... Greatest>
struct Extremes : Minima<1, sizeof...(Greatest)> {
  using Types = AndBool<OrderedTypes>;
  template <class In>
  using Lane = ExactLane<In>;
  static MYLIB_INLINE void add(auto& state, const auto& /*context*/, auto x) {
    Extremes::combine(state, {(Greatest ? mirror(x) : x)...});
  }
};

template <bool... Greatest>
States extremes(Passes& passes) {
  const States states = passes.reduce(kReduce<Extremes<Greatest...>>);
  // Undoes `mirror`: a change of sign, or of every bit.
  const uint64_t mirroring = is_floating(states.type) ? uint64_t{1} << 63 : ~uint64_t{0};
  for (int slot = 0; const bool greatest : {Greatest...}) {
    double* values = states[slot++];
    for (int64_t i = 0, n = greatest ? passes.size : 0; i < n; ++i) {
      store(values + i, load<uint64_t>(values + i) ^ mirroring);
    }
  }
  return states;
}

template <bool... Greatest>
void write_extremes(const Problem& problem) {
  for_each_group(problem, [](Passes& passes) {
    const States states = extremes<Greatest...>(passes);
    for (size_t slot = 0; slot < sizeof...(Greatest); ++slot)
      passes.write(slot, states[slot], states.type);
  });
}

// How many elements equal each of two values.
struct Ties : Sums<1, 2> {
  static constexpr int kCoefficients = 2;
  template <class V>
  static MYLIB_INLINE void add(auto& counts, const auto& context, V x) {
    unroll<2>([&](int k)
                  MYLIB_LAMBDA { counts[k] += x == context.coefficients[k] ? splat<V>(1) : V{}; });
  }
};

// Each of two shares goes to the elements that equal its value.
struct Shares : Description<1> {
  static constexpr int kCoefficients = 4;
  template <class V>
  static MYLIB_INLINE V apply(const auto& context, V x) {
    const auto& [first, second, first_share, second_share] = context.coefficients;
    const auto where_equal = [x](V value) MYLIB_LAMBDA { return x == value ? splat<V>(1) : V{}; };
    return (where_equal(first) * first_share) + (where_equal(second) * second_share);
  }
};

// Ties share the gradient evenly.
template <bool... Greatest>
void map_extremes_gradient(const Problem& problem) {
  for_each_group(problem, [](Passes& passes) {
    const States values = extremes<Greatest...>(passes);
    Coefficients coefficients{values[0], values[sizeof...(Greatest) - 1]};
    const States ties = passes.reduce(kReduce<Ties>, coefficients);
    for (const int k : {0, 1}) {
      const double* gradient = passes.read(k);
      coefficients[2 + k] = passes.each([&](int64_t i) { return gradient[i] / ties[k][i]; });
    }
    passes.map(0, kMap<Shares>, coefficients);
  });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(amin) = write_extremes<false>;
MYLIB_DEFINE_PER_ISA(amax) = write_extremes<true>;
MYLIB_DEFINE_PER_ISA(aminmax) = write_extremes<false, true>;
MYLIB_DEFINE_PER_ISA(amin_gradient) = map_extremes_gradient<false>;
MYLIB_DEFINE_PER_ISA(amax_gradient) = map_extremes_gradient<true>;
MYLIB_DEFINE_PER_ISA(aminmax_gradient) = map_extremes_gradient<false, true>;

}  // namespace mylib::reduce
