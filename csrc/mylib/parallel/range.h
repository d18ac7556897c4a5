#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <stdexcept>

namespace mylib {

// Python's range(start, stop, step). The step may be negative.
struct Range {
  int64_t start = 0;
  int64_t stop = 0;
  int64_t step = 1;

  // Throws std::invalid_argument for a step of 0, or for more than 2^63 - 1 values.
  int64_t size() const {
    if (step == 0) throw std::invalid_argument("mylib: a range's step must not be 0");
    if (step > 0 ? start >= stop : start <= stop) return 0;
    const uint64_t span = bits(std::max(start, stop)) - bits(std::min(start, stop));
    const uint64_t last = step == 1 ? span - 1 : (span - 1) / (step > 0 ? bits(step) : -bits(step));
    if (last >= bits(std::numeric_limits<int64_t>::max())) {
      throw std::invalid_argument("mylib: a range must have fewer than 2^63 values");
    }
    return static_cast<int64_t>(last) + 1;
  }

  int64_t operator[](int64_t i) const {
    return static_cast<int64_t>(bits(start) + (bits(i) * bits(step)));
  }

  // Values `first` to `last`, of which there is at least one.
  Range slice(int64_t first, int64_t last) const {
    return {(*this)[first], last == size() ? stop : (*this)[last], step};
  }

  // Part `index` of `count` consecutive parts, whose sizes differ by at most 1.
  Range part(int64_t index, int64_t count) const {
    const int64_t n = size();
    const auto edge = [&](int64_t i) { return (i * (n / count)) + std::min(i, n % count); };
    return index < n ? slice(edge(index), edge(index + 1)) : Range{stop, stop, step};
  }

 private:
  static uint64_t bits(int64_t x) { return static_cast<uint64_t>(x); }
};

}  // namespace mylib
