#include "mylib/base/cache.h"

namespace mylib::detail {

// AMD's cores follow such a stream by themselves. Requests far ahead of it compete with their own,
// and cost a fifth of the bandwidth of L3 on Zen 4.
int64_t stream_distance() {
#if defined(__x86_64__)
  constexpr int64_t kNear = int64_t{4} * kCacheLine;
  if (__builtin_cpu_is("amd")) return kNear;
#endif
  return kPrefetchDistance;
}

}  // namespace mylib::detail
