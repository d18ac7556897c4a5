#include "mylib/window/taps.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace mylib::window {

bool Taps::change_nothing() const {
  if (inputs != outputs) return false;
  if (starts.empty()) return slide.count == 1 && slide.stride == 1 && slide.padding == 0;
  return std::ranges::equal(positions, std::views::iota(0, static_cast<int32_t>(inputs))) &&
         std::ranges::equal(starts, std::views::iota(0, static_cast<int32_t>(inputs) + 1)) &&
         std::ranges::count(weights, 1) == inputs;
}

Span Taps::reach(Span windows) const {
  const int64_t end = windows.first + windows.count;
  int64_t low = 0;
  int64_t high = 0;
  if (starts.empty()) {
    low = std::max<int64_t>((windows.first * slide.stride) - slide.padding, 0);
    high = std::min(((end - 1) * slide.stride) - slide.padding + positions.back(), inputs - 1);
  } else if (starts[windows.first] < starts[end]) {
    low = positions[starts[windows.first]];
    high = positions[starts[end] - 1];
  }
  return {low, high + 1 - low};
}

Taps sliding(int64_t inputs, int64_t outputs, const Slide& slide, std::optional<Span> counted) {
  Taps taps{inputs, outputs, {}, std::vector<double>(slide.count, 1), {}, slide};
  for (int64_t k = 0; k < slide.count; ++k)
    taps.positions.push_back(static_cast<int32_t>(k * slide.dilation));
  taps.counted = counted.value_or(Span{-kLongestSlide, inputs + (3 * kLongestSlide)});
  return taps;
}

namespace {

// Calls visit(window, position, weight).
void for_each_tap(const Taps& taps, const auto& visit) {
  const auto& [count, stride, padding, dilation] = taps.slide;
  for (int64_t i = 0; i < taps.outputs; ++i) {
    if (!taps.starts.empty()) {
      for (int64_t k = taps.starts[i]; k < taps.starts[i + 1]; ++k)
        visit(i, taps.positions[k], taps.weights[k]);
      continue;
    }
    const int64_t start = (i * stride) - padding;
    const int64_t counted = std::min(start + count, taps.counted.first + taps.counted.count) -
                            std::max(start, taps.counted.first);
    const double weight = static_cast<double>(count) / static_cast<double>(counted);
    for (int64_t at = std::max<int64_t>(start, 0); at < std::min(start + count, taps.inputs); ++at)
      visit(i, at, weight);
  }
}

}  // namespace

Taps transposed(const Taps& taps) {
  Taps result{taps.outputs, taps.inputs, {}, {}, std::vector<int64_t>(taps.inputs + 2)};
  // Until the taps are in place, each start is two entries further on, and then one.
  for_each_tap(taps, [&](int64_t, int64_t position, double) { ++result.starts[position + 2]; });
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  result.positions.resize(result.starts.back());
  result.weights.resize(result.starts.back());
  for_each_tap(taps, [&](int64_t window, int64_t position, double weight) {
    const int64_t k = result.starts[position + 1]++;
    result.positions[k] = static_cast<int32_t>(window);
    result.weights[k] = weight;
  });
  result.starts.pop_back();
  return result;
}

std::optional<Skipping> skipping(const Taps& taps) {
  if (taps.starts.empty() || 3 * std::ssize(taps.positions) > 2 * taps.inputs) return std::nullopt;
  Skipping both{{taps.inputs, 0, {}, {}, {}}, taps};
  std::vector<int32_t>& read = both.picks.positions;
  for (int32_t& position : both.then.positions) {
    if (read.empty() || position > read.back()) read.push_back(position);
    position = static_cast<int32_t>(std::ranges::lower_bound(read, position) - read.begin());
  }
  both.then.inputs = both.picks.outputs = std::ssize(read);
  both.picks.starts.resize(read.size() + 1);
  std::iota(both.picks.starts.begin(), both.picks.starts.end(), 0);
  return both;
}

}  // namespace mylib::window
