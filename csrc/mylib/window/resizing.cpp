// The taps of each mode of interpolate. T is the type in which torch finds the coordinates.
#include <algorithm>
#include <cmath>

#include "mylib/window/taps.h"

namespace mylib::window {
namespace {

template <class T>
class Resizer {
 public:
  explicit Resizer(const Resize& resize)
      : resize_(resize), taps_{resize.inputs, resize.outputs, {}, {}, {0}} {
    if (resize.align_corners) {
      scale_ = resize.outputs > 1 ? T(resize.inputs - 1) / T(resize.outputs - 1) : 0;
    } else {
      scale_ = resize.factor > 0 ? T(1 / resize.factor.value_or(1))
                                 : T(resize.inputs) / T(resize.outputs);
    }
  }

  Taps make(Kernel kernel, bool the_other) {
    const int64_t most = is_nearest(kernel) ? 1 : 4;
    taps_.starts.reserve(resize_.outputs + 1);
    taps_.positions.reserve(most * resize_.outputs);
    taps_.weights.reserve(most * resize_.outputs);
    for (int64_t i = 0; i < resize_.outputs; ++i) {
      if (kernel == Kernel::kNearest) add(nearest(i, the_other), 1);
      if (kernel == Kernel::kNearestExact) add(nearest_exact(i, the_other), 1);
      if (kernel == Kernel::kLinear || kernel == Kernel::kCubic)
        interpolate(i, kernel == Kernel::kCubic);
      if (is_smooth(kernel)) smooth(i, kernel == Kernel::kSmoothCubic);
      taps_.starts.push_back(std::ssize(taps_.positions));
    }
    return std::move(taps_);
  }

 private:
  // Torch rounds down in float32, whatever the type.
  static int64_t below(double x) {
    const auto near = static_cast<float>(x);
    const auto whole = static_cast<int64_t>(near);
    return whole - (near < static_cast<float>(whole) ? 1 : 0);
  }

  // A product of floats is exact in float64, which spares them the C library's slow fma.
  T multiply_add(T a, T b, T c) const {
    if (!resize_.fused) return (a * b) + c;
    return std::is_same_v<T, float> ? T((double{a} * b) + c) : std::fma(a, b, c);
  }

  T coordinate(int64_t i) const {
    return resize_.align_corners ? scale_ * T(i) : multiply_add(scale_, T(i) + T(0.5), T(-0.5));
  }

  // Keys' cubic, whose slope at 1 is `a`, by Horner's rule.
  T cubic(T x, T a) const {
    if (x < 1) return multiply_add(multiply_add(a + 2, x, -a - 3) * x, x, 1);
    return x < 2 ? multiply_add(multiply_add(multiply_add(a, x, -5 * a), x, 8 * a), x, -4 * a) : 0;
  }

  int64_t nearest(int64_t i, bool the_other) const {
    if (the_other && resize_.outputs == resize_.inputs) return i;
    if (the_other && resize_.outputs == 2 * resize_.inputs) return i / 2;
    return below(scale_ * T(i));
  }

  int64_t nearest_exact(int64_t i, bool the_other) const {
    return below(the_other ? (static_cast<double>(i) + 0.5) * scale_
                           : std::max(coordinate(i), T(0)) + 0.5);
  }

  void interpolate(int64_t i, bool is_cubic) {
    const T x = is_cubic ? coordinate(i) : std::max(coordinate(i), T(0));
    const int64_t pixel = std::min(below(x), resize_.inputs - 1);
    const T beyond = std::clamp<T>(x - T(pixel), 0, 1);
    const T before = 1 - beyond;
    if (is_cubic) add(pixel - 1, cubic(beyond + 1, -0.75));
    add(pixel, is_cubic ? cubic(beyond, -0.75) : before);
    add(pixel + 1, is_cubic ? cubic(before, -0.75) : beyond);
    if (is_cubic) add(pixel + 2, cubic(before + 1, -0.75));
  }

