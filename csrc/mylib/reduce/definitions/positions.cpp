#include "mylib/reduce/entries/positions.h"
#include "mylib/reduce/definitions/terms.h"

namespace mylib::reduce {
namespace {

// The best value, and the first place where it stands. A NaN is best of all. If nothing beats the
// identity, all the elements are equal, and its place of 0 is right.
template <bool Greatest>
struct Best : Description<1, 2> {
  static constexpr bool kExact = true;
  static constexpr bool kIndexed = true;
  static constexpr int kGranules = kVectorBytes == 64 ? 4 : 2;
  using Types = OrderedTypes;
  template <class In>
  using Lane = ExactLane<In>;

  template <class V>
  static MYLIB_INLINE State<V> identity() {
    return {Greatest ? mirror(highest<V>()) : highest<V>(), V{}};
  }

  template <class V>
  static MYLIB_INLINE auto beats(V x, V best) {
    return ~(Greatest ? x <= best : x >= best) & (best == best);
  }

  template <class V>
  static MYLIB_INLINE void add(State<V>& state, const auto& context, V x) {
    const auto better = beats(x, state[0]);
    state = {better ? x : state[0], better ? context.position : state[1]};
  }

  template <class V>
  static MYLIB_INLINE void combine(State<V>& state, const State<V>& other) {
    const auto better =
        beats(other[0], state[0]) | (~beats(state[0], other[0]) & (other[1] < state[1]));
    state = {better ? other[0] : state[0], better ? other[1] : state[1]};
  }

  static MYLIB_INLINE auto project(const auto& state, double /*parameter*/) {
    return std::array{state[1], state[0]};
  }
};

}  // namespace

MYLIB_DEFINE_PER_ISA(argmin) = write_result<Best<false>>;
MYLIB_DEFINE_PER_ISA(argmax) = write_result<Best<true>>;

}  // namespace mylib::reduce
