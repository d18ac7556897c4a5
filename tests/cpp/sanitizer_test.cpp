// Deliberate faults, which show that each sanitizer can see what it is there for.
#include <atomic>
#include <thread>

#include "mylib/memory/pool.h"
#include "mylib/memory/scratch.h"
#include "mylib/parallel/parallel.h"
#include "support.h"

namespace mylib::testing {
namespace {

#ifdef MYLIB_SANITIZE
void touch(volatile char* byte) { *byte = 1; }

TEST(AddressSanitizerDeathTest, SeesAByteTooManyInScratchMemory) {
  memory::Scratch scratch;
  for (const int64_t size : {1, 64, 100}) {
    char* piece = scratch.take(size);
    touch(scratch.take(size));
    touch(piece + size - 1);
    EXPECT_DEATH(touch(piece + size), "use-after-poison");
  }
}

TEST(AddressSanitizerDeathTest, SeesScratchMemoryThatWasGivenBack) {
  char* stale = memory::Scratch().take(64);
  EXPECT_DEATH(touch(stale), "use-after-poison");
}

TEST(AddressSanitizerDeathTest, SeesThePoolsMarginsAndIdlePages) {
  const int64_t bytes = memory::Pool::least_buffer() + 1;
  memory::Pool pool({.has_thread = false});
  pool.set_use(memory::Pool::Use::kOn);
  for (int use = 0; use < 2; ++use) {
    auto* data = static_cast<char*>(pool.take(bytes));
    touch(data);
    touch(data + bytes - 1);
    EXPECT_DEATH(touch(data - 1), "use-after-poison");
    EXPECT_DEATH(touch(data + bytes), "use-after-poison");
    pool.give_back(data);
    EXPECT_DEATH(touch(data + 100), "use-after-poison");
  }
}
#endif

#ifdef MYLIB_SANITIZE_THREADS
TEST(ThreadSanitizerDeathTest, SeesARaceBetweenTasks) {
  const auto race = [] {
    detail::set_host({[] { return 2; }, [] { return false; }});
    volatile int shared = 0;
    // It can miss two writes at the same instant. Relaxed turns part them, and do not order them.
    std::atomic<int> turn = 0;
    parallel_do([&](int worker, int /*workers*/) {
      while (turn.load(std::memory_order_relaxed) != worker) std::this_thread::yield();
      shared = worker;
      turn.store(worker + 1, std::memory_order_relaxed);
    });
    std::abort();
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A child that is only forked runs serially.
  EXPECT_DEATH(race(), "data race");
}
#endif

}  // namespace
}  // namespace mylib::testing
