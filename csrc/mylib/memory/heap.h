#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "mylib/base/cache.h"
#include "mylib/memory/span.h"

namespace mylib::memory {

// Hands out runs of pages, called blocks, from a stretch of addresses that grows upwards, and keeps
// the pages of those that come back. Such pages are idle, and poisoned. Any thread may call, and
// any call may throw std::bad_alloc, which can leak pages but leaves the heap usable.
class alignas(detail::kCacheLine) Heap {
 public:
  struct Block {
    Span span;          // Empty if there is none.
    int64_t fresh = 0;  // Those of its bytes that were not idle, and so will take page faults.
  };

  // In looks since a block in their frame came or went: when idle pages are offered to the system,
  // and when they go back to it. Small pages take twice as long to write after an offer, so those
  // of a loop wait longer.
  static constexpr int kAgeToOffer = 2;
  static constexpr int kAgeToOfferSmallPagesOfALoop = 20;
  static constexpr int kAgeToRelease = 60;

  Heap() = default;
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap() { release(idle_bytes()); }

  int64_t idle_bytes() const { return idle_bytes_.load(std::memory_order_relaxed); }

  // The place of a recent block of that size, or else the start of the shortest idle span that is
  // long enough. Makes no system call.
  Block reuse(int64_t bytes);
  // Maps what it lacks. Up to `to_move` idle bytes are moved there from elsewhere, which is some
  // fifty times as fast as the faults.
  Block grow(int64_t bytes, int64_t to_move);
  // Makes no system call.
  void keep(Span block);
  // Gives the block's pages back to the system.
  void discard(Span block);
  // The same for at least so many idle bytes, or all.
  void release(int64_t bytes);

  // Ages all frames. Idle pages go back at once if they are locked, or the system refuses an offer.
  void look(bool offers);
  // Whatever their age.
  void offer_all();
  // Tries to make a huge page of a frame that is being reused. Returns whether one was waiting.
  bool merge_a_frame();

  // For a fork.
  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }
  // Under that lock: sees to it that the child gets every block whose pages another has had.
  void take_back_advice() const;

 private:
  class Lock;

  Block hand_out(Span span);
  bool map(Span frames);
  bool map_all_of(Span span, int64_t to_move);
  bool move_frame(Span from, Span to);
  void forget(Span frames);
  bool start_elsewhere(int64_t bytes);
  Span easiest_to_spare() const;
  void release_span(Span span);
  void release_idle_in(Span span);
  void offer_if_idle(Span frame);

  std::mutex mutex_;
  SpanSet mapped_;  // Whole frames, each with a block or idle pages in it.
  SpanSet free_;    // Where a block may go. Another may have mapped what we have not.
  SpanSet idle_;    // The part of that which has kept its pages.
  std::array<Span, 16> latest_{};  // The blocks that came back, the last one first.
  SpanSet to_merge_;
  std::atomic<int64_t> idle_bytes_ = 0;
};

}  // namespace mylib::memory
