// Windows against plain loops. Every array touches a guard page.
#include "mylib/window/window.h"

#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "fenced.h"
#include "mylib/copy/copy.h"
#include "mylib/simd/short_call.h"
#include "support.h"

namespace mylib::testing {
namespace {

using window::Rule;
using window::Slide;
using window::Taps;
using Windows = OnEachIsa;
INSTANTIATE_TEST_SUITE_P(, Windows, ::testing::ValuesIn(available_isas()), parameter_name);

using Shape = std::array<int64_t, 4>;  // Samples, channels, rows and columns.
constexpr std::array<int64_t, 14> kWidths{1, 2, 7, 8, 9, 15, 16, 17, 33, 48, 63, 65, 129, 200};

// An array in memory of its own, whose values go in and out in planar order.
class Image {
 public:
  Image(Type type, const Shape& sizes, bool interleaved, bool at_end) : sizes_(sizes) {
    const auto [n, c, h, w] = sizes;
    planar_ = {c * h * w, h * w, w, 1};
    strides_ = interleaved ? Shape{c * h * w, 1, w * c, c} : planar_;
    array_ = {memory_.place(n * planar_[0] * size_of(type), at_end), type, sizes_, strides_};
  }

  const Array& array() const { return array_; }
  std::vector<double> values() const {
    std::vector<double> all(sizes_[0] * planar_[0]);
    copy::copy_as({{all.data(), Type::kF64, sizes_, planar_}, array_});
    return all;
  }
  // With few whole numbers, so that maxima tie and sums are exact.
  std::vector<double> fill(int most = 5) const {
    std::minstd_rand random(sizes_[3]);
    std::vector<double> all(sizes_[0] * planar_[0]);
    for (double& value : all) value = static_cast<double>(random() % most);
    set(all);
    return all;
  }
  void set(const std::vector<double>& all) const {
    copy::copy_as({array_, {all.data(), Type::kF64, sizes_, planar_}});
  }

