#include "mylib/base/cache.h"

namespace mylib::detail {

// On AMD's cores, several short streams run at down to half speed unless they wait in L2. Zen 4,
// the first with AVX-512, follows a long one by itself, and requests far ahead of it cost a fifth
// of L3's bandwidth. Zen 3 needs those requests, and loses a tenth without them.
Prefetching prefetching() {
#if defined(__x86_64__)
  if (__builtin_cpu_is("amd")) {
    if (!__builtin_cpu_supports("avx512f")) return {.bands_to_l2 = true};
    return {.ahead = 256, .ahead_of_copy = kCacheLine, .rows_ahead = 512, .bands_to_l2 = true};
  }
#endif
  return {};
}

}  // namespace mylib::detail
