// One integer or bool for each sample of a batch: lengths, or a mask.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "mylib/copy/staging.h"

namespace mylib::drivers {

struct PerSample {
  const char* data;
  Type type;
  int64_t stride;  // In bytes.
  int64_t size;
};

// Reads the values as int64, a window at a time: converting them all could take more memory than
// the batch does. Each thread needs a reader of its own.
class SampleReader {
 public:
  explicit SampleReader(const PerSample& values) : values_(values) {}

  // Some of the values [first, last), from the first on. They last until the next read.
  std::span<const int64_t> window(int64_t first, int64_t last) {
    first_ = first;
    last_ = std::min(last, first + std::ssize(window_));
    // The values are only read.
    char* from = const_cast<char*>(values_.data) + (first * values_.stride);
    gather({reinterpret_cast<char*>(window_.data()), Type::kI64, last_ - first},
           {from, values_.type, {values_.stride, 0}}, last_ - first, 1);
    return std::span(window_).first(last_ - first);
  }

  // Quick if `sample` goes up.
  int64_t operator[](int64_t sample) {
    if (sample < first_ || sample >= last_) window(sample, values_.size);
    return window_[sample - first_];
  }

 private:
  PerSample values_;
  int64_t first_ = 0;
  int64_t last_ = 0;
  std::array<int64_t, 1024> window_;  // A quarter of the smallest L1 cache.
};

}  // namespace mylib::drivers