 private:
  Fenced memory_;
  Shape sizes_;
  Shape planar_{};
  Shape strides_{};
  Array array_;
};

void for_each_shape(const auto& test) {
  bool at_end = false;
  for (const int64_t width : kWidths) {
    for (const Shape& shape : {Shape{1, 1, 1, width}, {2, 3, 9, width}, {1, 17, 5, width}}) {
      for (const bool interleaved : {false, true}) {
        SCOPED_TRACE(::testing::PrintToString(shape) + (interleaved ? " interleaved" : ""));
        test(shape, interleaved, at_end);
      }
      at_end = !at_end;
    }
  }
  test(Shape{1, 3, 211, 403}, true, true);  // Several tiles and threads.
  test(Shape{1, 1, 2, 70'001}, false, true);
}

// Positions and weights.
std::vector<std::pair<int64_t, double>> taps_of(const Taps& taps, int64_t i) {
  std::vector<std::pair<int64_t, double>> found;
  const bool slides = taps.starts.empty();
  const int64_t base = slides ? (i * taps.slide.stride) - taps.slide.padding : 0;
  for (int64_t k = slides ? 0 : taps.starts[i];
       k < (slides ? taps.slide.count : taps.starts[i + 1]); ++k) {
    const int64_t at = base + taps.positions[k];
    if (0 <= at && at < taps.inputs) found.emplace_back(at, taps.weights[k]);
  }
  return found;
}

void expect_separable(Rule rule, Type type, const Shape& sizes, const Taps& down, const Taps& along,
                      bool interleaved, bool at_end, bool with_indices = false) {
  const Shape results{sizes[0], sizes[1], down.outputs, along.outputs};
  const Image from(type, sizes, interleaved, at_end);
  const Image to(type, results, interleaved, at_end);
  const Image indices(Type::kI64, with_indices ? results : Shape{1, 1, 1, 1}, interleaved, at_end);
  const std::vector<double> input = from.fill(rule == Rule::kByteSum ? 256 : 5);
  ASSERT_TRUE(window::run(
      {rule, to.array(), from.array(), {down, along}, with_indices ? indices.array() : Array()}));

  const auto finish = [&](double sum, const Taps& taps) {
    return rule == Rule::kByteSum
               ? std::clamp(std::floor(std::ldexp(sum, -taps.precision) + 0.5), 0.0, 255.0)
               : sum;
  };
  const std::vector<double> got = to.values();
  const std::vector<double> got_indices = indices.values();
  for (int64_t i = 0; i < std::ssize(got); ++i) {
    const double* plane = &input[i / (down.outputs * along.outputs) * down.inputs * along.inputs];
    const auto in_row = taps_of(along, i % along.outputs);
    double sum = 0;
    int64_t best = -1;
    for (const auto& [y, weight] : taps_of(down, i / along.outputs % down.outputs)) {
      double row = 0;
      for (const auto& [x, factor] : in_row) {
        const int64_t at = (y * along.inputs) + x;
        row += factor * plane[at];
        if (best < 0 || plane[at] > plane[best]) best = at;
      }
      sum += weight * finish(row, along);
    }
    const double want = rule == Rule::kMaximum ? plane[best] : finish(sum, down);
    if (std::abs(got[i] - want) > 1e-5 * (1 + std::abs(want)) ||
        (with_indices && got_indices[i] != static_cast<double>(best)))
      FAIL() << "at " << i << ": " << got[i] << " for " << want;
  }
}

int64_t windows_in(int64_t size, const Slide& slide) {
  return ((size + (2 * slide.padding) - ((slide.count - 1) * slide.dilation) - 1) / slide.stride) +
         1;
}

TEST_P(Windows, PoolsAtTheEdgesOfVectors) {
  for_each_shape([](const Shape& sizes, bool interleaved, bool at_end) {
    for (const Slide& slide : {Slide{3, 1, 1}, {3, 2, 1}, {2, 2, 1}, {5, 3, 2}}) {
      const Taps down = window::sliding(sizes[2], windows_in(sizes[2], slide), slide);
      const Taps along = window::sliding(sizes[3], windows_in(sizes[3], slide), slide);
      for (const Type type : {Type::kF32, Type::kU8})
        expect_separable(Rule::kMaximum, type, sizes, down, along, interleaved, at_end);
      const Type wide = slide.count == 3 ? Type::kF32 : Type::kF64;
      expect_separable(Rule::kMaximum, wide, sizes, down, along, interleaved, at_end, true);
      expect_separable(Rule::kSum, wide, sizes, down, along, interleaved, at_end);
    }
  });
}

TEST_P(Windows, ResizesAndTheirGradientsAtTheEdgesOfVectors) {
  using enum window::Kernel;
  for_each_shape([](const Shape& sizes, bool interleaved, bool at_end) {
    for (const auto& [kernel, percent] : {std::pair(kLinear, 130),
                                          {kLinear, 20},
                                          {kCubic, 70},
                                          {kSmoothLinear, 35},
                                          {kNearest, 170}}) {
      const auto taps = [&, kernel = kernel, percent = percent](int64_t size) {
        return window::resizing(kernel, {size, (size * percent / 100) + 1, std::nullopt});
      };
      const Taps down = taps(sizes[2]);
      const Taps along = taps(sizes[3]);
      const Rule rule = kernel == kNearest ? Rule::kPick : Rule::kSum;
      expect_separable(rule, percent == 70 ? Type::kF64 : Type::kF32, sizes, down, along,
                       interleaved, at_end);
      expect_separable(Rule::kSum, Type::kF32, {sizes[0], sizes[1], down.outputs, along.outputs},
                       window::transposed(down), window::transposed(along), interleaved, at_end);
      const auto fixed = std::array{window::in_fixed_point(down), window::in_fixed_point(along)};
      if (fixed[0] && fixed[1] && kernel != kNearest)
        expect_separable(Rule::kByteSum, Type::kU8, sizes, *fixed[0], *fixed[1], interleaved,
                         at_end);
    }
  });
}

TEST(Taps, TransposedOnesHaveEachTapOnce) {
  const Taps back =
      window::transposed(window::resizing(window::Kernel::kLinear, {2, 4, std::nullopt}));
  EXPECT_EQ(back.starts, (std::vector<int64_t>{0, 3, 8}));
  EXPECT_EQ(back.positions, (std::vector<int32_t>{0, 1, 2, 0, 1, 2, 3, 3}));
  EXPECT_EQ(back.weights, (std::vector<double>{1, 0.75, 0.25, 0, 0.25, 0.75, 0.75, 0.25}));
}

TEST_P(Windows, OneTooLargeForScratchMemoryIsRefused) {
  const Image from(Type::kF32, {1, 1, 900, 900}, false, true);
  const Image to(Type::kF32, {1, 1, 1, 1}, false, true);
  const Taps all = window::sliding(900, 1, {900, 900});
  to.set({7});
  EXPECT_FALSE(window::run({Rule::kMaximum, to.array(), from.array(), {all, all}, {}}));
  EXPECT_EQ(to.values()[0], 7);
}

void expect_filter(const Shape& sizes, const Slide& slide, int64_t fan_out, bool interleaved,
                   bool at_end) {
  const Shape results{sizes[0], sizes[1] * fan_out, windows_in(sizes[2], slide),
                      windows_in(sizes[3], slide)};
  const Image input(Type::kF32, sizes, interleaved, at_end);
  const Image output(Type::kF32, results, interleaved, at_end);
  const Image weights(Type::kF32, {results[1], 1, slide.count, slide.count}, false, at_end);
  const std::vector<double> x = input.fill();
  const std::vector<double> gradient = output.fill(3);
  std::vector<double> w = weights.fill();
  const int64_t taps = slide.count * slide.count;
  if (slide.dilation > 1) {  // A blur.
    for (int64_t k = taps; k < std::ssize(w); ++k) w[k] = w[k - taps];
    weights.set(w);
  }
  std::vector<double> y(gradient.size());
  std::vector<double> of_x(x.size());
  std::vector<double> of_w(w.size());
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    const int64_t plane = i / (results[2] * results[3]);
    for (int64_t k = 0; k < taps; ++k) {
      const auto place = [&](int64_t at, int64_t tap) {
        return (at * slide.stride) + (tap * slide.dilation) - slide.padding;
      };
      const int64_t row = place(i / results[3] % results[2], k / slide.count);
      const int64_t column = place(i % results[3], k % slide.count);
      if (row < 0 || row >= sizes[2] || column < 0 || column >= sizes[3]) continue;
      const int64_t at = (((plane / fan_out * sizes[2]) + row) * sizes[3]) + column;
      const int64_t tap = (plane % results[1] * taps) + k;
      y[i] += w[tap] * x[at];
      of_x[at] += w[tap] * gradient[i];
      of_w[tap] += x[at] * gradient[i];
    }
  }
  const window::Filter problem{input.array(), weights.array(), {}, output.array(), {slide, slide}};
  window::filter_back_to_parameters(problem, weights.array(), {});
  EXPECT_TRUE(weights.values() == of_w);
  weights.set(w);
  EXPECT_TRUE(window::filter_back_to_input(problem) && input.values() == of_x);
  input.set(x);
  EXPECT_TRUE(window::filter(problem) && output.values() == y);
}

TEST_P(Windows, FiltersAndTheirGradientsAtTheEdgesOfVectors) {
  for_each_shape([](const Shape& sizes, bool interleaved, bool at_end) {
    expect_filter(sizes, {3, 1, 1}, 2, interleaved, at_end);
    expect_filter(sizes, {3, 2, 1}, 1, interleaved, at_end);
    expect_filter(sizes, {2, 1, 1, 2}, 1, interleaved, at_end);
    if (sizes[2] > 1 && sizes[3] > 1) expect_filter(sizes, {2, 1, 0}, 1, interleaved, at_end);
  });
}

TEST_P(Windows, OtherThreadsKeepToTheVectorsOfAShortCall) {
  const detail::ShortCall on_this_thread_alone;
  const Taps down = window::resizing(window::Kernel::kLinear, {900, 1300, std::nullopt});
  const Taps along = window::resizing(window::Kernel::kLinear, {41, 57, std::nullopt});
  expect_separable(Rule::kSum, Type::kF32, {2, 3, 900, 41}, down, along, false, true);
  expect_filter({2, 3, 4000, 11}, {3, 1, 1}, 1, false, true);
}

// With zeros for padding. No point lies on a pixel, where the slope would be in doubt.
void expect_samples(Type type, const Shape& sizes, bool interleaved, bool at_end) {
  const int64_t points = 2 * sizes[3];
  const Image input(type, sizes, interleaved, at_end);
  const Image of_input(type, sizes, false, at_end);
  const Image grid(type, {sizes[0], 2, sizes[3], 2}, false, at_end);
  const Image of_grid(type, {sizes[0], 2, sizes[3], 2}, false, at_end);
  const Image output(type, {sizes[0], sizes[1], 2, sizes[3]}, false, at_end);
  const std::vector<double> x = input.fill();
  const std::vector<double> gradient = output.fill(3);
  std::vector<double> places = grid.fill(1000);
  std::vector<double> coordinates(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    const auto size = static_cast<double>(sizes[3 - (i % 2)]);
    places[i] = (std::fmod(places[i], (4 * size) + 12) / 4) - 1.875;
    coordinates[i] = (((2 * places[i]) + 1) / size) - 1;
  }
  grid.set(coordinates);
  std::vector<double> y(gradient.size());
  std::vector<double> of_x(x.size());
  std::vector<double> slopes(places.size());
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    const int64_t point = 2 * ((i / points / sizes[1] * points) + (i % points));
    for (int corner = 0; corner < 4; ++corner) {
      const auto column = static_cast<int64_t>(std::floor(places[point])) + (corner % 2);
      const auto row = static_cast<int64_t>(std::floor(places[point + 1])) + (corner / 2);
      if (row < 0 || row >= sizes[2] || column < 0 || column >= sizes[3]) continue;
      const double along = 1 - std::abs(places[point] - static_cast<double>(column));
      const double down = 1 - std::abs(places[point + 1] - static_cast<double>(row));
      const int64_t at = (((i / points * sizes[2]) + row) * sizes[3]) + column;
      y[i] += along * down * x[at];
      of_x[at] += along * down * gradient[i];
      slopes[point] += (corner % 2 == 0 ? -0.5 : 0.5) * static_cast<double>(sizes[3]) * down *
                       x[at] * gradient[i];
      slopes[point + 1] +=
          (corner < 2 ? -0.5 : 0.5) * static_cast<double>(sizes[2]) * along * x[at] * gradient[i];
    }
  }
  const auto are_near = [&](const std::vector<double>& got, const std::vector<double>& want,
                            int64_t scale) {
    const double error =
        static_cast<double>(scale * (sizes[2] + sizes[3])) * (type == Type::kF64 ? 1e-13 : 1e-5);
    return std::ranges::equal(got, want,
                              [&](double a, double b) { return std::abs(a - b) <= error; });
  };
  const window::Sampling problem{
      {false, window::Padding::kZeros, false, true}, input.array(), grid.array(), output.array()};
  ASSERT_TRUE(window::sample_back(problem, of_input.array(), of_grid.array()));
  EXPECT_TRUE(are_near(of_input.values(), of_x, 4));
  EXPECT_TRUE(are_near(of_grid.values(), slopes, sizes[1] * (sizes[2] + sizes[3])));
  EXPECT_TRUE(window::sample(problem) && are_near(output.values(), y, 1));
}

TEST_P(Windows, SamplesAndTheirGradientsAtTheEdgesOfVectors) {
  for_each_shape([](const Shape& sizes, bool interleaved, bool at_end) {
    expect_samples(Type::kF64, sizes, interleaved, at_end);
    if (sizes[3] < 1000) expect_samples(Type::kF32, sizes, interleaved, at_end);
  });
  expect_samples(Type::kF32, {1, 12, 5, 700}, true, true);
}

TEST_P(Windows, NoCoordinateReadsOutOfBounds) {
  using enum window::Padding;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (const double far : {1e5, -1e5, 1e30, -1e30, kInfinity, -kInfinity, std::nan("")}) {
    for (const window::Padding padding : {kZeros, kBorder, kReflection}) {
      for (int variant = 0; variant < 8; ++variant) {
        const Image input(Type::kF32, {1, 3, 4, 5}, (variant & 1) != 0, (variant & 2) != 0);
        const Image grid(Type::kF32, {1, 1, 3, 2}, false, true);
        const Image output(Type::kF32, {1, 3, 1, 3}, false, true);
        input.set(std::vector<double>(60, 1));
        grid.set({far, 0, 0, far, far, far});
        const bool is_taken = window::sample({{(variant & 4) != 0, padding, true, true},
                                              input.array(),
                                              grid.array(),
                                              output.array()});
        EXPECT_EQ(is_taken, std::abs(far) < (padding == kReflection ? 1e6 : kInfinity));
        if (is_taken) {
          EXPECT_EQ(output.values(), std::vector<double>(9, padding == kZeros ? 0 : 1));
        }
      }
    }
  }
}

TEST_P(Windows, AWarpThatTakesAllStaysInBoundsInEachType) {
  using enum window::Padding;
  for (const Type type : {Type::kF32, Type::kBF16, Type::kF16}) {
    for (const double far : {6e4, -3e38, std::numeric_limits<double>::infinity(), std::nan("")}) {
      for (int variant = 0; variant < 8; ++variant) {
        const bool at_end = (variant & 1) != 0;
        const Image input(type, {1, 3, 4, 5}, false, at_end);
        const Image of_input(type, {1, 3, 4, 5}, false, at_end);
        const Image grid(type, {1, 1, 3, 2}, false, true);
        const Image of_grid(type, {1, 1, 3, 2}, false, true);
        const Image output(type, {1, 3, 1, 3}, false, true);
        input.set(std::vector<double>(60, 1));
        grid.set({far, 0, 0, far, far, far});
        const window::Sampling problem{
            {(variant & 2) != 0, (variant & 4) != 0 ? kBorder : kReflection, true, true, true},
            input.array(),
            grid.array(),
            output.array()};
        ASSERT_TRUE(window::sample(problem));
        EXPECT_EQ(output.values(), std::vector<double>(9, 1));
        ASSERT_TRUE(window::sample_back(problem, of_input.array(), of_grid.array()));
        const std::vector<double> spread = of_input.values();
        EXPECT_EQ(std::accumulate(spread.begin(), spread.end(), 0.0), 9);
        EXPECT_EQ(of_grid.values(), std::vector<double>(6, 0));
      }
    }
  }
}

}  // namespace
}  // namespace mylib::testing
