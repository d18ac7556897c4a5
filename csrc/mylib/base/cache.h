#pragma once

#include <cstdint>

namespace mylib::detail {

inline constexpr int kCacheLine = 64;  // In bytes.

// So many bytes, and a copy of them, stay in L2.
inline constexpr int64_t kFitsL2 = int64_t{256} << 10;
// So many bytes mostly stay in L3.
inline constexpr int64_t kFitsL3 = int64_t{16} << 20;

// How many bytes ahead to prefetch: what a core reads while memory answers once.
inline constexpr int64_t kPrefetchDistance = 2048;

// What suits this CPU. Distances are in bytes. None of it changes a result.
struct Prefetching {
  int64_t ahead = kPrefetchDistance;          // In a dense stream.
  int64_t ahead_beyond_l3 = 0;                // If that is more. A reduction's streams share it.
  int64_t ahead_of_copy = kPrefetchDistance;  // In the result of a copy.
  int64_t rows_ahead = 1536;                  // In its source, and rounded up to whole rows.
  int64_t ahead_in_planes = 512;              // In the results of a split into channels, or 0.
  // A copy of no more bytes finds them so near that a prefetch is only a cost. On Intel's cores
  // that ends with L1.
  int64_t near_copy = int64_t{32} << 10;
  bool bands_to_l2 = false;  // Whether to fetch rows that are read side by side early, and to L2.
};
Prefetching prefetching();

}  // namespace mylib::detail
