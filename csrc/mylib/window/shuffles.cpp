#include "mylib/window/shuffles.h"

#include <algorithm>
#include <bit>

#include "mylib/base/cache.h"
#include "mylib/base/divide.h"

namespace mylib::window {

std::optional<Shuffles> Shuffles::of(const Taps& taps, int64_t channels, Type lanes,
                                     int64_t per_vector) {
  constexpr int64_t kMostLoads = 16;  // For a vector of results.
  const int64_t words = size_of(lanes) / size_of(Type::kI32);
  const int64_t row = taps.inputs * channels;
  Shuffles made;
  made.width_ = taps.outputs * channels;
  for (int64_t i = 0; i < taps.outputs; ++i)
    made.taps_ = std::max(made.taps_, taps.starts[i + 1] - taps.starts[i]);
  if (made.width_ < per_vector || row > kMostSources * made.width_ ||
      made.taps_ * std::max(row, made.width_) > kMostLoads * made.width_ ||
      std::max(row, made.width_) * size_of(lanes) > detail::kFitsL2 / 4)
    return std::nullopt;

  const int64_t vectors = detail::ceil_div(made.width_, per_vector);
  const int64_t count = vectors * made.taps_ * per_vector;
  std::vector<int32_t> elements(count, -1);
  std::vector<double> weights(count, -0.0);  // To add that changes no sum.
  for (int64_t v = 0; v < vectors; ++v) {
    const int64_t first = std::min(v * per_vector, made.width_ - per_vector);
    auto [pixel, channel] = std::div(first, channels);
    for (int64_t lane = 0; lane < per_vector; ++lane) {
      int64_t at = (v * made.taps_ * per_vector) + lane;
      for (int64_t k = taps.starts[pixel]; k < taps.starts[pixel + 1]; ++k, at += per_vector) {
        elements[at] = static_cast<int32_t>((taps.positions[k] * channels) + channel);
        weights[at] = taps.weights[k];
      }
      if (++channel == channels) std::tie(pixel, channel) = std::pair(pixel + 1, 0);
    }
  }

  int64_t span = 1;
  for (int64_t at = 0; at < count; at += per_vector) {
    auto low = static_cast<uint32_t>(row);  // Unsigned, so that a missing tap is the greatest.
    int32_t high = 0;
    for (const int32_t element : std::span(elements).subspan(at, per_vector)) {
      low = std::min(low, static_cast<uint32_t>(element));
      high = std::max(high, element);
    }
    made.starts_.push_back(static_cast<int32_t>(low));
    span = std::max<int64_t>(span, high + 1 - made.starts_.back());
  }
  made.sources_ = static_cast<int64_t>(std::bit_ceil<uint64_t>(detail::ceil_div(span, per_vector)));
  const int64_t last_start = row - (made.sources_ * per_vector);
  if (made.sources_ > kMostSources || made.taps_ * made.sources_ > kMostLoads || last_start < 0)
    return std::nullopt;

  made.words_.resize(count * words);
  for (int64_t k = 0; k < std::ssize(made.starts_); ++k) {
    const int32_t start = made.starts_[k] =
        std::min(made.starts_[k], static_cast<int32_t>(last_start));
    for (int64_t word = k * per_vector * words; word < (k + 1) * per_vector * words; ++word)
      made.words_[word] = static_cast<int32_t>(((elements[word >> (words - 1)] - start) * words) +
                                               (word & (words - 1)));
  }
  made.weights_ = Weights(weights, lanes);
  return made;
}

}  // namespace mylib::window
