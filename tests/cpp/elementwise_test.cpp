// Programs and softmax against scalar code, with each array at a guard page.
#include <cmath>
#include <numbers>
#include <random>

#include "fenced.h"
#include "mylib/map/map.h"
#include "support.h"

namespace mylib::testing {
namespace {

using Elementwise = OnEachIsa;
INSTANTIATE_TEST_SUITE_P(, Elementwise, ::testing::ValuesIn(available_isas()), parameter_name);

// A matrix of small numbers, which may be broadcast to a larger one.
template <class T>
class Operand {
 public:
  // With a unit, they are up to 40 of those from 0.
  Operand(std::array<int64_t, 2> sizes, int seed, double unit = 0)
      : sizes_(sizes), strides_{sizes[1], 1} {
    const auto [rows, width] = sizes;
    std::minstd_rand random(seed);
    data_ = reinterpret_cast<T*>(memory_.place(rows * width * sizeof(T), /*at_end=*/true));
    for (int64_t i = 0; i < rows * width; ++i)
      data_[i] = static_cast<T>(unit == 0 ? static_cast<int>(random() % 4) - 1
                                          : (static_cast<int>(random() % 81) - 40) * unit);
  }

  T at(int64_t row, int64_t column) const {
    return data_[((row % sizes_[0]) * sizes_[1]) + (column % sizes_[1])];
  }
  Array array() const { return {reinterpret_cast<char*>(data_), type_of<T>(), sizes_, strides_}; }

