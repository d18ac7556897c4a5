// Tells AddressSanitizer which parts of a block that we manage are not handed out.
#pragma once

#include <cstdint>

#ifdef MYLIB_SANITIZE
#include <sanitizer/asan_interface.h>
#endif

namespace mylib::memory {

#ifdef MYLIB_SANITIZE
inline constexpr bool kPoisons = true;
inline void poison(const char* data, int64_t bytes) { __asan_poison_memory_region(data, bytes); }
inline void unpoison(const char* data, int64_t bytes) {
  __asan_unpoison_memory_region(data, bytes);
}
#else
inline constexpr bool kPoisons = false;
inline void poison(const char* /*data*/, int64_t /*bytes*/) {}
inline void unpoison(const char* /*data*/, int64_t /*bytes*/) {}
#endif

}  // namespace mylib::memory
