// All pairs against scalar loops. Inputs touch a guard page, and results have their exact size.
#include "mylib/pairwise/pairwise.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <thread>

#include "fenced.h"
#include "mylib/copy/kernels/convert.h"
#include "support.h"

namespace mylib::testing {
namespace {

using pairwise::Metric;
using Pairwise = OnEachIsa;
INSTANTIATE_TEST_SUITE_P(, Pairwise, ::testing::ValuesIn(available_isas()), parameter_name);

// Whole numbers from 0 to 100, which every type holds, times a scale. Their sums are exact.
class Cloud {
 public:
  Cloud(const Fenced& memory, int64_t rows, int64_t width, Type type, float scale = 1)
      : width_(width), values_(rows * width), sizes_{rows, width}, strides_{width, 1} {
    std::minstd_rand random(rows + width);
    for (float& value : values_) value = static_cast<float>(random() % 101) * scale;
    char* data = memory.place(rows * width * size_of(type), /*at_end=*/rows % 4 != 2);
    copy::convert(data, type, reinterpret_cast<char*>(values_.data()), Type::kF32, rows * width);
    matrix = {data, type, sizes_, strides_};
  }
  Cloud(const Cloud&) = delete;
  Cloud& operator=(const Cloud&) = delete;

  double at(int64_t row, int64_t column) const { return values_[(row * width_) + column]; }

  double sum(int64_t row, const Cloud& other, int64_t other_row, auto term) const {
    double total = 0;
    for (int64_t d = 0; d < width_; ++d) total += term(at(row, d), other.at(other_row, d));
    return total;
  }

  Array matrix;

 private:
  int64_t width_;
  std::vector<float> values_;
  std::array<int64_t, 2> sizes_;
  std::array<int64_t, 2> strides_;
};

struct TwoClouds {
  const Cloud& a;
  const Cloud& b;
  pairwise::Problem problem;

