// Scans against plain loops. Inputs touch a guard page, and results have their exact size.
#include "mylib/scan/scan.h"

#include <cmath>
#include <random>

#include "fenced.h"
#include "mylib/copy/kernels/convert.h"
#include "support.h"

namespace mylib::testing {
namespace {

using scan::Rule;
using Scans = OnEachIsa;
INSTANTIATE_TEST_SUITE_P(, Scans, ::testing::ValuesIn(available_isas()), parameter_name);

using Shape = std::array<int64_t, 3>;  // The rows lie along the second.

double combine(Rule rule, double total, double term) {
  if (rule == Rule::kSum) return total + term;
  if (rule == Rule::kProduct) return total * term;
  if (rule == Rule::kLogSumExp) return std::log(std::exp(total) + std::exp(term));
  return rule == Rule::kMaximum ? std::max(total, term) : std::min(total, term);
}

void expect_scan(const Fenced& memory, Rule rule, Type type, const Shape& sizes, bool in_place) {
  const bool is_extreme = rule == Rule::kMaximum || rule == Rule::kMinimum;
  const int64_t count = sizes[0] * sizes[1] * sizes[2];
  const Shape strides{sizes[1] * sizes[2], sizes[2], 1};
  std::minstd_rand random(count);
  std::vector<float> terms(count);
  for (float& term : terms) {
    term = static_cast<float>(random() % 21) - 10;
    if (rule == Rule::kProduct) term = term < 0 ? -1 : 1;
  }
  char* input = memory.place(count * size_of(type), /*at_end=*/true);
  copy::convert(input, type, reinterpret_cast<char*>(terms.data()), Type::kF32, count);
  std::vector<char> apart(count * size_of(type));
  std::vector<int64_t> indices(count);
  char* values = in_place && !is_extreme ? input : apart.data();
  scan::run({{input, type, sizes, strides},
             1,
             {values, type, sizes, strides},
             is_extreme ? Array(indices.data(), Type::kI64, sizes, strides) : Array()},
            rule);

  std::vector<double> got(count);
  std::vector<double> want(terms.begin(), terms.end());
  copy::convert(reinterpret_cast<char*>(got.data()), Type::kF64, values, type, count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t step = i / sizes[2] % sizes[1];
    if (step > 0) want[i] = combine(rule, want[i - sizes[2]], terms[i]);
    const bool near = std::abs(got[i] - want[i]) <= (rule == Rule::kLogSumExp ? 2e-6 : 0);
    const bool named =
        !is_extreme || indices[i] == (terms[i] == want[i] ? step : indices[i - sizes[2]]);
    if (!near || !named) FAIL() << ::testing::PrintToString(sizes) << " at " << i;
  }
}

void expect_scans(std::span<const Shape> shapes) {
  const Fenced memory;
  for (const Rule rule :
       {Rule::kSum, Rule::kProduct, Rule::kLogSumExp, Rule::kMaximum, Rule::kMinimum}) {
    for (const Type type : {Type::kF32, Type::kF64, Type::kI64, Type::kI32}) {
      if (rule == Rule::kLogSumExp && !is_floating(type)) continue;
      for (size_t i = 0; i < shapes.size(); ++i)
        expect_scan(memory, rule, type, shapes[i], i % 2 == 0);
    }
  }
}

TEST_P(Scans, RowsAndColumnsAtTheEdgesOfVectors) {
  std::vector<Shape> shapes;
  for (const int64_t size : {1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65}) {
    for (const Shape& shape :
         {Shape{5, size, 1}, {37, size, 1}, {1, 9, size}, {11, size, 3}, {size, 3, 9}})
      shapes.push_back(shape);
  }
  expect_scans(shapes);
}

TEST_P(Scans, TilesAndBands) {
  expect_scans(std::to_array<Shape>(
      {{2, 1024, 1}, {9, 1025, 1}, {1, 2049, 3}, {1, 9, 1025}, {1027, 5, 1}, {1, 1030, 9}}));
}

TEST_P(Scans, ThreadsShareRowsStepsOrBands) {
  expect_scans(std::to_array<Shape>(
      {{1, 270'001, 1}, {1, 90'001, 3}, {1, 1051, 257}, {1, 3, 22'001}, {66, 1001, 1}}));
}

}  // namespace
}  // namespace mylib::testing
