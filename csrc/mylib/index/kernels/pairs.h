// The loop over pairs of rows.
#pragma once

#include <algorithm>

#include "mylib/index/kernels/kernels.h"
#include "mylib/simd/prefetch.h"

namespace mylib::index {
inline namespace MYLIB_ISA {

// Calls f(to, from) for each pair in order. The rows have so many bytes on each side.
template <class F>
MYLIB_INLINE void for_each_pair(const Pairs& pairs, int64_t to_bytes, int64_t from_bytes, F f) {
  // The hardware follows a longer row by itself.
  constexpr int64_t kMostFetched = 1024;
  constexpr int64_t kMostAhead = 32;

  const Listed to = pairs.to;  // Copies, which no store can alias.
  const Listed from = pairs.from;
  const int64_t count = pairs.count;
  const auto visit = [&](int64_t i)
                         MYLIB_LAMBDA { f(to.data + to.offsets[i], from.data + from.offsets[i]); };
  int64_t done = 0;
  if (pairs.are_far) {
    const auto fetch = [](const char* row, int64_t bytes) MYLIB_LAMBDA {
      prefetch<1>(row, 0);
      if (bytes <= static_cast<int64_t>(sizeof(double))) return;
      for (int64_t at = std::min(bytes, int64_t{kMostFetched}) - 1; at > 0; at -= kCacheLine)
        prefetch<1>(row, at);
    };
    const auto fetch_both = [&](int64_t i) MYLIB_LAMBDA {
      fetch(to.data + to.offsets[i], to_bytes);
      fetch(from.data + from.offsets[i], from_bytes);
    };
    const int64_t ahead = std::min({1 + (kPrefetchDistance / from_bytes), kMostAhead, count});
    for (int64_t i = 0; i < ahead; ++i) fetch_both(i);
    for (; done + ahead < count; ++done) {
      fetch_both(done + ahead);
      visit(done);
    }
  }
#pragma GCC unroll 4
  for (; done < count; ++done) visit(done);
}

}  // namespace MYLIB_ISA
}  // namespace mylib::index
