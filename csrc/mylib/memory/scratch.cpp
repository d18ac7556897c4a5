#include "mylib/memory/scratch.h"

#include <new>
#include <stdexcept>

#include "mylib/base/cache.h"
#include "mylib/memory/poison.h"

namespace mylib::memory {
namespace {

using detail::kCacheLine;

thread_local Scratch::Buffer buffer;

// To AddressSanitizer the buffer is one block. So in its builds all that is not handed out is
// poisoned, and a gap follows each piece.
constexpr int64_t kGap = kPoisons ? kCacheLine : 0;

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
