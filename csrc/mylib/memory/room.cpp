#include "mylib/memory/room.h"

#include <new>

#include "mylib/base/cache.h"
#include "mylib/memory/pool.h"

namespace mylib::memory {

void Room::Free::operator()(void* block) const {
  if (Pool::owns(block)) return shared_pool().give_back(block);
  operator delete(block);
}

void* Room::take_bytes(int64_t bytes) {
  constexpr int64_t kLeft = int64_t{96} << 10;  // Staging takes up to 8,192 elements of 8 bytes.
  if (bytes <= scratch_.left() - kLeft) return scratch_.take(bytes);
  std::unique_ptr<void, Free> block(shared_pool().take(bytes));
  // Glibc often cannot reuse an aligned block for the next of its size, so a loop would pile them
  // up.
  size_t padded = bytes + detail::kCacheLine;
  if (!block) block.reset(operator new(padded));
  void* start = blocks_.emplace_back(std::move(block)).get();
  std::align(detail::kCacheLine, bytes, start, padded);
  will_be_written(start, bytes);
  return start;
}

}  // namespace mylib::memory
