// From keys to results, in plain loops that the compiler turns into vectors.
#include <array>
#include <cmath>
#include <limits>

#include "mylib/order/kernels/kernels.h"
#include "mylib/simd/vector.h"

namespace mylib::order {
namespace {

template <class In>
void decode_as(char* __restrict elements, const int64_t* __restrict keys, int64_t count) {
  using T = std::make_signed_t<Unsigned<sizeof(In)>>;
  using Limits = std::numeric_limits<T>;
  for (int64_t i = 0; i < count; ++i) {
    auto bits = static_cast<T>(keys[i]);
    if constexpr (is_floating(type_of<In>())) {
      constexpr T kInfinity = infinity_bits(type_of<In>());
      bits =
          bits > kInfinity ? kInfinity | (kInfinity >> 1) : bits ^ (bits < 0 ? Limits::max() : 0);
    } else if constexpr (is_shifted(type_of<In>())) {
      bits ^= Limits::min();
    }
    store(elements + (i * sizeof(T)), bits);
  }
}

void decode(char* elements, Type type, const int64_t* keys, int64_t count) {
  static constexpr auto kTable = []<class... In>(std::tuple<In...>) {
    return std::array{decode_as<In>...};
  }(Elements{});
  kTable[index_of(type)](elements, keys, count);
}

// NumPy and ATen start from the nearer end, which makes both ends exact. That fails where the ends'
// difference is not finite.
template <bool Fused>
void blend_as(double* __restrict lower, const double* __restrict upper,
              const double* __restrict weights, int64_t count, bool as_aten) {
  const double most = std::numeric_limits<double>::max();
  for (int64_t i = 0; i < count; ++i) {
    const double a = lower[i];
    const double b = upper[i];
    const double weight = weights[i];
    const double start = weight < 0.5 ? a : b;
    const double step = weight < 0.5 ? weight : weight - 1;
    const double near = Fused ? std::fma(step, b - a, start) : start + (step * (b - a));
    const double far = ((1 - weight) * a) + (weight * b);
    const double careful = a == b ? a : (std::abs(b - a) <= most ? near : far);
    lower[i] = as_aten ? near : careful;
  }
}

void blend(double* lower, const double* upper, const double* weights, int64_t count, bool as_aten,
           bool fused) {
  (fused ? blend_as<true> : blend_as<false>)(lower, upper, weights, count, as_aten);
}

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(ValueKernels, kValueKernels){decode, blend};

}  // namespace mylib::order
