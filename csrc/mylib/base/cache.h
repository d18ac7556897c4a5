#pragma once

#include <cstdint>

namespace mylib::detail {

inline constexpr int kCacheLine = 64;  // In bytes.

// How many bytes ahead to prefetch: what a core reads while memory answers once.
inline constexpr int64_t kPrefetchDistance = 2048;

// What suits this CPU. Distances are in bytes. None of it changes a result.
struct Prefetching {
  int64_t ahead = kPrefetchDistance;          // In a dense stream.
  int64_t ahead_of_copy = kPrefetchDistance;  // In the result of a copy.
  int64_t rows_ahead = 1536;                  // In its source, and rounded up to whole rows.
  bool bands_to_l2 = false;  // Whether to fetch rows that are read side by side early, and to L2.
};
Prefetching prefetching();

}  // namespace mylib::detail