  double distance(int64_t i, int64_t j) const {
    return std::sqrt(a.sum(i, b, j, [](double x, double y) { return (x - y) * (x - y); }));
  }
  double dot(int64_t i, int64_t j) const { return a.sum(i, b, j, std::multiplies()); }
};

void for_each_size(std::initializer_list<Type> types, const auto& check, float scale = 1) {
  const Fenced left;
  const Fenced right;
  for (const Type type : types) {
    for (const int64_t width : {1, 3, 7, 9, 17, 70, 300}) {
      for (const auto& [rows, others] :
           {std::pair{1, 1}, {1, 130}, {3, 67}, {7, 14}, {37, 2}, {50, 33}, {4, 700}}) {
        SCOPED_TRACE(::testing::Message() << rows << " x " << others << " x " << width);
        const Cloud a(left, rows, width, type, scale);
        const Cloud b(right, others, width, type, scale);
        check(TwoClouds{a, b, {{}, a.matrix, b.matrix}}, rows, others);
      }
    }
  }
}

// Where there is no batch, the family takes the shape of a dense result from its inputs.
template <class T>
Array result_in(std::vector<T>& values) {
  return {values.data(), type_of<T>(), {}, {}};
}

TEST_P(Pairwise, DistancesAndTheLeastOfThem) {
  for_each_size({Type::kF32, Type::kF64, Type::kF16},
                [](const TwoClouds& two, int rows, int others) {
                  std::vector<float> got(rows * others);
                  const double least = pairwise::distances(two.problem, 2, result_in(got));
                  double expected = HUGE_VAL;
                  for (int i = 0; i < rows * others; ++i) {
                    ASSERT_EQ(got[i], static_cast<float>(two.distance(i / others, i % others)));
                    if (got[i] > 0) expected = std::min<double>(expected, got[i]);
                  }
                  ASSERT_EQ(static_cast<float>(least), expected);
                });
}

// (y * y, y) is just under y * y + 1/2 from the origin, and (y * y - 1, y) just over y * y - 1/2.
// Both round to y * y, where floats are 1 apart. Scaled down, so are all the subnormal ones.
TEST_P(Pairwise, DistancesNearlyHalfwayBetweenTwoFloats) {
  for (const auto& [first, scale] : {std::pair{3000, 1.F}, {3000, 0x1p70F}, {1800, 0x1p-149F}}) {
    for (const int64_t width : {2, 9}) {
      constexpr int64_t kCount = 2000;
      std::vector<float> points(kCount * width);
      std::vector<float> expected(kCount);
      for (int64_t i = 0; i < kCount; ++i) {
        const int64_t y = first + (i / 2);
        points[i * width] = static_cast<float>((y * y) - (i % 2)) * scale;
        points[(i * width) + 1] = static_cast<float>(y) * scale;
        expected[i] = static_cast<float>(y * y) * scale;
      }
      constexpr int64_t kOrigins = 12;
      std::vector<float> origins(kOrigins * width);
      std::vector<float> got(kOrigins * kCount);
      const std::array<int64_t, 2> strides{width, 1};
      pairwise::distances({{},
                           {origins.data(), Type::kF32, std::array{kOrigins, width}, strides},
                           {points.data(), Type::kF32, std::array{kCount, width}, strides}},
                          2, result_in(got));
      for (size_t i = 0; i < got.size(); ++i) ASSERT_EQ(got[i], expected[i % kCount]) << i;
    }
  }
}

TEST_P(Pairwise, DistancesAboveTheDiagonal) {
  const Fenced memory;
  for (const int64_t rows : {2, 13, 300}) {
    const Cloud x(memory, rows, 11, Type::kF32);
    const TwoClouds two{x, x, {{}, x.matrix, x.matrix}};
    std::vector<float> got(rows * (rows - 1) / 2);
    pairwise::distances(two.problem, 2, result_in(got), pairwise::Pairs::kAboveDiagonal);
    for (int64_t i = 0, place = 0; i < rows; ++i) {
      for (int64_t j = i + 1; j < rows; ++j)
        ASSERT_EQ(got[place++], static_cast<float>(two.distance(i, j)));
    }
  }
}

TEST_P(Pairwise, GradientsOfSumsOfSizes) {
  for_each_size({Type::kF32}, [](const TwoClouds& two, int rows, int others) {
    const int64_t width = two.problem.width;
    const float weight = 3;
    const std::array<int64_t, 2> repeated{};
    const std::array<int64_t, 2> pairs{rows, others};
    const Array weights(&weight, Type::kF32, pairs, repeated);
    std::vector<float> got(rows * width);
    pairwise::distance_gradient(two.problem, 1, weights, weights, result_in(got));
    for (int64_t i = 0; i < rows * width; ++i) {
      float expected = 0;
      for (int j = 0; j < others; ++j)
        expected +=
            weight * std::clamp(two.a.at(i / width, i % width) - two.b.at(j, i % width), -1., 1.);
      ASSERT_EQ(got[i], expected);
    }
  });
}

TEST_P(Pairwise, NearestRowsAreTheHeadOfAStableSort) {
  const auto check = [](const TwoClouds& two, int rows, int others) {
    for (const Metric metric : {Metric::kDistance, Metric::kDot}) {
      const int k = std::min(others, metric == Metric::kDot ? 40 : 3);
      std::vector<float> values(rows * k);
      std::vector<int64_t> indices(rows * k);
      pairwise::nearest(two.problem, metric, k, result_in(values), indices.data());
      const float sign = metric == Metric::kDot ? -1 : 1;
      for (int i = 0; i < rows; ++i) {
        std::vector<std::pair<float, int64_t>> all(others);
        for (int j = 0; j < others; ++j)
          all[j] = {metric == Metric::kDot ? -two.dot(i, j) : two.distance(i, j), j};
        std::ranges::sort(all);
        for (int n = 0; n < k; ++n)
          ASSERT_EQ(std::pair(sign * values[(i * k) + n], indices[(i * k) + n]), all[n]);
      }
    }
  };
  for_each_size({Type::kF32, Type::kF64, Type::kBF16, Type::kI8}, check);
  for_each_size({Type::kF32}, check, 0x1p-70F);  // Defeats the screen.
}

TEST_P(Pairwise, TheInstructionSetMayChangeDuringACall) {
  const Fenced memory;
  const Cloud x(memory, 300, 20, Type::kF32);
  const pairwise::Problem problem{{}, x.matrix, x.matrix};
  const auto run = [&] {
    std::vector<float> distances(300 * 300);
    std::vector<float> slopes(300 * 20);
    std::vector<float> values(300 * 5);
    std::vector<int64_t> indices(values.size());
    const std::array<int64_t, 2> strides{300, 1};
    const std::array<int64_t, 2> pairs{300, 300};
    const Array weights(distances.data(), Type::kF32, pairs, strides);
    pairwise::distances(problem, 2, result_in(distances));
    pairwise::distance_gradient(problem, 1, weights, weights, result_in(slopes));
    pairwise::nearest(problem, Metric::kDistance, 5, result_in(values), indices.data());
    return std::tuple(distances, slopes, indices);
  };
  const auto expected = run();
  const std::jthread switcher([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      for (const std::string& isa : available_isas()) set_isa(isa);
    }
  });
  for (int round = 0; round < 5; ++round) ASSERT_TRUE(run() == expected);
}

TEST_P(Pairwise, BitsAreTheSameOnEveryMachine) {
  uint64_t checksum = 0;
  const auto take_in = [&](const std::vector<double>& values) {
    for (const double x : values)
      checksum = (std::rotl(checksum, 7) ^ std::bit_cast<uint64_t>(x)) * 0x100000001b3;
  };
  const auto add = [&](const TwoClouds& two, int rows, int others) {
    std::vector<double> values(rows * others);
    for (const double p : {2.0, 1.0, 2.7}) {
      pairwise::distances(two.problem, p, result_in(values));
      take_in(values);
    }
    std::vector<int64_t> indices(values.size());
    pairwise::nearest(two.problem, Metric::kCosine, 1, result_in(values), indices.data());
    take_in(values);
  };
  for_each_size({Type::kF32}, add, 0.37F);
  EXPECT_EQ(checksum, 11834216585989058U);
}

}  // namespace
}  // namespace mylib::testing
