#include <cmath>

#include "mylib/kernels/define_reduction.h"

namespace {

struct Product {
  static constexpr int kInputs = 1;
  static constexpr double kIdentity = 1;
  static auto map(auto x) { return x; }
  static auto reduce(auto x, auto y) { return x * y; }
};

struct GreatestSum {
  static constexpr int kInputs = 3;
  static constexpr double kIdentity = -HUGE_VAL;
  static auto map(auto a, auto b, auto c) { return a + b + c; }
  static auto reduce(auto x, auto y) { return mylib::maximum(x, y); }
};

}  // namespace

MYLIB_DEFINE_REDUCTION(product, Product);
MYLIB_DEFINE_REDUCTION(greatest_sum, GreatestSum);
