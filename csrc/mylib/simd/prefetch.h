#pragma once

#include "mylib/base/cache.h"
#include "mylib/simd/vector.h"

namespace mylib {
inline namespace MYLIB_ISA {

using detail::kCacheLine;
using detail::kPrefetchDistance;

// As __builtin_prefetch counts them.
inline constexpr int kToL1 = 3;
inline constexpr int kToL2 = 2;

// Asks for the cache lines of `Bytes` bytes at a distance from some data. The address may lie
// outside any buffer, so it is computed as an integer.
template <int Bytes, int Cache = kToL1>
MYLIB_INLINE void prefetch(const void* data, int64_t distance) {
  unroll<(Bytes + kCacheLine - 1) / kCacheLine>([&](int64_t line) MYLIB_LAMBDA {
    const uintptr_t address = reinterpret_cast<uintptr_t>(data) + distance + (line * kCacheLine);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, Cache);
  });
}

// Prefetches at offsets from a fixed distance, or nothing if that is 0.
struct Prefetcher {
  const void* data = nullptr;
  int64_t distance = 0;

  template <int Bytes>
  MYLIB_INLINE void fetch(int64_t offset) const {
    if (distance != 0) prefetch<Bytes>(data, distance + offset);
  }
};

}  // namespace MYLIB_ISA
}  // namespace mylib
