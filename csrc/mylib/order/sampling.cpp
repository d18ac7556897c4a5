#include "mylib/order/sampling.h"

#include <algorithm>
#include <cmath>

namespace mylib::order {
namespace {

// A larger sample leaves fewer keys inside a window. The sum of the two costs is least about here.
int64_t sample_size(int64_t length) {
  constexpr double kMost = 32768;
  const double root = std::cbrt(static_cast<double>(length));
  return static_cast<int64_t>(std::clamp(root * root / 2, 1.0, kMost));
}

}  // namespace

// Three deviations miss about once in 400 rows.
Sampling::Sampling(int64_t length, int attempt)
    : length_(length),
      attempt_(attempt),
      size_(sample_size(length)),
      deviations_(3 * std::pow(3, attempt)) {}

// One element from each of `size_` equal stretches of the row, at a place that no period follows.
void Sampling::gather(char* elements, const Rows& rows, int64_t from) const {
  with_item_type(rows.type, [&, count = size_]<class T>() {
    const char* row = rows.data + from;
    const int64_t stretch = length_ / count;
    const int64_t longer = length_ % count;
    uint64_t state = attempt_ + 1;
    for (int64_t i = 0; i < count; ++i) {
      state = (state * 6364136223846793005) + 1442695040888963407;  // Knuth's generator.
      const auto jitter = static_cast<int64_t>((state >> 48) * stretch >> 16);
      const int64_t index = (i * stretch) + std::min(i, longer) + jitter;
      put_item(elements, i, item_at<T>(row + rows.offset_of(index), 0));
    }
  });
}

Window Sampling::window(int64_t rank) const {
  const double share = (static_cast<double>(rank) + 0.5) / static_cast<double>(length_);
  const double centre = share * static_cast<double>(size_);
  const double margin = deviations_ * (std::sqrt(centre * (1 - share)) + 1);
  return {static_cast<int64_t>(std::floor(centre - margin)), static_cast<int64_t>(centre + margin)};
}

std::vector<Window> Sampling::windows(std::span<const int64_t> ranks) const {
  // Each costs a look at every key, and more than this many cost more than keeping them all.
  constexpr size_t kMostWindows = 12;
  std::vector<Window> windows;
  for (const int64_t rank : ranks) {
    const Window own = window(rank);
    if (windows.empty() || windows.back().last < own.first) windows.push_back(own);
    windows.back().last = std::max(windows.back().last, own.last);
  }
  if (windows.size() > kMostWindows) return {{windows.front().first, windows.back().last}};
  return windows;
}

int64_t Sampling::capacity(const Window& window) const {
  const auto width =
      static_cast<double>(std::min(window.last, size_) - std::max<int64_t>(window.first, -1));
  const double share =
      (width + (deviations_ * (std::sqrt(width) + 1))) / static_cast<double>(size_);
  return static_cast<int64_t>(std::min(share, 1.0) * static_cast<double>(length_));
}

}  // namespace mylib::order
