#include "mylib/drivers/scratch.h"

#include <new>
#include <stdexcept>

namespace mylib::drivers {
namespace {

constexpr std::align_val_t kCacheLine{64};
thread_local Scratch::Buffer buffer;

}  // namespace

Scratch::Buffer::~Buffer() { operator delete(data, kCacheLine); }

Scratch::Scratch() : buffer_(buffer), mark_(buffer_.used) {
  if (buffer_.data == nullptr)
    buffer_.data = static_cast<char*>(operator new(kCapacity, kCacheLine));
}

void* Scratch::take_bytes(int64_t bytes) {
  const int64_t start = buffer_.used;
  if (bytes > kCapacity - start)
    throw std::length_error("mylib: a kernel ran out of scratch memory");
  buffer_.used += (bytes + 63) & -64;
  return buffer_.data + start;
}

}  // namespace mylib::drivers
