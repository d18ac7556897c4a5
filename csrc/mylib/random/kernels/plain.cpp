// The distributions that need only arithmetic.
#include "mylib/random/kernels/fractions.h"
#include "mylib/simd/masks.h"
#include "mylib/simd/type_list.h"

namespace mylib::random {
namespace {

void uniform(const Batch& batch, const Uniform& parameters) {
  with_type(FloatTypes{}, batch.type, [parameters, &batch]<class T>() {
    using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;
    using V = Vec<Wide>;
    const auto low = static_cast<Wide>(parameters.low);
    const Wide width = static_cast<Wide>(parameters.high) - low;
    const auto write = [=, words = batch.words](char* to, int64_t i) MYLIB_LAMBDA {
      const V value = scaled(fractions<V>(words, i), width, low, parameters.fused);
      const auto is_excluded = rounded_to<T>(value) == splat<V>(parameters.excluded);
      store_as<T>(to, is_excluded ? splat<V>(parameters.replacement) : value);
    };
    write_all<T, kLanesOf<V>>(batch, write);
  });
}

void thresholds(const Batch& batch) {
  using V = Vec<double>;
  if (batch.type == Type::kF64) return uniform(batch, {});
  write_all<float, kLanesOf<V>>(batch, [words = batch.words](char* to, int64_t i) MYLIB_LAMBDA {
    constexpr uint64_t kLost = (1 << 29) - 1;  // The bits that a float32 lacks.
    store_as<float>(to, as<V>((as<BitsOf<V>>(fractions<V>(words, i)) + kLost) & ~kLost));
  });
}

// A product with the inverse of the divisor gives the quotient, or 1 less.
template <class Word, class Product>
MYLIB_INLINE Word remainder_of(Word x, Word divisor, Word inverse) {
  const auto quotient = static_cast<Word>((Product{x} * inverse) >> (8 * sizeof(Word)));
  const Word rest = x - (quotient * divisor);
  return rest < rest - divisor ? rest : rest - divisor;
}

template <class T>
void narrow_integers(char* __restrict to, const uint32_t* words, int64_t count, Integers among) {
  const auto divisor = static_cast<uint32_t>(among.count);
  const uint32_t inverse = UINT32_MAX / divisor;
  for (int64_t i = 0; i < count; ++i) {
    const auto rest = remainder_of<uint32_t, uint64_t>(words[i], divisor, inverse);
    store(to + (i * sizeof(T)), static_cast<T>(among.least) + rest);
  }
}

void wide_integers(char* __restrict to, const uint32_t* words, int64_t count, Integers among) {
  const auto write = [&](auto reduced) MYLIB_LAMBDA {
    for (int64_t i = 0; i < count; ++i) {
      const auto both = load<uint64_t>(words + (2 * i));
      store(to + (i * sizeof both), reduced((both << 32) | (both >> 32)) + among.least);
    }
  };
  const uint64_t last = among.count - 1;
  if ((among.count & last) == 0) return write([&](uint64_t x) { return x & last; });
  const uint64_t inverse = UINT64_MAX / among.count;
  write([&](uint64_t x) { return remainder_of<uint64_t, __uint128_t>(x, among.count, inverse); });
}

void integers(const Batch& batch, const Integers& among) {
  const auto narrow =
      batch.type == Type::kI32 ? narrow_integers<uint32_t> : narrow_integers<uint64_t>;
  (among.wide ? wide_integers : narrow)(batch.values, batch.words, batch.count, among);
}

// `chances_from(i)` gives a vector of them.
template <class T>
MYLIB_INLINE void write_successes(const Batch& batch, auto chances_from) {
  using V = Vec<T>;
  const auto write = [=, words = batch.words](char* to, int64_t i) MYLIB_LAMBDA {
    std::array<decltype(V{} < V{}), sizeof(T)> masks;
    unroll<sizeof(T)>([&](int64_t k) MYLIB_LAMBDA {
      const int64_t first = i + (k * kLanesOf<V>);
      masks[k] = fractions<V>(words, first) < chances_from(first);
    });
    store(to, as_bools(masks));
  };
  write_all<uint8_t, kVectorBytes>(batch, write);
}

void bernoulli(const Batch& batch, const char* chances, Type type, bool each) {
  with_type(WideTypes{}, type, [&]<class T>() {
    if (each) {
      write_successes<T>(batch, [=](int64_t i) { return load<Vec<T>>(chances + (i * sizeof(T))); });
    } else {
      write_successes<T>(batch, [all = splat<Vec<T>>(load<T>(chances))](int64_t) { return all; });
    }
  });
}

// Vectors divide only floating numbers. In float64, no quotient is rounded up to a whole number.
void remainders(uint32_t* words, int64_t count, int32_t divisor) {
  for (int32_t i = 0; i < count; ++i) {
    const double word = static_cast<int32_t>(words[i] ^ 0x80000000) + 0x1p31;
    const auto quotient = static_cast<int32_t>(word / (divisor - i));
    words[i] -= static_cast<uint32_t>(quotient) * static_cast<uint32_t>(divisor - i);
  }
}

}  // namespace

MYLIB_DEFINE_PER_ISA(to_uniform) = uniform;
MYLIB_DEFINE_PER_ISA(to_thresholds) = thresholds;
MYLIB_DEFINE_PER_ISA(to_integers) = integers;
MYLIB_DEFINE_PER_ISA(to_bernoulli) = bernoulli;
MYLIB_DEFINE_PER_ISA(to_remainders) = remainders;

}  // namespace mylib::random