  // The kernel is as many times wider as the result is smaller, and ends at the edges.
  void smooth(int64_t i, bool is_cubic) {
    const T stretch = std::max(scale_, T(1));
    const T support = is_cubic ? 2 * stretch : stretch;
    const T shrink = 1 / stretch;
    const T centre = scale_ * (static_cast<double>(i) + 0.5);
    const double low = centre - support + 0.5;
    const double high = centre + support + 0.5;
    const int64_t first = std::max<int64_t>(static_cast<int64_t>(low), 0);
    const int64_t end = std::min(static_cast<int64_t>(high), resize_.inputs);
    double total = 0;
    for (int64_t at = first; at < end; ++at) {
      const T x = std::abs((T(at) - centre + 0.5) * shrink);
      add(at, is_cubic ? cubic(x, -0.5) : std::max<T>(1 - x, 0));
      total += taps_.weights.back();
    }
    if (total == 0) return;
    for (size_t k = taps_.starts.back(); k < taps_.weights.size(); ++k) taps_.weights[k] /= total;
  }

  // A tap beyond the edge reads the pixel at the edge.
  void add(int64_t position, double weight) {
    taps_.positions.push_back(
        static_cast<int32_t>(std::clamp<int64_t>(position, 0, resize_.inputs - 1)));
    taps_.weights.push_back(weight);
  }

  Resize resize_;
  Taps taps_;
  T scale_;
};

// With one tap for each pixel of a window, and a last one of no weight if their count is odd.
Taps in_pairs(const Taps& taps) {
  Taps pairs{taps.inputs, taps.outputs, {}, {}, {0}};
  pairs.positions.reserve(taps.positions.size() + taps.outputs);
  pairs.weights.reserve(taps.positions.size() + taps.outputs);
  for (int64_t i = 0; i < taps.outputs; ++i) {
    for (int64_t k = taps.starts[i]; k < taps.starts[i + 1]; ++k) {
      if (k == taps.starts[i] || taps.positions[k] != taps.positions[k - 1]) {
        pairs.positions.push_back(taps.positions[k]);
        pairs.weights.push_back(0);
      }
      pairs.weights.back() += taps.weights[k];
    }
    if (pairs.positions.size() % 2 == 1) {
      pairs.positions.push_back(pairs.positions.back());
      pairs.weights.push_back(0);
    }
    pairs.starts.push_back(std::ssize(pairs.positions));
  }
  return pairs;
}

}  // namespace

Taps resizing(Kernel kernel, const Resize& resize, bool the_other) {
  return resize.in_float64 && !the_other ? Resizer<double>(resize).make(kernel, the_other)
                                         : Resizer<float>(resize).make(kernel, the_other);
}

std::optional<Taps> in_fixed_point(const Taps& taps) {
  constexpr int kMostPrecision = 22;
  constexpr double kDoubt = 0x1p-24;  // Far more than the error of a scaled weight.
  Taps fixed = in_pairs(taps);
  double greatest = 0;
  // Torch's greatest weight may be what a pixel at the edge has before its last tap is added.
  for (int64_t i = 0; i < taps.outputs; ++i) {
    double sum = 0;
    for (int64_t k = taps.starts[i]; k < taps.starts[i + 1]; ++k) {
      const bool repeats = k > taps.starts[i] && taps.positions[k] == taps.positions[k - 1];
      sum = taps.weights[k] + (repeats ? sum : 0);
      greatest = std::max(greatest, sum);
    }
  }
  while (fixed.precision < kMostPrecision &&
         std::ldexp(greatest, fixed.precision + 1) + 0.5 < 0x1p15)
    ++fixed.precision;
  const double one = std::ldexp(1, fixed.precision);
  for (double& weight : fixed.weights) {
    const double size = (std::abs(weight) * one) + 0.5;
    const auto whole = static_cast<double>(static_cast<int64_t>(size));
    if (size != whole && (size - whole < kDoubt || size - whole > 1 - kDoubt)) return std::nullopt;
    weight = std::copysign(whole, weight);
  }
  return fixed;
}

}  // namespace mylib::window
