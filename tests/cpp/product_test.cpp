// Products against plain loops. Each operand ends at a guard page, and has NaN in its gaps.
#include "mylib/product/product.h"

#include <bit>
#include <cmath>
#include <random>

#include "fenced.h"
#include "mylib/copy/kernels/convert.h"
#include "support.h"

namespace mylib::testing {
namespace {

using Products = OnEachIsa;
INSTANTIATE_TEST_SUITE_P(, Products, ::testing::ValuesIn(available_isas()), parameter_name);

using Triple = std::array<int64_t, 3>;
using Sides = std::array<int64_t, 4>;  // The batch, the rows, the depth and the columns.
constexpr std::array kFloats{Type::kF32, Type::kF64, Type::kBF16, Type::kF16};

// The last two repeat their elements, and so are not for results.
enum class Lying : uint8_t { kDense, kTransposed, kCropped, kStepped, kShared, kOneRow };

Triple strides_of(const Triple& sizes, Lying lying) {
  const int64_t each = sizes[1] * sizes[2];
  switch (lying) {
    case Lying::kTransposed:
      return {each, 1, sizes[1]};
    case Lying::kCropped:
      return {each + sizes[1] + 3, sizes[2] + 1, 1};
    case Lying::kStepped:
      return {2 * each, 2 * sizes[2], 2};
    case Lying::kShared:
      return {0, sizes[2], 1};
    case Lying::kOneRow:
      return {0, 0, 1};
    default:
      return {each, sizes[2], 1};
  }
}

std::vector<double> read(const char* from, Type type, int64_t count) {
  std::vector<double> values(count);
  copy::convert(reinterpret_cast<char*>(values.data()), Type::kF64, from, type, count);
  return values;
}

struct Operand {
  Type type;
  Triple sizes;
  Triple strides;
  std::vector<double> values;
  char* data;

  Operand(const Fenced& memory, Type element, const Triple& shape, Lying lying, const auto& draw)
      : type(element),
        sizes(shape),
        strides(strides_of(shape, lying)),
        values(place(shape[0] - 1, shape[1] - 1, shape[2] - 1) + 1, NAN),
        data(memory.place(std::ssize(values) * size_of(type), /*at_end=*/true)) {
    for_each([&](int64_t b, int64_t i, int64_t j) { values[place(b, i, j)] = draw(); });
    write(data);
  }

  int64_t place(int64_t b, int64_t i, int64_t j) const {
    return (b * strides[0]) + (i * strides[1]) + (j * strides[2]);
  }
  void for_each(const auto& f) const {
    for (int64_t b = 0; b < sizes[0]; ++b) {
      for (int64_t i = 0; i < sizes[1]; ++i) {
        for (int64_t j = 0; j < sizes[2]; ++j) f(b, i, j);
      }
    }
  }
  void write(char* to) const {
    copy::convert(to, type, reinterpret_cast<const char*>(values.data()), Type::kF64,
                  std::ssize(values));
  }
  Array array() const { return {data, type, sizes, strides}; }
};

class Trials {
 public:
  // Small integers, whose sums are exact. The layouts, the bias and the factors are drawn.
  void expect_product(const Sides& sides, Type type, bool is_dense) {
    const auto [batch, rows, depth, columns] = sides;
    const auto draw = [&] { return static_cast<double>(random_() % 5) - 2; };
    const auto lying = [&](int kinds) {
      return static_cast<Lying>(is_dense ? 0 : std::max(pick(kinds + 2) - 2, 0));
    };
    const Operand left(memory_[0], type, {batch, rows, depth}, lying(6), draw);
    const Operand right(memory_[1], type, {batch, depth, columns}, lying(6), draw);
    Operand result(memory_[2], type, {batch, rows, columns}, lying(4), draw);
    const Operand apart(memory_[3], type, result.sizes, lying(6), draw);
    const Operand* bias = std::array<const Operand*, 4>{nullptr, nullptr, &apart, &result}[pick(4)];
    const double beta = pick(2) == 0 ? 1 : -2;
    const double alpha = pick(3) == 0 ? 0.5 : 1;
    product::multiply({result.array(), left.array(), right.array(),
                       bias == nullptr ? Array() : bias->array(), beta, alpha});

    result.for_each([&, depth = depth](int64_t b, int64_t i, int64_t j) {
      const double* row = &left.values[left.place(b, i, 0)];
      const double* column = &right.values[right.place(b, 0, j)];
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += row[k * left.strides[2]] * column[k * right.strides[1]];
      const double added = bias == nullptr ? 0 : beta * bias->values[bias->place(b, i, j)];
      result.values[result.place(b, i, j)] = (alpha * sum) + added;
    });
    const int64_t count = std::ssize(result.values);
    std::vector<char> rounded(count * size_of(type));
    result.write(rounded.data());
    const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
    ASSERT_TRUE(
        std::ranges::equal(read(result.data, type, count), read(rounded.data(), type, count), same))
        << ::testing::PrintToString(
               std::tuple(sides, index_of(type), left.strides, right.strides, result.strides));
  }

