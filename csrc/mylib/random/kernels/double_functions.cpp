// The distributions that torch computes in float64, with the C library's functions. Vectors give
// the values that they can be sure of, and the library then gives the rest. Without FMA it gives
// all.
#include <cmath>

#include "mylib/random/kernels/fractions.h"
#include "mylib/random/kernels/precise.h"
#include "mylib/simd/masks.h"

namespace mylib::random {
namespace {

constexpr int kLanes = kLanesOf<Doubles>;
constexpr int64_t kPoints = kBatch / 2;
constexpr double kTurn = 2 * std::numbers::pi;

double fraction(const uint32_t* words, int64_t i) { return fractions<Vec<double, 1>>(words, i)[0]; }

// Those i below `count` that only the library can settle, listed with no branch for a CPU to guess.
struct Open {
  int16_t places[kBatch + 1];
  int count = 0;

  MYLIB_INLINE Open(int64_t among, auto is_open) {
    int listed = 0;
    for (int64_t i = 0; i < among; ++i) {
      places[listed] = static_cast<int16_t>(i);
      listed += !kHasFma || is_open(i) ? 1 : 0;
    }
    count = listed;
  }
};

// Calls visit(i) for each i below `count`, by the size of part(i), which is from 0 to 1. The
// library branches on the size of an argument, and is a third quicker if those come in order.
MYLIB_INLINE void in_rough_order(int64_t count, auto part, auto visit) {
  constexpr int kLists = 32;
  int16_t last[kLists + 1];
  int16_t before[kBatch];
  std::memset(last, -1, sizeof last);
  for (int64_t i = 0; i < count; ++i)
    before[i] = std::exchange(last[static_cast<int>(part(i) * kLists)], static_cast<int16_t>(i));
  for (const int end : last) {
    for (int i = end; i >= 0; i = before[i]) visit(i);
  }
}

// Replaces each x, from 0 to below 1, with the logarithm of 1 - x. The library's log1p is off by up
// to a last place, so no further digits can tell what it gives.
void take_logs_of_rests(double* x, int64_t count) {
  in_rough_order(count, [&](int64_t i) { return x[i]; }, [&](int i) { x[i] = log1p(-x[i]); });
}

// The points of Box and Muller's transform, from their angles and the logarithms that give radii.
struct Points {
  alignas(kVectorBytes) double logs[kPoints];
  alignas(kVectorBytes) double angles[kPoints];
  alignas(kVectorBytes) double cosines[kPoints];
  alignas(kVectorBytes) double sines[kPoints];

  void find_directions(int64_t count) {
    for (int64_t i = 0; kHasFma && i < count; i += kLanes) {
      const auto [cosine, sine] =
          direction(load<Doubles>(angles + i), [](Precise x) { return as_the_library(x); });
      store(cosines + i, cosine);
      store(sines + i, sine);
    }
    const Open open(count, [&](int64_t i) { return __builtin_isunordered(cosines[i], sines[i]); });
    const auto part = [&](int64_t k) { return angles[open.places[k]] * (1 / kTurn); };
    in_rough_order(open.count, part, [&](int k) {
      const int i = open.places[k];
      sincos(angles[i], sines + i, cosines + i);
    });
  }

  MYLIB_INLINE std::array<Doubles, 2> from(int64_t i, const Normal& of) const {
    const Doubles radius = square_root(-2 * load<Doubles>(logs + i));
    return {scaled(radius * load<Doubles>(cosines + i), of.deviation, of.mean, of.fused),
            scaled(radius * load<Doubles>(sines + i), of.deviation, of.mean, of.fused)};
  }
};

void groups(const Batch& batch, const Normal& parameters) {
  constexpr int64_t kHalfGroup = kNormalGroup / 2;
  const auto place_of = [](int64_t point) { return point + (point & -kHalfGroup); };
  const int64_t count = batch.count / 2;
  Points points;
  for (int64_t i = 0; i < count; i += kLanes) {
    const Doubles x = 1 - fractions<Doubles>(batch.words, place_of(i));
    if constexpr (kHasFma) store(points.logs + i, as_the_library(Logarithm(x).precise()));
    store(points.angles + i, kTurn * fractions<Doubles>(batch.words, place_of(i) + kHalfGroup));
  }
  const Open open(count, [&](int64_t i) { return __builtin_isnan(points.logs[i]); });
  for (int k = 0; k < open.count; ++k)
    points.logs[open.places[k]] = log(1 - fraction(batch.words, place_of(open.places[k])));
  points.find_directions(count);
  const Normal of = parameters;
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto [x, y] = points.from(i, of);
    store(batch.values + (place_of(i) * sizeof(double)), x);
    store(batch.values + ((place_of(i) + kHalfGroup) * sizeof(double)), y);
  }
}

// The fractions for the angles of points, and those for their radii, from point i on.
MYLIB_INLINE std::array<Doubles, 2> pairs_from(const uint32_t* words, int64_t i) {
  const auto a = fractions<Doubles>(words, 2 * i);
  const auto b = fractions<Doubles>(words, (2 * i) + kLanes);
  return {even_lanes(a, b), even_lanes(exchange_lanes<1>(a), exchange_lanes<1>(b))};
}

// x[0], y[0], x[1], y[1], ...
MYLIB_INLINE std::array<Doubles, 2> in_turns(std::array<Doubles, 2> v) {
  return [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
    return std::array{
        __builtin_shufflevector(v[0], v[1], ((I / 2) + (I % 2 * kLanes))...),
        __builtin_shufflevector(v[0], v[1], (((I + kLanes) / 2) + (I % 2 * kLanes))...)};
  }(std::make_integer_sequence<int, kLanes>());
}

void exact_pairs(const Batch& batch, Normal of) {
  const int64_t count = batch.count / 2;
  Points points;
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto [for_angle, for_radius] = pairs_from(batch.words, i);
    store(points.angles + i, kTurn * for_angle);
    store(points.logs + i, for_radius);
  }
  take_logs_of_rests(points.logs, count);
  points.find_directions(count);
  write_all<double, 2 * kLanes>(batch, [&](char* to, int64_t i) MYLIB_LAMBDA {
    store(to, in_turns(points.from(i / 2, of)));
  });
}

