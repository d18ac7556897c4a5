// What the declarations of pools, resizes, warps and filters share.
#pragma once

#include "mylib/override/declaration.h"
#include "mylib/window/window.h"

namespace mylib::override {

// A window moves over the last `rank` dimensions.
inline Work windows_of(const Floors& of, const Tensor& self, int64_t rank) {
  if (self.dim() <= rank || self.dim() > rank + 2) return kBadArgument;
  return {of, loop::kind_of_windows, {&self}, ~(only(self.dim() - rank) - 1)};
}

// For dimension d, from an argument such as `stride`, which has one entry or one for each. Raises
// for what stock might refuse, and for what is too long for our tables.
inline int64_t entry_of(IntArrayRef list, int64_t d, int64_t rank, int64_t least) {
  TORCH_CHECK(list.size() == 1 || std::ssize(list) == rank);
  const int64_t value = list[list.size() == 1 ? 0 : d];
  TORCH_CHECK(least <= value && value < window::kLongestTaps);
  return value;
}

inline Outcome taken_if_fits(bool has_fitted) { return has_fitted ? kTaken : kWideWindow; }

}  // namespace mylib::override
