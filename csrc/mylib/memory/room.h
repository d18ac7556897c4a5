#pragma once

#include <memory>
#include <vector>

#include "mylib/memory/scratch.h"

namespace mylib::memory {

// Temporary memory of any size: scratch while that lasts, and then the pool or malloc. The rules of
// Scratch hold, and a part of it is always left for the code that is called.
class Room {
 public:
  // Unset, and aligned to a cache line.
  template <class T = char>
  T* take(int64_t count) {
    return static_cast<T*>(take_bytes(count * static_cast<int64_t>(sizeof(T))));
  }

 private:
  struct Free {
    void operator()(void* block) const;
  };

  void* take_bytes(int64_t bytes);

  Scratch scratch_;
  std::vector<std::unique_ptr<void, Free>> blocks_;
};

}  // namespace mylib::memory
