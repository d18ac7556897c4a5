// Some kernels read past the end of a row. Here every array touches a page that may not be read.
#include <algorithm>
#include <random>

#include "fenced.h"
#include "mylib/copy/kernels/convert.h"
#include "mylib/reduce/reduce.h"
#include "support.h"

namespace mylib::testing {
namespace {

using Edges = OnEachIsa;
INSTANTIATE_TEST_SUITE_P(, Edges, ::testing::ValuesIn(available_isas()), parameter_name);

// Rows of whole numbers below `limit`, with `gap` greater ones between them.
class Rows {
 public:
  Rows(const Fenced& memory, Type type, std::array<int64_t, 2> shape, int64_t gap, int limit,
       bool at_end)
      : sizes(shape), strides{shape[1] + gap, 1}, values_((shape[0] * strides[0]) - gap, 120) {
    std::minstd_rand random(values_.size() + limit);
    for (int64_t i = 0; i < sizes[0]; ++i) {
      for (int64_t j = 0; j < sizes[1]; ++j)
        values_[(i * strides[0]) + j] = static_cast<float>(random() % limit);
    }
    const int64_t count = std::ssize(values_);
    array = {memory.place(count * size_of(type), at_end), type, sizes, strides};
    copy::convert(array.data, type, reinterpret_cast<char*>(values_.data()), Type::kF32, count);
  }
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;

  // The elements behind a result.
  std::vector<float> line(int dim, int64_t result) const {
    std::vector<float> some(sizes[dim]);
    for (int64_t i = 0; i < sizes[dim]; ++i)
      some[i] = values_[(result * strides[1 - dim]) + (i * strides[dim])];
    return some;
  }

  std::array<int64_t, 2> sizes;
  std::array<int64_t, 2> strides;
  Array array;

 private:
  std::vector<float> values_;
};

std::vector<float> as_floats(const Array& array, int64_t count) {
  std::vector<float> floats(count);
  copy::convert(reinterpret_cast<char*>(floats.data()), Type::kF32, array.data, array.type, count);
  return floats;
}

class Bench {
 public:
  // Results have the types that kernels store by themselves.
  void check(Type type, std::array<int64_t, 2> sizes, int64_t gap, bool at_end) {
    SCOPED_TRACE(::testing::Message() << "type " << index_of(type) << ", " << sizes[0] << " x "
                                      << sizes[1] << ", gap " << gap << ", at end " << at_end);
    at_end_ = at_end;
    const Rows many(first_, type, sizes, gap, 100, at_end);
    // Their sums are exact in every type.
    const Rows bits(second_, type, sizes, gap, 2, at_end);
    const Type of_sums = is_floating(type) ? type : Type::kI64;
    const auto ones = [](const auto& line) { return std::ranges::count(line, 1); };
    for (const int dim : {0, 1}) {
      expect(reduce::amax, many, dim, type,
             [](const auto& line) { return std::ranges::max(line); });
      expect(reduce::argmax, many, dim, Type::kI64,
             [](const auto& line) { return std::ranges::max_element(line) - line.begin(); });
      expect(reduce::sum, bits, dim, of_sums, ones);
      expect(reduce::dot, bits, dim, of_sums, ones, 2);
    }
    if (is_floating(type)) check_map(bits);
  }

 private:
  void expect(auto reduction, const Rows& rows, int dim, Type type, auto of_line, int inputs = 1) {
    const std::array count{rows.sizes[1 - dim]};
    const std::array stride{int64_t{1}};
    reduce::Problem problem{rows.sizes, only(dim), {}, {}, {}};
    std::fill_n(problem.inputs.begin(), inputs, rows.array);
    problem.per_result[0] = {output_.place(count[0] * size_of(type), at_end_), type, count, stride};
    reduction(problem);
    std::vector<float> expected(count[0]);
    for (int64_t i = 0; i < count[0]; ++i)
      expected[i] = static_cast<float>(of_line(rows.line(dim, i)));
    ASSERT_EQ(as_floats(problem.per_result[0], count[0]), expected) << "over " << dim;
  }

  // Each row over its 1-norm.
  void check_map(const Rows& bits) {
    const auto [height, width] = bits.sizes;
    const std::array strides{width, int64_t{1}};
    const Type type = bits.array.type;
    const Array output{output_.place(height * width * size_of(type), at_end_), type, bits.sizes,
                       strides};
    reduce::normalize({bits.sizes, only(1), {bits.array}, {}, {output}}, 1, 1);
    const std::vector<float> got = as_floats(output, height * width);
    const float near = type == Type::kBF16 ? 0x1p-8F : (type == Type::kF16 ? 0x1p-11F : 0x1p-23F);
    for (int64_t i = 0; i < height; ++i) {
      const std::vector<float> line = bits.line(1, i);
      const float share = 1 / std::max(static_cast<float>(std::ranges::count(line, 1)), 1.0F);
      ASSERT_TRUE(std::ranges::equal(
          line, std::span(got).subspan(i * width, width),
          [&](float x, float y) { return std::abs((x * share) - y) <= near * share; }))
          << "row " << i;
    }
  }

  Fenced first_;
  Fenced second_;
  Fenced output_;
  bool at_end_ = false;
};

// Rows with positions are short up to 128 elements, and the others up to 64.
TEST_P(Edges, EveryRowLengthBetweenGuardPages) {
  Bench bench;
  for (const Type type :
       {Type::kF64, Type::kF32, Type::kBF16, Type::kF16, Type::kU8, Type::kI8, Type::kI32}) {
    for (int64_t length = 1; length <= 132; ++length) {
      // Whole strips, a strip and a tail, and too few rows for one.
      const int64_t rows = std::array{48, 37, 67, 5}[(length + index_of(type)) % 4];
      for (const bool at_end : {false, true}) {
        bench.check(type, {length < 18 ? 101 : rows, length}, 0, at_end);
        bench.check(type, {rows, length}, 1 + (length % 3), at_end);
      }
      if (HasFailure()) return;
    }
  }
}

}  // namespace
}  // namespace mylib::testing
