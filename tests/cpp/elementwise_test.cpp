// Comparisons, arithmetic and choices against scalar code, with each array at a guard page.
#include <random>

#include "fenced.h"
#include "mylib/map/map.h"
#include "support.h"

namespace mylib::testing {
namespace {

using Elementwise = OnEachIsa;
INSTANTIATE_TEST_SUITE_P(, Elementwise, ::testing::ValuesIn(available_isas()), parameter_name);

// A matrix of small numbers, or a row of them that is broadcast to one.
template <class T>
class Operand {
 public:
  Operand(int64_t rows, int64_t width, int seed) : sizes_{rows, width}, strides_{width, 1} {
    std::minstd_rand random(seed);
    data_ = reinterpret_cast<T*>(memory_.place(rows * width * sizeof(T), /*at_end=*/true));
    for (int64_t i = 0; i < rows * width; ++i)
      data_[i] = static_cast<T>(static_cast<int>(random() % 4) - 1);
  }

  T operator[](int64_t i) const { return data_[i % (sizes_[0] * sizes_[1])]; }
  Array array() const { return {reinterpret_cast<char*>(data_), type_of<T>(), sizes_, strides_}; }

 private:
  Fenced memory_;
  std::array<int64_t, 2> sizes_;
  std::array<int64_t, 2> strides_;
  T* data_;
};

// Calls run(problem), which must fill the output with expected(a, b, mask).
template <class T, class Out>
void check_elements(const auto& run, const auto& expected) {
  for (const std::array<int64_t, 2> sizes : {std::array<int64_t, 2>{1, 1}, {1, 65}, {30'001, 3}}) {
    for (const int64_t other_rows : {int64_t{1}, sizes[0]}) {
      const Operand<T> a(sizes[0], sizes[1], 1);
      const Operand<T> b(other_rows, sizes[1], 2);
      const Operand<bool> mask(sizes[0], sizes[1], 3);
      const Operand<Out> out(sizes[0], sizes[1], 4);
      run(map::Problem{sizes, {a.array(), b.array(), mask.array()}, out.array()});
      for (int64_t i = 0; i < sizes[0] * sizes[1]; ++i)
        ASSERT_EQ(out[i], expected(a[i], b[i], mask[i])) << i << " of " << sizes[0];
    }
  }
}

template <class T>
void check_type() {
  using enum map::Comparison;
  check_elements<T, bool>([](const auto& problem) { map::compare(problem, kGreaterOrEqual); },
                          [](T a, T b, bool) { return a >= b; });
  check_elements<T, bool>([](const auto& problem) { map::compare(problem, kUnequal); },
                          [](T a, T b, bool) { return a != b; });
  check_elements<T, T>(map::choose, [](T a, T b, bool mask) { return mask ? a : b; });
  if constexpr (std::is_floating_point_v<T>) {
    check_elements<T, T>(
        [](const auto& problem) { map::combine(problem, map::Arithmetic::kSubtract); },
        [](T a, T b, bool) { return a - b; });
  }
}

TEST_P(Elementwise, EachSizeOfElement) {
  check_type<int8_t>();
  check_type<int16_t>();
  check_type<float>();
  check_type<double>();
}

}  // namespace
}  // namespace mylib::testing
