// Selection against a sort. Inputs touch a guard page, and results have their exact size.
#include "mylib/order/order.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "fenced.h"
#include "mylib/copy/kernels/convert.h"
#include "mylib/order/sampling.h"
#include "support.h"

namespace mylib::testing {
namespace {

using Order = OnEachIsa;
INSTANTIATE_TEST_SUITE_P(, Order, ::testing::ValuesIn(available_isas()), parameter_name);

using Values = std::vector<float>;
using Places = std::vector<int64_t>;

// Rows that all have the same values, one after the other or as columns.
class Matrix {
 public:
  Matrix(const Fenced& memory, const Values& row, Type type, int64_t count = 1,
         bool columns = false)
      : row_(row),
        sizes_{count, std::ssize(row)},
        strides_{columns ? 1 : sizes_[1], columns ? count : 1} {
    Values all(count * row.size());
    for (int64_t i = 0; i < std::ssize(all); ++i) all[i] = row[columns ? i / count : i % sizes_[1]];
    char* data = memory.place(std::ssize(all) * size_of(type), /*at_end=*/row.size() % 4 != 2);
    copy::convert(data, type, reinterpret_cast<char*>(all.data()), Type::kF32, std::ssize(all));
    input = {data, type, sizes_, strides_};
  }
  Matrix(const Matrix&) = delete;
  Matrix& operator=(const Matrix&) = delete;

  Places sorted_places(bool descending = false) const {
    Places places(row_.size());
    std::iota(places.begin(), places.end(), 0);
    std::ranges::sort(places, {},
                      [&](int64_t i) { return std::pair(descending ? -row_[i] : row_[i], i); });
    return places;
  }

  // Runs select(problem), which must give these places in every row.
  template <class F>
  void expect(const Places& places, const F& select) const {
    const std::array sizes{sizes_[0], std::ssize(places)};
    const std::array strides{std::ssize(places), int64_t{1}};
    Places indices(sizes_[0] * places.size());
    std::vector<char> values(indices.size() * size_of(input.type));
    select(order::Problem{input,
                          only(1),
                          {values.data(), input.type, sizes, strides},
                          {indices.data(), Type::kI64, sizes, strides},
                          1});
    Values wide(indices.size());
    copy::convert(reinterpret_cast<char*>(wide.data()), Type::kF32, values.data(), input.type,
                  std::ssize(wide));
    for (size_t i = 0; i < indices.size(); ++i) {
      ASSERT_EQ(indices[i], places[i % places.size()]) << sizes_[0] << " x " << sizes_[1];
      ASSERT_EQ(wide[i], row_[indices[i]]);
    }
  }

  void expect_top(int64_t k, bool greatest) const {
    Places head = sorted_places(greatest);
    head.resize(k);
    expect(head, [&](const auto& problem) { order::top(problem, k, greatest); });
  }

  void expect_quantiles(const std::vector<double>& q) const {
    const Places all = sorted_places();
    Places places;
    places.reserve(q.size());
    for (const double each : q) places.push_back(all[static_cast<size_t>(each * (sizes_[1] - 1))]);
    expect(places, [&](const auto& problem) { order::quantile_elements(problem, {q}); });

    // Without indices, and half way to the next element.
    const std::array sizes{sizes_[0], std::ssize(q)};
    const std::array strides{std::ssize(q), int64_t{1}};
    std::vector<double> got(sizes_[0] * q.size());
    order::quantiles({input, only(1), {got.data(), Type::kF64, sizes, strides}, {}, 1},
                     {q, order::Interpolation::kMidpoint});
    for (size_t i = 0; i < got.size(); ++i) {
      const auto upper = static_cast<size_t>(std::ceil(q[i % q.size()] * (sizes_[1] - 1)));
      ASSERT_EQ(got[i], (row_[places[i % q.size()]] + row_[all[upper]]) / 2);
    }
  }

  Array input;

