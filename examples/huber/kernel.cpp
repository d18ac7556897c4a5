#include "mylib/kernels/define_reduction.h"

namespace {

// Quadratic up to delta, and linear beyond.
struct Huber {
  static constexpr int kInputs = 2;
  static constexpr double kIdentity = 0;

  static auto map(auto a, auto b, auto delta) {
    const auto error = mylib::abs(a - b);
    const auto capped = error < delta ? error : delta;
    return capped * (error - (0.5 * capped));
  }
  static auto reduce(auto x, auto y) { return x + y; }
  static double project(double sum, int64_t count) { return sum / static_cast<double>(count); }
};

}  // namespace

MYLIB_DEFINE_REDUCTION(huber, Huber);
