// Keeps the pages of large buffers for the next ones. docs/memory.md says what it promises.
#pragma once

#include <atomic>
#include <chrono>
#include <limits>
#include <mutex>
#include <optional>

#include "mylib/base/cache.h"
#include "mylib/memory/idle_pages.h"
#include "mylib/memory/pages.h"

namespace mylib::memory {

using Time = std::chrono::nanoseconds;

// Good to a few milliseconds, and read in a few nanoseconds.
Time coarse_time();

// What a pool watches. Tests have their own.
struct Gauges {
  Time (*time)() = coarse_time;
  int64_t (*resident_bytes)() = private_resident_bytes;
};

// For any number of threads.
class Pool {
 public:
  // Smaller ones gain little over malloc's heap, and would cut up the idle spans.
  static constexpr int64_t kLeastBuffer = int64_t{1} << 20;
  // The recent peak is that of the present period and the one before.
  static constexpr Time kPeriod = std::chrono::seconds(3);
  // Room above that peak, which a program earns by asking for a block that the idle pages would
  // cover, but in pieces. With none, a loop that needs three blocks of 1.2 MiB and then two of 1.8
  // would have pages moved all the time, and take eight times as long as with malloc.
  static constexpr int64_t kMostSpare = int64_t{16} << 20;
  // Linux gives a process 65,530 mappings. A block may have two, and each page that moved has one.
  static constexpr int64_t kMostBlocks = 8192;
  static constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

  struct Usage {
    int64_t live = 0;  // Bytes of the blocks in use: a buffer, its margins and the rest of a page.
    int64_t idle = 0;
    // Totals so far.
    int64_t buffers = 0;
    int64_t served = 0;  // Bytes of their blocks.
    int64_t reused = 0;  // Those of them that had been idle, and so took no page faults.
  };

  explicit Pool(Gauges gauges = {});

  // Unset, and aligned to a cache line. Null if the system refuses even with nothing idle, or the
  // pool has too many blocks.
  void* take(size_t bytes);
  // Whether an address of any origin is a buffer in use. Seldom needs the lock to say no.
  bool owns(void* data) const {
    return data != nullptr && buffer_in(block_of(data)) == data && is_live(block_of(data));
  }
  // Must be a buffer in use. Allocates nothing.
  void give_back(void* data);

  // With no thread of its own, the pool needs this call now and then to see that the program has
  // moved on. It takes nanoseconds, and never waits.
  void tend() {
    const Time due = due_.load(std::memory_order_relaxed);
    if (due != Time::max() && gauges_.time() >= due) tend_now();
  }

  // Unmaps all idle pages. Returns whether there were any.
  bool release_idle();
  // From now on, keeps no more idle bytes than these.
  void limit_idle(int64_t bytes);
  Usage usage() const;

 private:
  // Kernels such as XNNPACK's read a little outside their buffers, which malloc's blocks forgive.
  static constexpr int64_t kMargin = detail::kCacheLine;
  // Buffers at the same offset in such a stretch compete for the same sets of the L1 cache, and a
  // cumsum down 2,048 columns takes twice as long. So a hash of its block's address picks the
  // offset, which also tells most other addresses from a buffer's.
  static constexpr int64_t kColours = 64 * detail::kCacheLine;

  static char* block_of(void* data) {
    return static_cast<char*>(data) - (reinterpret_cast<uintptr_t>(data) % kColours);
  }
  static char* buffer_in(char* block) {
    const uint64_t hash = (reinterpret_cast<uintptr_t>(block) * 0x9e3779b97f4a7c15) >> 58;
    return block + std::max<int64_t>(kMargin, hash * detail::kCacheLine);
  }
  bool is_live(char* begin) const;
  std::vector<Span>::const_iterator find(char* begin) const;
  Span new_block(int64_t bytes);
  int64_t recent_peak() const;
  int64_t room_for_idle(int64_t live) const;
  void shrink_to(int64_t idle);
  void yield_to_the_rest();
  void settle();
  void tend_now();

  const Gauges gauges_;
  std::mutex& mutex_;
  std::vector<Span> live_;  // In order.
  IdlePages idle_;
  Usage usage_;
  int64_t idle_limit_ = kNoLimit;
  int64_t peak_ = 0;
  int64_t earlier_peak_ = 0;
  int64_t spare_ = 0;  // Counts towards the peaks, for as long as buffers are taken.
  Time period_end_{};
  // The least that the rest of the process has had since much became idle.
  std::optional<int64_t> least_of_rest_;
  std::atomic<Time> due_ = Time::max();
};

// The process's own, which is never destroyed. A forked child starts with nothing idle.
Pool& shared_pool();

}  // namespace mylib::memory
