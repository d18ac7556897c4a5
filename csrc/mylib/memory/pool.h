// Keeps the pages of buffers for the next ones. docs/memory.md says what it promises.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <limits>
#include <optional>

#include "mylib/memory/frames.h"
#include "mylib/memory/heap.h"
#include "mylib/memory/process.h"
#include "mylib/memory/ticker.h"
#include "mylib/memory/unwritten.h"

namespace mylib::memory {

// What a pool watches. Tests have their own.
struct Surroundings {
  int64_t (*resident_bytes)() = private_resident_bytes;
  bool (*is_rationed)() = is_address_space_rationed;
  bool has_thread = true;  // Without one, its owner calls `tick`.
};

// For any number of threads.
class Pool {
 public:
  enum class Use : uint8_t {
    kOff,
    // Off, but it keeps a few idle pages for a few seconds: a `with` block around the body of a
    // loop ends and begins all the time.
    kPaused,
    kOn
  };

  struct Usage {
    int64_t live = 0;  // Bytes of the blocks in use: a buffer, its margins and the rest of a page.
    int64_t idle = 0;
    // Totals so far.
    int64_t buffers = 0;
    int64_t served = 0;  // Bytes of their blocks.
    int64_t reused = 0;  // Those of them that had been idle, and so took no page faults.
  };

  static constexpr std::chrono::milliseconds kBetweenTicks{10};
  static constexpr int kTicksInALook = 10;

  // 64 KiB on most systems. A block of whole pages would waste too much on a smaller buffer.
  static int64_t least_buffer() { return 16 * page_size(); }

  explicit Pool(Surroundings surroundings = {});

  // It begins as kOff.
  void set_use(Use use);
  bool is_on() const { return use_ == Use::kOn; }

  // Unset, and aligned to a cache line. Null if malloc should serve the request.
  void* take(size_t bytes);
  // For a buffer of any origin that is in use: whether it is a pool's.
  static bool owns(const void* data) { return is_in_a_mapped_frame(data); }
  void give_back(void* data) noexcept;

  // Gives all idle pages back to the system. Returns whether there were any.
  bool release_idle() noexcept;
  Usage usage() const;

  // Gives back what the program has moved on from, and makes huge pages of what it reuses. Returns
  // whether anything is idle.
  bool tick();

  // The child starts with nothing idle, and the fork finds no thread of ours.
  void before_fork();
  void after_fork();
  void after_fork_in_child();

 private:
  // Each thread has one for its small blocks, which so stay in its core's cache and wait for no
  // other thread. The first one also has all large blocks.
  struct Arena {
    Heap heap;
    std::atomic<int64_t> buffers = 0;
    std::atomic<int64_t> served = 0;
    std::atomic<int64_t> reused = 0;
  };
  // A fork holds all their locks, and ThreadSanitizer can follow only 64 at once.
  static constexpr int kArenas = 48;

  static int arena_of_this_thread();
  void* take_or_throw(int64_t bytes);
  Heap::Block new_block(int64_t size, Arena*& arena);
  bool may_keep(Span block);
  int64_t idle_bytes() const;
  int64_t idle_limit() const;
  void trim_to(int64_t idle);
  void shrink_to(int64_t idle);
  void step_aside();
  void yield_to_the_rest();
  void merge_frames();

  const Surroundings surroundings_;
  std::atomic<Use> use_ = Use::kOff;
  std::atomic<bool> has_stepped_aside_ = false;  // Until it is next turned on.
  std::array<Arena, kArenas> arenas_;
  UnwrittenBuffers unwritten_;

  alignas(detail::kCacheLine) std::atomic<int64_t> live_ = 0;
  std::atomic<int64_t> peak_ = 0;
  // Fresh bytes that were handed out since a block last came back, and may not be resident yet.
  std::atomic<int64_t> being_filled_ = 0;

  // Only `tick` uses these.
  alignas(detail::kCacheLine) int64_t ticks_ = 0;
  std::optional<int64_t> least_of_rest_;  // What the process has had beside the pool.
  std::chrono::nanoseconds others_have_worked_{};
  std::chrono::nanoseconds time_to_merge_{};

  Ticker ticker_;
};

// The process's own, which is never destroyed.
Pool& shared_pool();

// For the start of a new buffer of any origin, which the caller will write whole. Its fresh pages
// may then be huge ones.
void will_be_written(void* data, int64_t bytes);

}  // namespace mylib::memory
