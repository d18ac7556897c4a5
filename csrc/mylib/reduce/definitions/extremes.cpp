#include "mylib/reduce/definitions/terms.h"
#include "mylib/reduce/kernels/mapper.h"
#include "mylib/reduce/reduce.h"

namespace mylib::kernels {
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
States extremes(Group& group) {
  const States states = group.reduce(kReduce<Extremes<Greatest...>>);
  const uint64_t mirroring = is_floating(states.type) ? uint64_t{1} << 63 : ~uint64_t{0};
  for (int slot = 0; const bool greatest : {Greatest...}) {
    double* values = states[slot++];
    for (int64_t i = 0, n = greatest ? group.size : 0; i < n; ++i) {
      store(values + i, load<uint64_t>(values + i) ^ mirroring);
    }
  }
  return states;
}

template <bool... Greatest>
void write_extremes(Group& group) {
  const States states = extremes<Greatest...>(group);
  for (size_t slot = 0; slot < sizeof...(Greatest); ++slot)
    group.write(slot, states[slot], states.type);
}

// How many elements equal each of two values.
struct Ties : Sums<1, 2> {
  static constexpr int kParams = 2;
  template <class V>
  static MYLIB_INLINE void add(auto& counts, const auto& context, V x) {
    unroll<2>([&](int k) MYLIB_LAMBDA { counts[k] += x == context.param[k] ? splat<V>(1) : V{}; });
  }
};

// Each of two shares goes to the elements that equal its value.
struct Shares : Description<1> {
  static constexpr int kParams = 4;
  template <class V>
  static MYLIB_INLINE V apply(const auto& context, V x) {
    const auto share = [&](int k) MYLIB_LAMBDA {
      return (x == context.param[k] ? splat<V>(1) : V{}) * context.param[2 + k];
    };
    return share(0) + share(1);
  }
};

// Ties share the gradient evenly.
template <bool... Greatest>
void map_extremes_gradient(Group& group) {
  const States values = extremes<Greatest...>(group);
  Params params{values[0], values[sizeof...(Greatest) - 1]};
  const States ties = group.reduce(kReduce<Ties>, params);
  for (const int k : {0, 1}) {
    const double* gradient = group.read(k);
    params[2 + k] = group.each([&](int64_t i) { return gradient[i] / ties[k][i]; });
  }
  group.map(0, kMap<Shares>, params);
}

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, amin) = write_extremes<false>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, amax) = write_extremes<true>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, aminmax) = write_extremes<false, true>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, amin_gradient) = map_extremes_gradient<false>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, amax_gradient) = map_extremes_gradient<true>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, aminmax_gradient) = map_extremes_gradient<false, true>;

}  // namespace mylib::kernels
