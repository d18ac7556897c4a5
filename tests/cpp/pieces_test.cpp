// Checks and counts. Buffers have their exact size, so that AddressSanitizer sees any byte too
// many.
#include <algorithm>
#include <cmath>

#include "mylib/index/index.h"
#include "mylib/map/map.h"
#include "problem.h"
#include "support.h"

namespace mylib::testing {
namespace {

using Pieces = OnEachIsa;
INSTANTIATE_TEST_SUITE_P(, Pieces, ::testing::ValuesIn(available_isas()), parameter_name);

// On the edges of a batch and of a box, and enough for threads.
constexpr std::array kLengths{1, 2, 63, 64, 65, 127, 4097, 16385, 200'001};

template <class T>
Array array_of(std::vector<T>& memory, const Sizes& sizes, const Sizes& strides,
               Type type = type_of<T>()) {
  return {reinterpret_cast<char*>(memory.data()), type, sizes, strides};
}

TEST_P(Pieces, MarksAndVerdictsAgreeWithAPlainLoop) {
  for (const Type type : {Type::kF64, Type::kF32, Type::kBF16, Type::kF16, Type::kU8, Type::kI16}) {
    for (const int64_t n : kLengths) {
      Problem problem({n}, 0, type);
      std::vector<uint8_t> marks(n);
      const Array a = problem.call.inputs[0];
      const Array b(problem.b.data(), type, a.sizes, a.strides);
      const Array output = array_of(marks, problem.sizes, problem.strides, Type::kBool);
      for (const double absolute : {0, 30, 100}) {
        const map::Tolerance tolerance{0, absolute, false};
        map::is_close({a.sizes, {a, b}, output}, tolerance);
        for (int64_t i = 0; i < n; ++i)
          ASSERT_EQ(marks[i], std::abs(problem.values[i] - problem.values[n - 1 - i]) <= absolute);
        bool all = false;
        map::all_close({a.sizes, {a, b}}, tolerance, all);
        ASSERT_EQ(all, std::ranges::count(marks, 0) == 0);
      }
    }
  }
}

TEST_P(Pieces, EveryElementOfACropIsVisitedOnce) {
  const Sizes stored{5, 40, 3, 300};
  for (const Sizes& sizes : {Sizes{5, 39, 2, 299}, Sizes{4, 39, 2, 3}, Sizes{5, 40, 3, 17}}) {
    Problem problem(stored, 0, Type::kI32);
    std::vector<int64_t> expected(100);
    for (int64_t i = 0; i < std::ssize(problem.values); ++i) {
      bool inside = true;
      for (size_t d = 0; d < sizes.size(); ++d)
        inside &= i / problem.strides[d] % stored[d] < sizes[d];
      expected[static_cast<size_t>(problem.values[i])] += inside ? 1 : 0;
    }
    std::vector<int64_t> counts(100);
    index::count_labels(problem.call.inputs[0].viewed(sizes, problem.strides), counts);
    ASSERT_EQ(counts, expected);
  }
}

TEST_P(Pieces, BinsAgreeWithAPlainLoop) {
  for (const Type type : {Type::kF64, Type::kF32, Type::kBF16, Type::kF16}) {
    for (const int64_t n : kLengths) {
      Problem problem({n}, 0, type);
      std::vector<int64_t> expected(17);
      for (const float x : problem.values)
        ++expected[x < 8 || x > 72 ? 16 : std::min(static_cast<int>(x - 8) / 4, 15)];
      std::vector<int64_t> counts(17);
      index::count_in_bins(problem.call.inputs[0], 8, 72, counts);
      ASSERT_EQ(counts, expected);
    }
  }
}

TEST_P(Pieces, OneBadElementIsFoundAmongManyArrays) {
  const Sizes unit{1};
  std::vector<Sizes> sizes;
  std::vector<std::vector<float>> arrays;
  std::vector<map::Problem> problems;
  for (const int64_t n : kLengths) {
    sizes.push_back({n});
    arrays.emplace_back(n, 3e38F);
  }
  problems.reserve(arrays.size());
  for (size_t k = 0; k < arrays.size(); ++k)
    problems.push_back({sizes[k], {array_of(arrays[k], sizes[k], unit)}});
  bool all = false;
  map::all_finite(problems, all);
  EXPECT_TRUE(all);
  for (std::vector<float>& array : arrays) {
    for (const size_t i : {size_t{0}, array.size() / 2, array.size() - 1}) {
      array[i] = NAN;
      map::all_finite(problems, all);
      EXPECT_FALSE(all);
      array[i] = 0;
    }
  }
}

}  // namespace
}  // namespace mylib::testing
