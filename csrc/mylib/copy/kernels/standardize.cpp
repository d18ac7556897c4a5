#include "mylib/copy/kernels/standardize.h"

#include "mylib/simd/prefetch.h"
#include "mylib/simd/widen.h"

namespace mylib::copy {
namespace {

// A true division, so that the bits are those of stock's (x - mean) / std.
template <class Out, class In>
void standardize_as(char* to, const char* from, int64_t count, Pattern pattern, int64_t phase) {
  using V = Vec<Out>;
  constexpr int64_t kWidth = kLanesOf<V>;
  const auto value = [&](const char* in, int64_t at) MYLIB_LAMBDA {
    return (load_as<V, In>(in) - load<V>(pattern.mean + (at * sizeof(Out)))) /
           load<V>(pattern.std + (at * sizeof(Out)));
  };
  if (count < kWidth) {
    char padded[sizeof(V)] = {};
    std::memcpy(padded, from, count * sizeof(In));
    const V v = value(padded, phase);
    std::memcpy(to, &v, count * sizeof(Out));
    return;
  }
  const int64_t last = count - kWidth;
  const int64_t last_phase = (phase + last) % pattern.period;
  const int64_t step = kWidth % pattern.period;
  for (int64_t i = 0; i < last; i += kWidth) {
    prefetch<kCacheLine>(to, (i * sizeof(Out)) + kPrefetchDistance);
    store(to + (i * sizeof(Out)), value(from + (i * sizeof(In)), phase));
    phase += phase + step < pattern.period ? step : step - pattern.period;
  }
  store(to + (last * sizeof(Out)), value(from + (last * sizeof(In)), last_phase));
}

void standardize_by_type(char* to, const char* from, Type type, int64_t count,
                         const Pattern& pattern, int64_t phase) {
  if (type == Type::kU8) standardize_as<float, uint8_t>(to, from, count, pattern, phase);
  if (type == Type::kF32) standardize_as<float, float>(to, from, count, pattern, phase);
  if (type == Type::kF64) standardize_as<double, double>(to, from, count, pattern, phase);
}

}  // namespace

MYLIB_DEFINE_PER_ISA(standardize) = standardize_by_type;

}  // namespace mylib::copy
