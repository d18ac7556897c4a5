#include "mylib/memory/room.h"

#include <new>

#include "mylib/base/cache.h"
#include "mylib/memory/pages.h"

namespace mylib::memory {

void Room::Free::operator()(char* block) const {
  operator delete(block, std::align_val_t{detail::kCacheLine});
}

void* Room::take_bytes(int64_t bytes) {
  constexpr int64_t kLeft = int64_t{96} << 10;  // Staging takes up to 8,192 elements of 8 bytes.
  if (bytes <= scratch_.left() - kLeft) return scratch_.take(bytes);
  std::unique_ptr<char, Free> block(
      static_cast<char*>(operator new(bytes, std::align_val_t{detail::kCacheLine})));
  if (bytes >= 2 * kHugePage) prefer_huge_pages(huge_pages_in({block.get(), block.get() + bytes}));
  return blocks_.emplace_back(std::move(block)).get();
}

}  // namespace mylib::memory
