#pragma once

#include "mylib/simd/vector.h"

namespace mylib {
inline namespace MYLIB_ISA {

// Asks for the cache lines at a distance from some data, or for nothing if the distance is 0. The
// address may lie outside any buffer, so it is kept as an integer.
class Prefetcher {
 public:
  Prefetcher() = default;
  MYLIB_INLINE Prefetcher(const void* data, int64_t distance)
      : address_(reinterpret_cast<uintptr_t>(data) + distance), on_(distance != 0) {}

  template <int Bytes>
  MYLIB_INLINE void fetch(int64_t offset) const {
    if (!on_) return;
    unroll<(Bytes + 63) / 64>([&](int64_t line) MYLIB_LAMBDA {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(address_ + offset + (line * 64)));
    });
  }

 private:
  uintptr_t address_ = 0;
  bool on_ = false;
};

}  // namespace MYLIB_ISA
}  // namespace mylib
