#include "mylib/override/allocator.h"

#include <c10/core/CPUAllocator.h>
#include <c10/util/numa.h>
#include <torch/library.h>

#include "mylib/memory/pool.h"

C10_DECLARE_bool(caffe2_cpu_allocator_do_zero_fill);
C10_DECLARE_bool(caffe2_cpu_allocator_do_junk_fill);

namespace mylib::override {
namespace {

using memory::Pool;

Pool& pool = memory::shared_pool();

// glibc raises its thresholds for mapping and trimming to suit the largest block, of up to 32 MiB,
// that was freed. If it never saw those that go to the pool, it would fault in the pages of others'
// arrays over and over where it does not for stock. So it is shown one, which nobody touches. It
// is twice the size, since tensors no longer hold the top of the heap in place, and a kernel's own
// buffers, such as a sort's, may outgrow them.
void show_to_malloc(size_t bytes) {
  constexpr size_t kLargestThatCounts = (size_t{32} << 20) - (size_t{128} << 10);
  static std::atomic<size_t> largest = 0;
  if (bytes > kLargestThatCounts || bytes <= largest) return;
  largest = bytes;
  void* volatile block = std::malloc(std::min(2 * bytes, kLargestThatCounts));
  std::free(block);
}

// Torch has flags to fill new memory, and to bind it to the thread's node.
bool stock_has_more_to_do() {
  return FLAGS_caffe2_cpu_allocator_do_zero_fill || FLAGS_caffe2_cpu_allocator_do_junk_fill ||
         FLAGS_caffe2_cpu_numa_enabled;
}

class PoolAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    if (void* data = stock_has_more_to_do() ? nullptr : pool.take(bytes)) {
      c10::DataPtr owned(data, data, release, c10::kCPU);
      show_to_malloc(bytes);
      c10::profiledCPUMemoryReporter().New(data, bytes);
      return owned;
    }
    c10::DataPtr owned = from_stock(bytes);
    static_cast<void>(owned.compare_exchange_deleter(owned.get_deleter(), release));
    return owned;
  }

  // oneDNN frees through this whatever it has, also from before we were installed.
  c10::DeleterFnPtr raw_deleter() const override { return release; }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static void release(void* data) {
    if (Pool::owns(data)) {
      c10::profiledCPUMemoryReporter().Delete(data);
      pool.give_back(data);
    } else {
      c10::GetDefaultCPUAllocator()->raw_deallocate(data);
    }
  }

  // So the error for a request that cannot be met is torch's own.
  static c10::DataPtr from_stock(size_t bytes) {
    try {
      return c10::GetDefaultCPUAllocator()->allocate(bytes);
    } catch (const c10::Error&) {
      if (!pool.release_idle()) throw;
    }
    return c10::GetDefaultCPUAllocator()->allocate(bytes);
  }
};

// A host's allocator may count, pin or place its memory, so it keeps every request.
void install_allocator() {
  if (c10::GetCPUAllocator() == c10::GetDefaultCPUAllocator())
    c10::SetCPUAllocator(new PoolAllocator);
}

}  // namespace

void use_pool(Pool::Use use) {
  static std::once_flag installed;
  if (use == Pool::Use::kOn) std::call_once(installed, install_allocator);
  pool.set_use(use);
}

TORCH_LIBRARY_FRAGMENT(_mylib, library) {
  library.def("empty_cache", [] { pool.release_idle(); });
  library.def("pool_usage", [] {
    const Pool::Usage usage = pool.usage();
    return std::vector{usage.live, usage.idle, usage.buffers, usage.served, usage.reused};
  });
}

}  // namespace mylib::override