  // In each type, once dense and then in some other layouts.
  void expect_products(const Sides& sides, int others, std::span<const Type> types = kFloats) {
    for (const Type type : types) {
      for (int round = 0; round <= others; ++round) expect_product(sides, type, round == 0);
    }
  }

  // Of a product that rounds.
  uint64_t checksum(const Sides& sides, Type type, Lying lying) {
    const auto [batch, rows, depth, columns] = sides;
    const auto draw = [&] { return (static_cast<double>(random_() % 2001) - 1000) / 777; };
    const Operand left(memory_[0], type, {batch, rows, depth}, Lying::kDense, draw);
    const Operand right(memory_[1], type, {batch, depth, columns}, lying, draw);
    const Operand result(memory_[2], type, {batch, rows, columns}, Lying::kDense, draw);
    product::multiply({result.array(), left.array(), right.array(), result.array(), 0.3, 1.7});
    uint64_t sum = 0;
    for (const double x : read(result.data, type, std::ssize(result.values)))
      sum = (std::rotl(sum, 7) ^ std::bit_cast<uint64_t>(x)) * 0x100000001b3;
    return sum;
  }

 private:
  int pick(int count) { return static_cast<int>(random_() % count); }

  std::array<Fenced, 4> memory_;
  std::minstd_rand random_;
};

constexpr std::array kHalves{Type::kBF16, Type::kF16};

TEST_P(Products, TinyMatricesOfEverySize) {
  Trials trials;
  for (int64_t depth = 1; depth <= 8; ++depth) {
    for (int64_t columns = 1; columns <= 8; ++columns) {
      for (const auto [batch, rows] : {std::array{1, 1}, {21, 1}, {9, 3}, {6, 4}, {2, 37}})
        trials.expect_products({batch, rows, depth, columns}, 1);
    }
  }
}

TEST_P(Products, PointsInSeveralBlocks) {
  Trials trials;
  for (const Sides& sides : std::to_array<Sides>(
           {{1, 5461, 3, 3}, {2, 2049, 4, 3}, {1025, 4, 4, 4}, {2731, 3, 3, 1}, {129, 8, 8, 8}}))
    trials.expect_products(sides, 3);
}

TEST_P(Products, PlanesAtTheEdgesOfVectorsAndTiles) {
  Trials trials;
  for (const int64_t points : {255, 256, 257, 271, 4097}) {
    for (const auto [rows, depth] : {std::array{1, 3}, {3, 3}, {4, 1}, {7, 5}, {8, 8}})
      trials.expect_products({1 + (points % 2), rows, depth, points}, 1);
  }
}

TEST_P(Products, AFewRowsAtTheEdgesOfVectors) {
  Trials trials;
  for (int64_t rows = 1; rows <= 16; ++rows) {
    for (const auto [depth, columns] :
         {std::array{9, 65}, {15, 17}, {16, 64}, {17, 3}, {31, 31}, {33, 49}, {64, 16}}) {
      trials.expect_products({1 + (rows % 2), rows, depth, columns}, 1);
      trials.expect_products({1, columns, depth, rows}, 0);
    }
  }
}

TEST_P(Products, AFewRowsInSeveralTilesOrPartsOfTheDepth) {
  Trials trials;
  for (const Sides& sides : std::to_array<Sides>({{1, 2, 2049, 67},
                                                  {1, 1, 33, 4161},
                                                  {1, 7, 513, 130},
                                                  {1, 1090, 20, 5},
                                                  {2, 3, 22'001, 3},
                                                  {1, 1, 4097, 21}}))
    trials.expect_products(sides, 3);
}

TEST_P(Products, PanelsAtTheEdgesOfTiles) {
  Trials trials;
  for (const Sides& sides : std::to_array<Sides>({{3, 17, 1, 17},
                                                  {1, 18, 127, 33},
                                                  {2, 23, 129, 64},
                                                  {1, 289, 9, 257},
                                                  {1, 19, 257, 97},
                                                  {1, 17, 4099, 18}}))
    trials.expect_products(sides, 2, kHalves);
}

TEST_P(Products, BitsAreTheSameOnEveryMachine) {
  for (const int threads : {1, 3}) {
    host_threads = threads;
    Trials trials;
    uint64_t checksum = 0;
    for (const Lying lying : {Lying::kDense, Lying::kTransposed}) {
      for (const Sides& sides : std::to_array<Sides>({{1, 9000, 3, 3},
                                                      {99, 4, 4, 4},
                                                      {9, 6, 6, 6},
                                                      {1, 3, 3, 301},
                                                      {1, 5, 1100, 131},
                                                      {1, 2, 9000, 11}})) {
        for (const Type type : kFloats)
          checksum = (checksum * 31) + trials.checksum(sides, type, lying);
      }
      for (const Type type : kHalves)
        checksum = (checksum * 31) + trials.checksum({1, 70, 140, 70}, type, lying);
    }
    EXPECT_EQ(checksum, 6472092640022093841U);
  }
}

}  // namespace
}  // namespace mylib::testing
