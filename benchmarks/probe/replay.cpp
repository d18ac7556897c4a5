// Plays a trace of allocations through torch's CPU allocator, for allocators.py to time.
#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>

#include <cstring>
#include <thread>
#include <vector>

namespace {

using Allocate = void* (*)(size_t bytes, size_t alignment);

class Plugged final : public c10::Allocator {
 public:
  Plugged(Allocate allocate, c10::DeleterFnPtr release) : allocate_(allocate), release_(release) {}

  c10::DataPtr allocate(size_t bytes) override {
    void* data = bytes == 0 ? nullptr : allocate_(bytes, c10::gAlignment);
    return {data, data, release_, c10::kCPU};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  Allocate allocate_;
  c10::DeleterFnPtr release_;
};

}  // namespace

extern "C" {

void plug_in(Allocate allocate, c10::DeleterFnPtr release) {
  c10::SetCPUAllocator(new Plugged(allocate, release));
}

// Event i puts a buffer of sizes[i] bytes into slots[i], and writes it whole. A size of 0 only
// frees what was there. Each thread plays all events, `repeats` times.
void replay(const int64_t* slots, const int64_t* sizes, int count, int threads, int repeats) {
  const auto play = [=] {
    std::vector<c10::DataPtr> buffers(count);
    for (int repeat = 0; repeat < repeats; ++repeat) {
      for (int i = 0; i < count; ++i) {
        c10::DataPtr buffer = c10::GetCPUAllocator()->allocate(sizes[i]);
        if (sizes[i] > 0) std::memset(buffer.get(), 1, sizes[i]);
        buffers[slots[i]] = std::move(buffer);
      }
    }
  };
  std::vector<std::jthread> others;
  for (int i = 1; i < threads; ++i) others.emplace_back(play);
  play();
}
}