 private:
  Values row_;
  std::array<int64_t, 2> sizes_;
  std::array<int64_t, 2> strides_;
};

// Whole numbers below `limit`.
Values noise(int64_t length, int limit) {
  std::minstd_rand random(length);
  Values values(length);
  for (float& value : values) value = static_cast<float>(random() % limit);
  return values;
}

TEST_P(Order, ShortRowsOfEveryLength) {
  const Fenced memory;
  for (const Type type : {Type::kF32, Type::kF64, Type::kBF16, Type::kU8}) {
    for (int64_t length = 1; length <= 200; length += length < 70 ? 1 : 9) {
      for (const int64_t count : {2, 203}) {
        const Matrix matrix(memory, noise(length, 100), type, count, length % 3 == 0);
        matrix.expect_top(1 + (length / 20), length % 2 == 0);
        matrix.expect_top(length, false);
        matrix.expect_quantiles({0.5, 0, 1});
      }
    }
  }
}

TEST_P(Order, LongRowsAndColumnsWithThreads) {
  const Fenced memory;
  for (const Type type : {Type::kF32, Type::kI64, Type::kI16, Type::kU8}) {
    for (const int64_t length : {4097, 16'384, 16'386, 140'001}) {
      for (const int64_t count : {1, 3}) {
        const Matrix matrix(memory, noise(length, type == Type::kU8 ? 3 : 30'000), type, count,
                            true);
        for (const int64_t k : {int64_t{7}, length / 10, length / 2})
          matrix.expect_top(k, k % 2 == 0);
        matrix.expect_quantiles({0.5});
        matrix.expect_quantiles({0, 0.1, 0.3, 0.5, 0.7, 0.9});
      }
    }
  }
}

// Around the size of each network, and of a row that is sorted whole.
TEST_P(Order, SortsOfEveryLength) {
  const Fenced memory;
  for (const Type type : {Type::kF32, Type::kF64, Type::kI16}) {
    for (int64_t edge = 2; edge <= 2 * order::kMostArranged; edge *= 2) {
      for (const int64_t length : {edge - 1, edge, edge + 1}) {
        const Matrix matrix(memory, noise(length, length % 2 == 0 ? 30'000 : 20), type, 3,
                            length > edge);
        matrix.expect_top(length, length == edge);
      }
    }
  }
}

// Each power of 2 has a cluster of its own, so that a digit tells few of the keys apart.
TEST_P(Order, SortsOfKeysAtEveryScale) {
  const Fenced memory;
  for (const int64_t length : {300, 16'000, 200'003}) {
    Values row = noise(length, 1 << 12);
    for (int64_t i = 0; i < length; ++i)
      row[i] = std::ldexp(row[i] + (i % 5 == 0 ? -4096.0F : 4096.0F), i % 50 < 4 ? i / 50 % 48 : 0);
    for (const Type type : {Type::kF32, Type::kF64, Type::kI64})
      Matrix(memory, row, type).expect_top(length, type == Type::kF64);
    std::ranges::sort(row);
    Matrix(memory, row, Type::kF32).expect_top(length, false);
  }
}

// The places of a long row that the sample of an attempt looks at.
Places sampled_places(const Fenced& memory, int64_t length, int attempt) {
  Values own(length);
  std::iota(own.begin(), own.end(), 0.0F);
  const Matrix matrix(memory, own, Type::kI64);
  const order::Sampling sampling(length, attempt);
  Places places(sampling.size() + order::kPadding);
  sampling.take(places.data(), order::Rows({matrix.input, ~DimSet{0}, {}}, true), 0, {Type::kI64});
  places.resize(sampling.size());
  return places;
}

TEST_P(Order, SamplesThatAreFooledOnlyCostTime) {
  constexpr int64_t kLength = 140'001;
  const Fenced memory;
  // Outliers on one side make a bracket miss, and on both they make it overflow.
  for (const bool both_sides : {false, true}) {
    Values row = noise(kLength, 9000);
    for (int attempt = 0; attempt < 10; ++attempt) {
      for (const int64_t i : sampled_places(memory, kLength, attempt))
        row[i] = (both_sides && i % 2 == 0 ? 20'000 : -20'000) + static_cast<float>(i % 1000);
    }
    for (const Type type : {Type::kF32, Type::kI16}) {
      const Matrix matrix(memory, row, type, 2, true);
      matrix.expect_quantiles({0.5});
      matrix.expect_top(kLength / 5, false);
    }
  }
}

// Gives the least values to the places that each next pivot is taken from.
TEST_P(Order, PivotsThatAreFooledOnlyCostTime) {
  constexpr float kUnset = 1e6;
  Values row(2000, kUnset);
  Places left(row.size());
  std::iota(left.begin(), left.end(), 0);
  float next = 0;
  for (int cut = 0; cut < 50; ++cut) {
    Values sample;
    for (size_t i = 0; i < 16; ++i) {
      float& value = row[left[left.size() * ((i * 256) + (i * i * 157 % 256)) >> 12]];
      if (value == kUnset) value = next++;
      sample.push_back(value);
    }
    std::ranges::sort(sample);
    std::erase_if(left, [&](int64_t i) { return row[i] < sample[8]; });
  }
  for (float& value : row) value = value == kUnset ? next++ : value;
  const Fenced memory;
  const Matrix matrix(memory, row, Type::kF32);
  matrix.expect_quantiles({0.5});
  matrix.expect_top(std::ssize(row), false);
}

TEST_P(Order, NonzeroListsEveryCoordinate) {
  const Fenced memory;
  for (const Type type : {Type::kBool, Type::kF16, Type::kF32, Type::kI64}) {
    for (const int64_t length : {1, 21, 22, 64, 5462, 16'385, 100'002}) {
      Values row = noise(length, length % 2 == 0 ? 2 : 40);
      for (float& value : row) value = value == 1 ? 1 : 0;
      const Matrix matrix(memory, row, type, 3, type == Type::kF16);
      Places expected;
      for (const int dim : {0, 1}) {
        for (int64_t i = 0; i < 3 * length; ++i) {
          if (row[i % length] != 0) expected.push_back(dim == 0 ? i / length : i % length);
        }
      }
      Places got;
      order::nonzero(matrix.input, [&](int64_t count) {
        got.resize(2 * count);
        return got.data();
      });
      ASSERT_EQ(got, expected);
    }
  }
}

}  // namespace
}  // namespace mylib::testing
