// The random family against std::mt19937 and plain formulas. Results end at a guard page.
#include "mylib/random/random.h"

#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "fenced.h"
#include "mylib/copy/kernels/convert.h"
#include "support.h"

namespace mylib::testing {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// Ours and the standard library's, in step.
struct Streams {
  std::mt19937 standard;
  random::Generator ours{};

  explicit Streams(uint32_t seed) : standard(seed) {
    uint32_t* state = ours.twister.state;
    state[0] = seed;
    for (uint32_t i = 1; i < random::Twister::kWords; ++i)
      state[i] =
          (std::mt19937::initialization_multiplier * (state[i - 1] ^ (state[i - 1] >> 30))) + i;
    ours.twister.used = random::Twister::kWords;
  }

  uint64_t two_words() {
    const uint64_t high = standard();
    return (high << 32) | standard();
  }
  double fraction() { return static_cast<double>(two_words() % (uint64_t{1} << 53)) * 0x1p-53; }
  float short_fraction() { return static_cast<float>(standard() % (1 << 24)) * 0x1p-24F; }

  bool are_in_step() {
    std::array<uint32_t, random::kMostWords + 1> words{};
    random::draw(ours.twister, words.data(), 1);
    return words[0] == standard();
  }
};

// The edges of vectors, of the twister's state and of batches, and enough for a team.
constexpr std::array<int64_t, 15> kCounts{1,   7,   16,   17,   31,   33,   63,    65,
                                          312, 624, 1023, 1024, 1025, 2063, 70'001};

class Draws : public OnEachIsa {
 protected:
  // fill(array, generator) must give expected(streams, count), dense and with gaps.
  void expect(Type type, const auto& fill, const auto& expected, double near = 0, int64_t least = 1,
              int64_t widest_step = 2) {
    Streams streams(7);
    for (const int64_t count : kCounts) {
      for (int64_t step = 1; step <= widest_step && count >= least; ++step) {
        const int64_t span = ((count - 1) * step) + 1;
        char* data = memory_.place(span * size_of(type), /*at_end=*/true);
        fill(Array(data, type, {&count, 1}, {&step, 1}), streams.ours);
        std::vector<double> got(span);
        copy::convert(reinterpret_cast<char*>(got.data()), Type::kF64, data, type, span);
        const std::vector<double> want = expected(streams, count);
        for (int64_t i = 0; i < count; ++i) {
          if (!(std::abs(got[i * step] - want[i]) <= near)) FAIL() << i << " of " << count;
        }
        ASSERT_TRUE(streams.are_in_step()) << count;
      }
    }
  }

  Fenced memory_;
};
INSTANTIATE_TEST_SUITE_P(, Draws, ::testing::ValuesIn(available_isas()), parameter_name);

auto one_by_one(auto next) {
  return [next](Streams& streams, int64_t count) {
    std::vector<double> values(count);
    for (double& value : values) value = static_cast<double>(next(streams));
    return values;
  };
}

std::array<double, 2> point(double logarithm, double angle) {
  std::array<double, 2> direction{};
  sincos(angle, &direction[1], direction.data());
  const double radius = std::sqrt(-2 * logarithm);
  return {radius * direction[0], radius * direction[1]};
}

TEST_P(Draws, SkippingLeavesTheTwisterAsDrawingDoes) {
  Streams streams(5489);
  for (const int64_t count : {0, 622, 0, 623, 624, 625, 100'000}) {
    random::skip(streams.ours.twister, count);
    streams.standard.discard(count);
    EXPECT_TRUE(streams.are_in_step()) << count;
  }
}

TEST_P(Draws, UniformNumbersAreScaledFractions) {
  expect(
      Type::kF32, [](auto to, auto& ours) { random::uniform(to, {-1, 2}, ours); },
      one_by_one([](Streams& s) { return (s.short_fraction() * 3) - 1; }));
  expect(
      Type::kF64, [](auto to, auto& ours) { random::uniform(to, {-1, 2, true}, ours); },
      one_by_one([](Streams& s) { return std::fma(s.fraction(), 3, -1); }));
}

TEST_P(Draws, AUniformNumberThatRoundsToTheEndBecomesTheStart) {
  expect(
      Type::kBF16,
      [](auto to, auto& ours) { random::uniform(to, {256, 258, true, 258, 256}, ours); },
      one_by_one([](Streams& s) { return s.short_fraction(), 256; }));
}

TEST_P(Draws, IntegersAreRemainders) {
  for (const uint64_t count : {1U, 3U, 1000U, 1U << 31}) {
    for (const Type type : {Type::kI32, Type::kI64}) {
      expect(
          type, [&](auto to, auto& ours) { random::integers(to, {-2, count, false}, ours); },
          one_by_one([&](Streams& s) { return static_cast<int64_t>(s.standard() % count) - 2; }));
    }
  }
  for (const uint64_t count : {uint64_t{1} << 40, uint64_t{1'000'000'000'007}}) {
    expect(
        Type::kI64, [&](auto to, auto& ours) { random::integers(to, {5, count, true}, ours); },
        one_by_one([&](Streams& s) { return (s.two_words() % count) + 5; }));
  }
}

TEST_P(Draws, ExponentialNumbersHaveTheBitsOfTheCLibrary) {
  const auto fill = [](auto to, auto& ours) { random::exponential(to, 3, ours); };
  const auto next = [](Streams& s) { return -1.0 / 3 * std::log1p(-s.fraction()); };
  expect(Type::kF64, fill, one_by_one(next));
  expect(Type::kF32, fill, one_by_one([&](Streams& s) { return static_cast<float>(next(s)); }));
}

TEST_P(Draws, NormalsInPairsKeepTheSecondForLater) {
  std::optional<double> spare;
  const auto next = [&](Streams& s) {
    if (spare) return *std::exchange(spare, {});
    const double angle = kTurn * s.fraction();
    const auto [x, y] = point(std::log1p(-s.fraction()), angle);
    spare = y;
    return x;
  };
  const auto fill = [](auto to, auto& ours) { random::normal_in_pairs(to, {}, ours); };
  expect(Type::kF64, fill, one_by_one(next));
  spare.reset();
  expect(Type::kF32, fill, one_by_one([&](Streams& s) { return static_cast<float>(next(s)); }));
}

TEST_P(Draws, NormalsInGroupsRedoTheLastSixteen) {
  const auto in_groups = [](auto fraction) {
    return [fraction](Streams& streams, int64_t count) {
      const auto transform = [](double* group) {
        for (int i = 0; i < 8; ++i) {
          const auto [x, y] = point(std::log(1 - group[i]), kTurn * group[i + 8]);
          group[i] = x;
          group[i + 8] = y;
        }
      };
      std::vector<double> values = one_by_one(fraction)(streams, count);
      for (int64_t i = 0; i + 16 <= count; i += 16) transform(&values[i]);
      if (count % 16 == 0) return values;
      std::ranges::copy(one_by_one(fraction)(streams, 16), values.end() - 16);
      transform(&values[count - 16]);
      return values;
    };
  };
  for (const bool polynomials : {false, true}) {
    const auto fill = [&](auto to, auto& ours) {
      random::normal_in_groups(to, {.polynomials = polynomials}, ours);
    };
    expect(Type::kF64, fill, in_groups(std::mem_fn(&Streams::fraction)), 0, 16, 1);
    expect(Type::kF32, fill, in_groups(std::mem_fn(&Streams::short_fraction)), 4e-6, 16, 1);
  }
}

TEST_P(Draws, ASuccessIsAFractionBelowItsChance) {
  const double chance = 0.3;
  expect(
      Type::kBool,
      [&](auto to, auto& ours) { random::bernoulli(to, {&chance, Type::kF64, {}, {}}, ours); },
      one_by_one([&](Streams& s) { return s.fraction() < chance; }));
  const Fenced other;
  const auto chance_at = [](int64_t i) { return static_cast<float>(i % 11) / 10; };
  const auto fill = [&](const Array& to, auto& ours) {
    const int64_t count = to.sizes[0];
    const int64_t step = 1;
    auto* chances = reinterpret_cast<float*>(other.place(count * 4, /*at_end=*/true));
    for (int64_t i = 0; i < count; ++i) chances[i] = chance_at(i);
    random::bernoulli(to, {chances, Type::kF32, to.sizes, {&step, 1}}, ours);
  };
  expect(Type::kF32, fill, [&](Streams& streams, int64_t count) {
    int64_t i = 0;
    return one_by_one([&](Streams& s) { return s.short_fraction() < chance_at(i++); })(streams,
                                                                                       count);
  });
}

TEST_P(Draws, APermutationIsFisherAndYatess) {
  const auto shuffled = [](Streams& streams, int64_t count) {
    std::vector<double> values(count);
    std::iota(values.begin(), values.end(), 0);
    for (int64_t i = 0; i + 1 < count; ++i)
      std::swap(values[i], values[i + (streams.standard() % (count - i))]);
    return values;
  };
  for (const Type type : {Type::kI32, Type::kI64})
    expect(type, random::permutation, shuffled, 0, 1, 1);
}

TEST_P(Draws, AChoiceIsTheFirstWhoseShareReachesAFraction) {
  const std::array<float, 4> weights{0, 1, 0, 3};
  const std::array<int64_t, 2> sizes{1, 4};
  const std::array<int64_t, 2> strides{4, 1};
  const auto fill = [&](const Array& to, auto& ours) {
    const Array table(weights.data(), Type::kF32, sizes, strides);
    random::choose(reinterpret_cast<int64_t*>(to.data), to.sizes[0], table, ours);
  };
  expect(Type::kI64, fill, one_by_one([](Streams& s) { return s.fraction() <= 0.25 ? 1 : 3; }), 0,
         1, 1);
}

}  // namespace
}  // namespace mylib::testing