// Values in float64, and a size that their distance from torch's is a few last places of.
struct Estimates {
  std::array<Doubles, 2> values;
  std::array<Doubles, 2> sizes;
};

// A float32 needs no more than estimates, unless one is near halfway between two float32. That is
// so rare that `exact` then does the whole batch again, in float64.
MYLIB_INLINE void write_floats(const Batch& batch, auto estimate, auto exact) {
  Words differences{};
  if constexpr (kHasFma) {
    write_all<float, 2 * kLanes>(batch, [&](char* to, int64_t i) MYLIB_LAMBDA {
      const Estimates near = estimate(i);
      const auto moved = [&](double by) MYLIB_LAMBDA {
        return narrow_lanes({multiply_add(near.sizes[0], splat<Doubles>(by), near.values[0]),
                             multiply_add(near.sizes[1], splat<Doubles>(by), near.values[1])});
      };
      const Floats below = moved(-0x1p-48);
      differences |= as<Words>(below) ^ as<Words>(moved(0x1p-48));
      store(to, below);
    });
    if (!has_any_bit(differences)) return;
  }
  double wide[kBatch];
  exact(Batch{batch.words, reinterpret_cast<char*>(wide), Type::kF64, batch.count});
  for (int64_t i = 0; i < batch.count; ++i)
    store(batch.values + (i * sizeof(float)), static_cast<float>(wide[i]));
}

void pairs(const Batch& batch, const Normal& parameters) {
  const Normal of = parameters;
  if (batch.type == Type::kF64) return exact_pairs(batch, of);
  const auto estimate = [=, words = batch.words](int64_t i) MYLIB_LAMBDA {
    const auto [for_angle, for_radius] = pairs_from(words, i / 2);
    const Doubles radius = square_root(-2 * Logarithm(1 - for_radius).estimate()) * of.deviation;
    const auto [cosine, sine] = direction(kTurn * for_angle, [](Precise x) { return x.nearest(); });
    const auto [a, b] = in_turns({radius * cosine, radius * sine});
    const double offset = __builtin_fabs(of.mean);
    return Estimates{{a + of.mean, b + of.mean}, {abs(a) + offset, abs(b) + offset}};
  };
  write_floats(batch, estimate, [&](const Batch& wide) { exact_pairs(wide, of); });
}

void exact_exponential(const Batch& batch, double rate) {
  alignas(kVectorBytes) double logs[kBatch];
  for (int64_t i = 0; i < batch.count; i += kLanes)
    store(logs + i, fractions<Doubles>(batch.words, i));
  take_logs_of_rests(logs, batch.count);
  write_all<double, kLanes>(batch, [&, factor = -1 / rate](char* to, int64_t i) MYLIB_LAMBDA {
    store(to, factor * load<Doubles>(logs + i));
  });
}

void exponential(const Batch& batch, double rate) {
  if (batch.type == Type::kF64) return exact_exponential(batch, rate);
  const auto estimate = [mean = 1 / rate, words = batch.words](int64_t i) MYLIB_LAMBDA {
    const Doubles a = mean * abs(Logarithm(1 - fractions<Doubles>(words, i)).estimate());
    const Doubles b = mean * abs(Logarithm(1 - fractions<Doubles>(words, i + kLanes)).estimate());
    return Estimates{{a, b}, {a, b}};
  };
  write_floats(batch, estimate, [&](const Batch& wide) { exact_exponential(wide, rate); });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(to_double_normals) = groups;
MYLIB_DEFINE_PER_ISA(to_normal_pairs) = pairs;
MYLIB_DEFINE_PER_ISA(to_exponential) = exponential;

}  // namespace mylib::random
