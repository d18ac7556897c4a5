#pragma once

#include <cstdint>

namespace mylib::detail {

inline constexpr int kCacheLine = 64;  // In bytes.

// How many bytes ahead to prefetch: what a core reads while memory answers once.
inline constexpr int64_t kPrefetchDistance = 2048;

// What suits this CPU. None of it changes a result.
struct Prefetching {
  int64_t ahead = kPrefetchDistance;  // For bytes that are read or written in order.
  bool bands_to_l2 =
      false;  // Whether rows that are read side by side are best fetched early, to L2.
};
Prefetching prefetching();

}  // namespace mylib::detail
