#include "mylib/kernels/recipes.h"
#include "mylib/kernels/reductions/terms.h"

namespace mylib::kernels {
namespace {

using OrderedTypes =
    TypeList<double, float, BFloat16, Float16, uint8_t, int8_t, int32_t, int64_t, uint64_t>;

// One slot for each of `Greatest`: the least value, or the greatest one mirrored.
template <bool... Greatest>
struct Extremes : Minima<1, sizeof...(Greatest)> {
  using Types = OrderedTypes;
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

}  // namespace

MYLIB_DEFINE_PER_ISA(Recipe, amin) = write_extremes<false>;
MYLIB_DEFINE_PER_ISA(Recipe, amax) = write_extremes<true>;
MYLIB_DEFINE_PER_ISA(Recipe, aminmax) = write_extremes<false, true>;

}  // namespace mylib::kernels
