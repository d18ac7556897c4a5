#pragma once

#include <cstdint>

namespace mylib::memory {

// Temporary memory from a fixed buffer that each thread keeps, used as a stack: all that a Scratch
// took is given back when it dies, and only the youngest of a thread may take.
class Scratch {
 public:
  // Under the 1 MiB a thread that docs/accuracy.md promises.
  static constexpr int64_t kCapacity = int64_t{896} << 10;

  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  // Unset, and aligned to a cache line.
  template <class T = char>
  T* take(int64_t count) {
    return static_cast<T*>(take_bytes(count * static_cast<int64_t>(sizeof(T))));
  }

  int64_t left() const { return kCapacity - buffer_.used; }

  struct Buffer {
    char* data = nullptr;
    int64_t used = 0;
    ~Buffer();
  };

 private:
  void* take_bytes(int64_t bytes);

  Buffer& buffer_;
  int64_t mark_;
};

}  // namespace mylib::memory
