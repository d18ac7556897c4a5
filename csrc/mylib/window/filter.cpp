// A convolution and its gradients, as correlations and dot products.
#include <algorithm>

#include "mylib/base/divide.h"
#include "mylib/copy/copy.h"
#include "mylib/reduce/reduce.h"
#include "mylib/window/correlation.h"
#include "mylib/window/window.h"

namespace mylib::window {
namespace {

Box with_channels(const Array& array) { return Box::of(array, kChannel + 1); }

// The strides of the convolution, and the offsets of its taps in the order of the weights.
struct Geometry {
  Shape strides{1, 1, 1, 1, 1};
  std::vector<Shape> offsets{Shape{}};

  explicit Geometry(std::span<const Slide> slides) {
    size_t d = kRank - slides.size();
    for (const Slide& slide : slides) {
      std::vector<Shape> longer;
      for (Shape offset : offsets) {
        for (int64_t k = 0; k < slide.count; ++k) {
          offset[d] = (k * slide.dilation) - slide.padding;
          longer.push_back(offset);
        }
      }
      offsets = std::move(longer);
      strides[d++] = slide.stride;
    }
  }
};

// Every strides-th element, from `first` on.
Box every(Box box, const Shape& first, const Shape& strides) {
  for (size_t d = 0; d < kRank; ++d) {
    box.data += first[d] * box.step(d);
    box.sizes[d] = detail::ceil_div(box.sizes[d] - first[d], strides[d]);
    box.strides[d] *= strides[d];
  }
  return box;
}

}  // namespace

bool filter(const Filter& problem) {
  const Geometry geometry(problem.slides);
  const int64_t fan_out = problem.output.sizes[kChannel] / problem.input.sizes[kChannel];
  return correlate({with_channels(problem.output), with_channels(problem.input), geometry.strides,
                    1, fan_out, geometry.offsets, copy::as_doubles(problem.weights),
                    copy::as_doubles(problem.bias)});
}

// With strides, the pixels that lie a stride apart have the same taps, and are a filter of their
// own.
bool filter_back_to_input(const Filter& problem) {
  const Geometry geometry(problem.slides);
  const Box input = with_channels(problem.input);
  const std::vector<double> weights = copy::as_doubles(problem.weights);
  const int64_t taps = std::ssize(geometry.offsets);
  const int64_t fan_in = problem.output.sizes[kChannel] / input.sizes[kChannel];
  Shape phases;
  std::ranges::transform(geometry.strides, input.sizes, phases.begin(), std::ranges::min);
  for (int64_t phase = 0; phase < count_of(phases); ++phase) {
    Shape first;
    for (int64_t d = 0, rest = phase; d < std::ssize(first); rest /= phases[d++])
      first[d] = rest % phases[d];
    Correlation part;
    part.to = every(input, first, geometry.strides);
    part.from = with_channels(problem.output);
    part.fan_in = fan_in;
    std::vector<int64_t> chosen;
    for (int64_t k = 0; k < fan_in * taps; ++k) {
      Shape offset;
      bool is_whole = true;
      for (size_t d = 0; d < kRank; ++d) {
        const int64_t distance = first[d] - geometry.offsets[k % taps][d];
        offset[d] = distance / geometry.strides[d];
        is_whole = is_whole && distance % geometry.strides[d] == 0;
      }
      if (!is_whole) continue;
      offset[kChannel] = k / taps;
      part.offsets.push_back(offset);
      chosen.push_back(k);
    }
    for (int64_t channel = 0; channel < input.sizes[kChannel]; ++channel) {
      for (const int64_t k : chosen) part.weights.push_back(weights[(channel * fan_in * taps) + k]);
    }
    if (!correlate(std::move(part))) return false;
  }
  return true;
}

// Each tap's gradient is a dot product, over the results for which it is inside the input.
void filter_back_to_parameters(const Filter& problem, const Array& weights, const Array& bias) {
  const Box output = with_channels(problem.output);
  const int64_t channels = problem.input.sizes[kChannel];
  const int64_t fan_out = output.sizes[kChannel] / channels;
  // The channels of the output become two dimensions: that of their input, and the rest.
  using Split = std::array<int64_t, kRank + 1>;
  const auto split = [](const Shape& list, int64_t by_input, int64_t within) {
    return Split{list[0], by_input, within, list[2], list[3], list[4]};
  };
  const auto sum_to = [&](char* to, int64_t stride, const Box& gradient, const Box* input) {
    const Split sizes = split(gradient.sizes, channels, fan_out);
    const Split of_gradient =
        split(gradient.strides, gradient.strides[kChannel] * fan_out, gradient.strides[kChannel]);
    const Split of_input =
        input == nullptr ? Split{} : split(input->strides, input->strides[kChannel], 0);
    const std::array kept{channels, fan_out};
    const std::array of_result{stride * fan_out, stride};
    reduce::Problem sum{sizes, only(0) | only(3) | only(4) | only(5), {}, {}, {}};
    sum.inputs[0] = {gradient.data, gradient.type, sizes, of_gradient};
    sum.per_result[0] = {to, gradient.type, kept, of_result};
    if (input == nullptr) return reduce::sum(sum);
    sum.inputs[1] = {input->data, input->type, sizes, of_input};
    reduce::dot(sum);
  };
  if (bias.present()) sum_to(bias.data, bias.strides[0], output, nullptr);
  if (!weights.present()) return;

  const Geometry geometry(problem.slides);
  const Box input = with_channels(problem.input);
  const Box all = with_channels(weights);
  int64_t index = 0;
  for (const Shape& offset : geometry.offsets) {
    Tile inside{Span{0, output.sizes[0]}, Span{0, output.sizes[kChannel]}};
    Shape first{};
    char* to = all.data;
    for (int64_t d = kColumn, rest = index++; d > int64_t{kChannel}; rest /= all.sizes[d--]) {
      const int64_t stride = geometry.strides[d];
      const int64_t begin = std::max<int64_t>(detail::ceil_div(-offset[d], stride), 0);
      const int64_t end =
          std::min(detail::ceil_div(input.sizes[d] - offset[d], stride), output.sizes[d]);
      inside[d] = end > begin ? Span{begin, end - begin} : Span{};
      first[d] = end > begin ? (begin * stride) + offset[d] : 0;
      to += rest % all.sizes[d] * all.step(d);
    }
    const Box read = every(input, first, geometry.strides);
    sum_to(to, all.strides[0], output.part(inside), &read);
  }
}

}  // namespace mylib::window
