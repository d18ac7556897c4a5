#include "mylib/base/cache.h"

namespace mylib::detail {

// AMD's cores follow a stream by themselves. On Zen 4, requests far ahead of one cost a
// fifth of L3's bandwidth, and several short streams run at half speed unless they wait in L2.
Prefetching prefetching() {
#if defined(__x86_64__)
  if (__builtin_cpu_is("amd"))
    return {.ahead = 256, .ahead_of_copy = kCacheLine, .rows_ahead = 512, .bands_to_l2 = true};
#endif
  return {};
}

}  // namespace mylib::detail
