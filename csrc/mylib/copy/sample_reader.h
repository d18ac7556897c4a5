#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "mylib/copy/copy.h"

namespace mylib::copy {

// Reads a mask or lengths as int64, a window at a time: converting them all could take more memory
// than the batch does. Each thread needs a reader of its own.
class SampleReader {
 public:
  static constexpr int64_t kWindow = 1024;  // A quarter of the smallest L1 cache.

  explicit SampleReader(const Array& values) : values_(values) {}

  // Some of the values [first, last), from the first on. They last until the next read.
  std::span<const int64_t> window(int64_t first, int64_t last) {
    first_ = first;
    last_ = std::min(last, first + kWindow);
    const int64_t step = values_.step(0, 1);
    to_buffer({reinterpret_cast<char*>(window_.data()), Type::kI64, last_ - first},
              {values_.data + (first * step), values_.type, {step}}, {last_ - first, 1, 1});
    return std::span(window_).first(last_ - first);
  }

  // Quick if `sample` goes up.
  int64_t operator[](int64_t sample) {
    if (sample < first_ || sample >= last_) window(sample, values_.sizes[0]);
    return window_[sample - first_];
  }

 private:
  Array values_;
  int64_t first_ = 0;
  int64_t last_ = 0;
  std::array<int64_t, kWindow> window_;
};

}  // namespace mylib::copy
