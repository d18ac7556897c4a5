#include "mylib/reduce/entries/extremes.h"
#include "mylib/reduce/definitions/terms.h"
#include "mylib/reduce/kernels/mapper.h"

namespace mylib::reduce {
namespace {

// One slot for each of `Greatest`: the least value, or the greatest one.
template <bool... Greatest>
struct Extremes : Description<1, sizeof...(Greatest)> {
  static constexpr bool kExact = true;
  using Types = AndBool<OrderedTypes>;
  template <class In>
  using Lane = ExactLane<In>;
  template <class In>
  using NarrowLane =
      std::conditional_t<sizeof(In) == 1, std::conditional_t<std::is_signed_v<In>, In, uint8_t>,
                         void>;

  // A floating maximum is kept as the minimum of mirrored values, which takes fewer instructions.
  template <bool IsGreatest, class V>
  static MYLIB_INLINE V turned(V x) {
    return IsGreatest && kIsFloating<V> ? mirror(x) : x;
  }
  template <bool IsGreatest, class V>
  static MYLIB_INLINE V better(V a, V b) {
    return IsGreatest && !kIsFloating<V> ? (a > b ? a : b) : minimum(a, b);
  }

  template <class V>
  static MYLIB_INLINE auto identity() {
    return std::array{turned<Greatest>(Greatest ? mirror(highest<V>()) : highest<V>())...};
  }
  static MYLIB_INLINE void add(auto& state, const auto& /*context*/, auto x) {
    combine(state, {turned<Greatest>(x)...});
  }
  template <class S>
  static MYLIB_INLINE void combine(S& state, const S& later) {
    state = {better<Greatest>(state[kSlotOf<Greatest>], later[kSlotOf<Greatest>])...};
  }
  static MYLIB_INLINE auto project(const auto& state, double /*parameter*/) {
    return std::array{turned<Greatest>(state[kSlotOf<Greatest>])...};
  }

  // The least comes first.
  template <bool IsGreatest>
  static constexpr int kSlotOf = IsGreatest ? sizeof...(Greatest) - 1 : 0;
};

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
    const States values = passes.project(kReduce<Extremes<Greatest...>>);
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

const Table& MYLIB_ISA::least_kernels() { return kReduce<Extremes<false>>; }
const Table& MYLIB_ISA::greatest_kernels() { return kReduce<Extremes<true>>; }

MYLIB_DEFINE_PER_ISA(amin) = write_result<Extremes<false>>;
MYLIB_DEFINE_PER_ISA(amax) = write_result<Extremes<true>>;
MYLIB_DEFINE_PER_ISA(aminmax) = write_result<Extremes<false, true>>;
MYLIB_DEFINE_PER_ISA(amin_gradient) = map_extremes_gradient<false>;
MYLIB_DEFINE_PER_ISA(amax_gradient) = map_extremes_gradient<true>;
MYLIB_DEFINE_PER_ISA(aminmax_gradient) = map_extremes_gradient<false, true>;

}  // namespace mylib::reduce