 private:
  Fenced memory_;
  std::array<int64_t, 2> sizes_;
  std::array<int64_t, 2> strides_;
  T* data_;
};

using enum map::Function;
using map::Program;
using map::Value;

// Ends of batches, blocks and boxes, in rows that are read in place and in rows that are staged.
const std::vector<std::array<int64_t, 2>> kShapes{
    {1, 1}, {1, 63}, {1, 64}, {1, 65}, {3, 257}, {2, 1025}, {1, 16'385}, {30'001, 3}, {70, 300}};

// build(program, a, b, mask) must give expected(a, b, mask), also in place.
template <class T, class Out>
void check_elements(const auto& build, const auto& expected) {
  for (const std::array<int64_t, 2> sizes : kShapes) {
    for (const std::array<int64_t, 2> other : {sizes, {1, sizes[1]}, {sizes[0], 1}, {1, 1}}) {
      const Operand<T> a(sizes, 1);
      const Operand<T> b(other, 2);
      const Operand<bool> mask(sizes, 3);
      const Operand<Out> out(sizes, 4);
      const Operand<T> in_place(sizes, 1);
      const auto run = [&](const Array& first, const Array& to) {
        Program p(sizes);
        p.write(to, build(p, p.read(first), p.read(b.array()), p.read(mask.array())));
        p.run();
      };
      run(a.array(), out.array());
      run(in_place.array(), in_place.array());
      for (int64_t i = 0; i < sizes[0] * sizes[1]; ++i) {
        const auto at = [&](const auto& x) { return x.at(i / sizes[1], i % sizes[1]); };
        ASSERT_EQ(at(out), expected(at(a), at(b), at(mask))) << i << " of " << sizes[0];
        ASSERT_EQ(at(in_place), static_cast<T>(at(out))) << i << " of " << sizes[0];
      }
    }
  }
}

template <class T>
void check_type() {
  const auto of_two = [](map::Function function) {
    return [function](Program& p, Value a, Value b, Value) {
      return p.apply(function, a.type, {a, b});
    };
  };
  check_elements<T, bool>(of_two(kLessOrEqual), [](T a, T b, bool) { return a <= b; });
  check_elements<T, bool>(of_two(kUnequal), [](T a, T b, bool) { return a != b; });
  check_elements<T, T>(of_two(kSubtract), [](T a, T b, bool) { return a - b; });
  check_elements<T, T>([](Program& p, Value a, Value b,
                          Value mask) { return p.apply(kWhere, a.type, {b, a, mask}); },
                       [](T a, T b, bool mask) { return mask ? b : a; });
}

TEST_P(Elementwise, EachSizeOfElement) {
  check_type<int8_t>();
  check_type<int16_t>();
  check_type<float>();
  check_type<double>();
}

TEST_P(Elementwise, AChainOfMixedTypesKeepsEachValueUntilItsLastUse) {
  check_elements<float, double>(
      [](Program& p, Value a, Value b, Value mask) {
        const Value product = p.apply(kMultiply, Type::kBF16, {a, mask});
        Value sum = p.apply(kAdd, Type::kI64, {product, b});
        for (int i = 0; i < 5; ++i) sum = p.apply(kAdd, Type::kF64, {sum, sum});
        const Value rest = p.apply(kRemainder, Type::kI16, {sum, p.number(7, Type::kU8)});
        return p.apply(kSubtract, Type::kF32, {rest, product});
      },
      [](float a, float b, bool mask) {
        const int product = mask ? static_cast<int>(a) : 0;
        return ((((32 * (product + static_cast<int>(b))) % 7) + 7) % 7) - product;
      });
}

TEST_P(Elementwise, AValueThatIsWrittenStaysAValue) {
  const std::array<int64_t, 2> sizes{5000, 3};
  const Operand<float> x(sizes, 1);
  const Operand<float> squares(sizes, 2);
  const Operand<int32_t> cubes(sizes, 3);
  const Operand<float> copy(sizes, 4);
  Program p(sizes);
  const Value value = p.read(x.array());
  const Value square = p.apply(kMultiply, Type::kF32, {value, value});
  p.write(squares.array(), square);
  p.write(cubes.array(), p.apply(kMultiply, Type::kF32, {square, value}));
  p.write(copy.array(), square);
  p.run();
  for (int64_t i = 0; i < sizes[0]; ++i) {
    ASSERT_EQ(squares.at(i, 2), x.at(i, 2) * x.at(i, 2));
    ASSERT_EQ(copy.at(i, 2), squares.at(i, 2));
    ASSERT_EQ(cubes.at(i, 2), std::pow(x.at(i, 2), 3));
  }
}

TEST_P(Elementwise, AProgramRefusesWhatItCannotRun) {
  const std::array<int64_t, 2> sizes{2, 2};
  const Operand<float> x(sizes, 1);
  Program p(sizes);
  const Value value = p.read(x.array());
  EXPECT_THROW(p.apply(kAnd, Type::kF32, {value, value}), std::invalid_argument);
  EXPECT_THROW(p.apply(kAdd, Type::kF32, {value}), std::invalid_argument);
  for (size_t k = 1; k < map::kMostArrays; ++k) p.read(x.array());
  EXPECT_THROW(p.read(x.array()), std::length_error);
}

template <class T>
void check_function(map::Function function, long double (*exact)(long double, long double),
                    int arguments) {
  const std::array<int64_t, 2> sizes{1, 333};
  const Operand<T> x(sizes, 1, 0.173);
  const Operand<T> y(sizes, 2, 0.311);
  const Operand<T> out(sizes, 3);
  Program p(sizes);
  const Value a = p.read(x.array());
  const Value b = p.read(y.array());
  const Type type = a.type;
  if (arguments == 1) p.write(out.array(), p.apply(function, type, {a}));
  if (arguments == 2) p.write(out.array(), p.apply(function, type, {a, b}));
  if (arguments == 3) p.write(out.array(), p.apply(function, type, {a, b, p.number(0, type)}));
  p.run();
  for (int64_t i = 0; i < sizes[1]; ++i) {
    const long double want = exact(x.at(0, i), y.at(0, i));
    const T got = out.at(0, i);
    const bool is_near =
        std::abs(got - want) <= 2 * std::numeric_limits<T>::epsilon() * std::abs(want);
    ASSERT_TRUE(std::isfinite(want) ? is_near
                                    : got == want || (std::isnan(got) && std::isnan(want)))
        << static_cast<int>(function) << " of " << x.at(0, i) << ", " << y.at(0, i) << " is "
        << got;
  }
}

TEST_P(Elementwise, FunctionsAreWithinTwoRoundingsOfTheCLibrarys) {
  using Real = long double;
  const auto check = [](auto... arguments) {
    check_function<float>(arguments...);
    check_function<double>(arguments...);
  };
  check(kExp, [](Real x, Real) { return std::exp(x); }, 1);
  check(kExpm1, [](Real x, Real) { return std::expm1(x); }, 1);
  check(kLog, [](Real x, Real) { return std::log(x); }, 1);
  check(kLog1p, [](Real x, Real) { return std::log1p(x); }, 1);
  check(kSine, [](Real x, Real) { return std::sin(x); }, 1);
  check(kTanh, [](Real x, Real) { return std::tanh(x); }, 1);
  check(kErf, [](Real x, Real) { return std::erf(x); }, 1);
  check(kGelu, [](Real x, Real) { return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<Real>); }, 1);
  check(kArctangent, [](Real y, Real x) { return std::atan2(y, x); }, 2);
  check(kHypotenuse, [](Real x, Real y) { return std::hypot(x, y); }, 2);
  check(kFmod, [](Real x, Real y) { return std::fmod(x, y); }, 2);
  check(kPower, [](Real x, Real y) { return std::pow(x, y); }, 3);
}

template <class T>
void check_lines(int64_t outer, int64_t length, int64_t inner) {
  const std::array<int64_t, 2> sizes{outer, length * inner};
  const Operand<T> x(sizes, 1);
  const Operand<T> y(sizes, 2);
  const Operand<T> slope(sizes, 3);
  const char* input = x.array().data;
  map::normalize(
      {map::LineRule::kSoftmax, type_of<T>(), {input}, y.array().data, outer, length, inner});
  map::normalize({map::LineRule::kSoftmaxGradient,
                  type_of<T>(),
                  {input, y.array().data},
                  slope.array().data,
                  outer,
                  length,
                  inner});
  const double near = 8 * std::numeric_limits<T>::epsilon();
  for (int64_t line = 0; line < outer * inner; ++line) {
    const auto at = [&](const Operand<T>& of, int64_t i) -> long double {
      return of.at(line / inner, (i * inner) + (line % inner));
    };
    long double sum = 0;
    long double mean = 0;
    for (int64_t i = 0; i < length; ++i) {
      sum += std::exp(at(x, i));
      mean += at(x, i) * at(y, i);
    }
    for (int64_t i = 0; i < length; ++i) {
      ASSERT_LE(std::abs((at(y, i) * sum / std::exp(at(x, i))) - 1), near)
          << length << " by " << inner;
      ASSERT_LE(std::abs((at(slope, i) / at(y, i)) - (at(x, i) - mean)), near)
          << length << " by " << inner;
    }
  }
}

TEST_P(Elementwise, SoftmaxAtTheEdgesOfChunksAndStrips) {
  for (const int64_t length : {1, 8, 9, 31, 32, 33, 80, 145, 769}) {
    for (const int64_t inner : {1, 2, 31, 32, 63, 64, 65}) {
      const int64_t outer = 1 + (2500 / (length * inner));
      check_lines<float>(outer, length, inner);
      if (length * inner < 10'000) check_lines<double>(outer, length, inner);
    }
  }
}

}  // namespace
}  // namespace mylib::testing
