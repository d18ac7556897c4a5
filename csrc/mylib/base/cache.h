#pragma once

#include <cstdint>

namespace mylib::detail {

inline constexpr int kCacheLine = 64;  // In bytes.

// How many bytes ahead to prefetch: what a core reads while memory answers once.
inline constexpr int64_t kPrefetchDistance = 2048;

// The same for bytes that are read or written in ascending order, on this CPU.
int64_t stream_distance();

}  // namespace mylib::detail
