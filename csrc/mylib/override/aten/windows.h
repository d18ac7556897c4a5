// What the declarations of pools, resizes, warps and filters share.
#pragma once

#include "mylib/override/declaration.h"
#include "mylib/window/window.h"

namespace mylib::override {

// A window moves over the last `rank` dimensions.
inline Work windows_of(const Floors& of, const Tensor& self, int64_t rank) {
  if (self.dim() <= rank || self.dim() > rank + 2) return kBadArgument;
  return with_fma({of, loop::kind_of_windows, {&self}, ~(only(self.dim() - rank) - 1)});
}

// Whether tables of taps for the last `rank` of these sizes take little memory beside the array.
inline bool has_room_for_tables(IntArrayRef sizes, int64_t rank) {
  constexpr int64_t kShortTable = 8192;
  constexpr int64_t kManyRows = 256;
  const int64_t longest = std::ranges::max(sizes.slice(sizes.size() - rank));
  return longest <= kShortTable ||
         (longest < window::kLongestTable && longest * kManyRows <= count_in(sizes, ~DimSet{0}));
}

// For dimension d, from an argument such as `stride`, which has one entry or one for each. Raises
// for what stock might refuse, and for what is too long for a window.
inline int64_t entry_of(IntArrayRef list, int64_t d, int64_t rank, int64_t least) {
  TORCH_CHECK(list.size() == 1 || std::ssize(list) == rank);
  const int64_t value = list[list.size() == 1 ? 0 : d];
  TORCH_CHECK(least <= value && value < window::kLongestSlide);
  return value;
}

inline Outcome taken_if_fits(bool has_fitted) { return has_fitted ? kTaken : kWideWindow; }

}  // namespace mylib::override
