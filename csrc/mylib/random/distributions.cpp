// The distributions of single elements: which words each takes, and which kernel gets them.
#include <cmath>

#include "mylib/copy/copy.h"
#include "mylib/random/fill.h"

namespace mylib::random {
namespace {

// Of a value, as a Source counts it.
constexpr double kPlainCost = 1;
constexpr double kPolynomialCost = 4;
constexpr double kLibraryCost = 32;

// The next normal of mean 0 and deviation 1, from the pair at hand or from a new one.
double next_of_pair(Generator& generator) {
  if (const auto spare = std::exchange(generator.spare_normal, {})) return *spare;
  uint32_t words[kBatchWords];
  std::array<double, 2> pair{};
  draw(generator.twister, words, 4);
  // Adding -0 changes no number.
  to_normal_pairs({words, reinterpret_cast<char*>(pair.data()), Type::kF64, 2}, {.mean = -0.0});
  generator.spare_normal = pair[1];
  return pair[0];
}

// Calls single(i) for a value at either end of a stretch whose partner lies outside it, and
// whole(first, count) for the pairs between.
void split_pairs(const Generator& generator, int64_t count, const auto& single, const auto& whole) {
  const int64_t first = generator.spare_normal && count > 0 ? 1 : 0;
  const int64_t paired = (count - first) / 2 * 2;
  if (first > 0) single(0);
  if (paired > 0) whole(first, paired);
  if (first + paired < count) single(count - 1);
}

}  // namespace

void uniform(const Array& to, const Uniform& parameters, Generator& generator) {
  const auto transform = [&](const Batch& batch, const char*) { to_uniform(batch, parameters); };
  fill(to, Source{to.type, words_of(to.type), kPlainCost, transform}, generator);
}

void exponential(const Array& to, double rate, Generator& generator) {
  const auto transform = [&](const Batch& batch, const char*) { to_exponential(batch, rate); };
  const double cost = to.type == Type::kF64 ? kLibraryCost : kPolynomialCost;
  fill(to, Source{wide_type(to.type), 2, cost, transform}, generator);
}

void normal_in_groups(const Array& to, const Normal& parameters, Generator& generator) {
  const bool is_double = to.type == Type::kF64;
  const auto transform = [&](const Batch& batch, const char*) {
    (is_double ? to_double_normals : to_float_normals)(batch, parameters);
  };
  const double cost = parameters.polynomials && !is_double ? kPolynomialCost : kLibraryCost;
  const Source source{wide_type(to.type), words_of(to.type), cost, transform};
  const auto fill_from = [&](int64_t first, int64_t count) {
    const int64_t stride = 1;
    const Array part(to.data + (first * to.item_size), to.type, {&count, 1}, {&stride, 1});
    fill(part, source, generator);
  };
  const int64_t count = count_in(to.sizes, ~DimSet{0});
  const int64_t rest = count % kNormalGroup;
  fill_from(0, count - rest);
  if (rest == 0) return;
  // Torch keeps the draws in the array, if they fit it. Those of the rest are overwritten unused.
  if (!is_half(to.type)) skip(generator.twister, rest * source.words);
  fill_from(count - kNormalGroup, kNormalGroup);
}

void normal_in_pairs(const Array& to, const Normal& parameters, Generator& generator) {
  const Type type = wide_type(to.type);
  const auto make = [&](Generator& own, char* values, int64_t count, const char*) {
    const auto single = [&](int64_t i) {
      const double x = next_of_pair(own);
      double value = parameters.fused ? std::fma(x, parameters.deviation, parameters.mean)
                                      : (x * parameters.deviation) + parameters.mean;
      copy::from_buffer({values + (i * size_of(type)), type, {}},
                        {reinterpret_cast<char*>(&value), Type::kF64, 1}, {1, 1, 1});
    };
    split_pairs(own, count, single, [&](int64_t first, int64_t paired) {
      alignas(64) uint32_t words[kBatchWords];
      draw(own.twister, words, 2 * paired);
      to_normal_pairs({words, values + (first * size_of(type)), type, paired}, parameters);
    });
  };
  const auto pass = [](Generator& own, int64_t count) {
    split_pairs(
        own, count, [&](int64_t /*i*/) { next_of_pair(own); },
        [&](int64_t /*first*/, int64_t paired) { skip(own.twister, 2 * paired); });
  };
  const double cost = type == Type::kF64 ? kLibraryCost : 2 * kPolynomialCost;
  fill(to, UnevenSource{type, cost, make, pass}, generator);
}

void integers(const Array& to, const Integers& parameters, Generator& generator) {
  const auto transform = [&](const Batch& batch, const char*) { to_integers(batch, parameters); };
  const Type type = parameters.wide || to.item_size == sizeof(int64_t) ? Type::kI64 : Type::kI32;
  const double cost = parameters.wide ? kPolynomialCost : kPlainCost;
  fill(to, Source{type, parameters.wide ? 2 : 1, cost, transform}, generator);
}

void bernoulli(const Array& to, const Array& chances, Generator& generator) {
  const Type type = wide_type(chances.type);
  const bool each = count_in(chances.sizes, ~DimSet{0}) > 1;
  char of_all[sizeof(double)];
  copy::to_buffer({of_all, type, 1}, {chances.data, chances.type, {}}, {1, 1, 1});
  const auto transform = [&](const Batch& batch, const char* staged) {
    to_bernoulli(batch, each ? staged : of_all, type, each);
  };
  const Source source{to.item_size == 1 ? to.type : Type::kU8, words_of(type), kPlainCost,
                      transform};
  fill(to, source, generator, each ? chances : Array());
}

}  // namespace mylib::random
