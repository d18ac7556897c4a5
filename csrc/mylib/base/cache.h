#pragma once

#include <cstdint>

namespace mylib::detail {

inline constexpr int kCacheLine = 64;  // In bytes.

// How many bytes ahead a dense stream is prefetched: what a core reads while memory answers once.
inline constexpr int64_t kPrefetchDistance = 2048;

}  // namespace mylib::detail
