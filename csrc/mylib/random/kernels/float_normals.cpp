// Box and Muller's transform in float32. With AVX2, torch takes its logarithm, sine and cosine from
// the polynomials of Moshier's Cephes library. To get its bits, each step here rounds where it
// does.
#include <cmath>
#include <numbers>

#include "mylib/random/kernels/fractions.h"

namespace mylib::random {
namespace {

constexpr int kLanes = kLanesOf<Floats>;
constexpr int kHalfGroup = kNormalGroup / 2;

MYLIB_INLINE Floats all(double x) { return splat<Floats>(x); }

// From the highest power down.
MYLIB_INLINE Floats polynomial(Floats x, double first, auto... rest) {
  Floats sum = all(first);
  ((sum = multiply_add(sum, x, all(rest))), ...);
  return sum;
}

// Of x from 2^-24 to 1, which is 2^e * (1 + f), with 1 + f between the roots of 1/2 and of 2.
MYLIB_INLINE Floats logarithm(Floats x) {
  constexpr auto kLeast = __builtin_bit_cast(int32_t, std::numbers::sqrt2_v<float> / 2);
  const auto exponent = (as<Vec<int32_t>>(x) - kLeast) >> 23;
  const Floats f = as<Floats>(as<Words>(x) - (as<Words>(exponent) << 23)) - 1;
  const Floats e = __builtin_convertvector(exponent, Floats);
  const Floats series = polynomial(f, 7.0376836292e-2, -1.1514610310e-1, 1.1676998740e-1,
                                   -1.2420140846e-1, 1.4249322787e-1, -1.6668057665e-1,
                                   2.0000714765e-1, -2.4999993993e-1, 3.3333331174e-1);
  const Floats small = multiply_add(series * f, f * f, e * all(-2.12194440e-4));
  return multiply_add(e, all(0.693359375), f + multiply_add(f * f, all(-0.5), small));
}

// The cosine and the sine of an angle from 0 to 2 pi.
MYLIB_INLINE std::array<Floats, 2> direction(Floats angle) {
  const auto eighths = __builtin_convertvector(angle * all(4 / std::numbers::pi), Vec<int32_t>);
  const auto even = (eighths + 1) & ~1;
  const Floats nearest = __builtin_convertvector(even, Floats);
  Floats x = angle;
  for (const double part : {0.78515625, 2.4187564849853515625e-4, 3.77489497744594108e-8})
    x = multiply_add(nearest, all(-part), x);  // They add up to pi / 4.
  const Floats z = x * x;
  const Floats of_sine = polynomial(z, -1.9515295891e-4, 8.3321608736e-3, -1.6666654611e-1);
  const Floats of_cosine =
      polynomial(z, 2.443315711809948e-5, -1.388731625493765e-3, 4.166664568298827e-2);
  const Floats sine = multiply_add(of_sine * z, x, x);
  const Floats cosine = multiply_add(of_cosine * z, z, z * -0.5F) + 1;
  const auto sine_after = [&](Vec<int32_t> turn) MYLIB_LAMBDA {
    const Floats size = (turn & 2) != 0 ? cosine : sine;
    return as<Floats>(as<Words>(size) ^ ((as<Words>(turn) << 29) & 0x80000000));
  };
  return {sine_after(even + 2), sine_after(even)};
}

MYLIB_INLINE std::array<Floats, 2> by_polynomials(Floats for_radius, Floats for_angle) {
  const Floats radius = square_root(-2 * logarithm(1 - for_radius));
  const auto [cosine, sine] = direction(all(2 * std::numbers::pi) * for_angle);
  return {radius * cosine, radius * sine};
}

MYLIB_INLINE std::array<Floats, 2> by_library(Floats for_radius, Floats for_angle) {
  float logs[kLanes];
  float cosines[kLanes];
  float sines[kLanes];
  for (int i = 0; i < kLanes; ++i) {
    logs[i] = logf(1 - for_radius[i]);
    sincosf(static_cast<float>(2 * std::numbers::pi * for_angle[i]), sines + i, cosines + i);
  }
  const Floats radius = square_root(-2 * load<Floats>(logs));
  return {radius * load<Floats>(cosines), radius * load<Floats>(sines)};
}

// Between two groups, and their first halves and second halves. Narrower vectors are halves
// already.
MYLIB_INLINE std::array<Floats, 2> regrouped(std::array<Floats, 2> v) {
  if constexpr (kLanes <= kHalfGroup) return v;
  return [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
    return std::array{
        __builtin_shufflevector(v[0], v[1], I..., (I + kLanes)...),
        __builtin_shufflevector(v[0], v[1], (I + (kLanes / 2))..., (I + (3 * kLanes / 2))...)};
  }(std::make_integer_sequence<int, kLanes / 2>());
}

template <auto kTransform>
void write_groups(const Batch& batch, Normal of) {
  constexpr int kApart = kLanes < kHalfGroup ? kHalfGroup : kLanes;
  write_all<float, 2 * kApart>(batch, [=, words = batch.words](char* to, int64_t i) MYLIB_LAMBDA {
    for (int k = 0; k < kApart; k += kLanes) {
      const auto [for_radius, for_angle] =
          regrouped({fractions<Floats>(words, i + k), fractions<Floats>(words, i + k + kApart)});
      const auto points = regrouped(kTransform(for_radius, for_angle));
      unroll<2>([&](int half) MYLIB_LAMBDA {
        store(to + ((k + (half * kApart)) * sizeof(float)),
              scaled(points[half], of.deviation, of.mean, of.fused));
      });
    }
  });
}

void normals(const Batch& batch, const Normal& of) {
  of.polynomials ? write_groups<by_polynomials>(batch, of) : write_groups<by_library>(batch, of);
}

}  // namespace

MYLIB_DEFINE_PER_ISA(to_float_normals) = normals;

}  // namespace mylib::random
