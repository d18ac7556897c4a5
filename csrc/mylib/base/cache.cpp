#include "mylib/base/cache.h"

namespace mylib::detail {

// On AMD's cores, several short streams run at down to half speed unless they wait in L2. Zen 4,
// the first with AVX-512, follows a long one by itself, and requests far ahead of it cost a fifth
// of L3's bandwidth. Zen 3 needs those requests, and loses a tenth without them. Zen 5, the first
// with VP2INTERSECT, reads memory up to four times as fast with requests pages ahead, but L3 up to
// a fifth slower.
Prefetching prefetching() {
#if defined(__x86_64__)
  if (__builtin_cpu_is("amd")) {
    Prefetching zen{.ahead_in_planes = 0, .near_copy = kFitsL2, .bands_to_l2 = true};
    if (__builtin_cpu_supports("avx512f")) {
      zen.ahead = 256;
      zen.ahead_of_copy = kCacheLine;
      zen.rows_ahead = 512;
    }
    if (__builtin_cpu_supports("avx512vp2intersect")) zen.ahead_beyond_l3 = 8192;
    return zen;
  }
#endif
  return {};
}

}  // namespace mylib::detail
