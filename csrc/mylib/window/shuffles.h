// A table of taps, laid out for a kernel whose lanes are neighbouring results.
#pragma once

#include "mylib/window/box.h"
#include "mylib/window/taps.h"

namespace mylib::window {

class Shuffles {
 public:
  // For rows of pixels with so many channels. Empty where to turn the rows is quicker.
  static std::optional<Shuffles> of(const Taps& taps, int64_t channels, Type lanes,
                                    int64_t per_vector);

  ShuffleTable table() const {
    return {starts_.data(), words_.data(), weights_.data(), taps_, sources_, width_};
  }

 private:
  std::vector<int32_t> starts_;
  std::vector<int32_t> words_;
  Weights weights_;
  int64_t taps_ = 0;
  int64_t sources_ = 1;
  int64_t width_ = 0;
};

}  // namespace mylib::window
