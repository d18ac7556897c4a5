#include "mylib/memory/scratch.h"

#include <new>
#include <stdexcept>

#include "mylib/base/cache.h"

// To AddressSanitizer the buffer is one block. So in its builds all that is not handed out is
// poisoned, and a gap follows each piece.
#ifdef MYLIB_SANITIZE
#include <sanitizer/asan_interface.h>
#endif

namespace mylib::memory {
namespace {

using detail::kCacheLine;

thread_local Scratch::Buffer buffer;

#ifdef MYLIB_SANITIZE
constexpr int64_t kGap = kCacheLine;
void poison(const char* data, int64_t bytes) { __asan_poison_memory_region(data, bytes); }
void unpoison(const char* data, int64_t bytes) { __asan_unpoison_memory_region(data, bytes); }
#else
constexpr int64_t kGap = 0;
void poison(const char* /*data*/, int64_t /*bytes*/) {}
void unpoison(const char* /*data*/, int64_t /*bytes*/) {}
#endif

}  // namespace

Scratch::Buffer::~Buffer() { operator delete(data, std::align_val_t{kCacheLine}); }

Scratch::Scratch() : buffer_(buffer), mark_(buffer_.used) {
  if (buffer_.data != nullptr) return;
  buffer_.data = static_cast<char*>(operator new(kCapacity, std::align_val_t{kCacheLine}));
  poison(buffer_.data, kCapacity);
}

Scratch::~Scratch() {
  poison(buffer_.data + mark_, buffer_.used - mark_);
  buffer_.used = mark_;
}

void* Scratch::take_bytes(int64_t bytes) {
  const int64_t start = buffer_.used;
  if (bytes > kCapacity - start - kGap)
    throw std::length_error("mylib: a kernel ran out of scratch memory");
  buffer_.used += ((bytes + kCacheLine - 1) & -kCacheLine) + kGap;
  unpoison(buffer_.data + start, bytes);
  return buffer_.data + start;
}

}  // namespace mylib::memory
