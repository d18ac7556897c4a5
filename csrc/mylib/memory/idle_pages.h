#pragma once

#include "mylib/memory/span.h"

namespace mylib::memory {

// Pages from map_pages that nobody uses. Neighbours merge, and any part can be taken again.
// It is for one thread at a time, and poisons what it holds.
class IdlePages {
 public:
  // An offer to the system costs up to a sixth of filling huge pages, and much more for small ones.
  // So, like glibc, we hold on to this much, though never to a block of half that size.
  static constexpr int64_t kMostWithheld = int64_t{64} << 20;

  explicit IdlePages(int64_t capacity) : all_(capacity), withheld_(capacity) {}
  IdlePages(const IdlePages&) = delete;
  IdlePages& operator=(const IdlePages&) = delete;
  ~IdlePages() { trim(0); }

  int64_t bytes() const { return all_.bytes(); }
  // The total that `take` and `gather` have handed out again.
  int64_t reused() const { return reused_; }

  void add(Span span);

  // The start of the shortest span that is long enough, or an empty one.
  Span take(int64_t bytes);

  // A new mapping, into which pages were moved from here until only `keep` bytes were left, as far
  // as they fit. A move is several times as fast as the faults. Empty if the system refuses.
  Span gather(int64_t bytes, int64_t keep);

  // Unmaps all but `keep` bytes, the shortest spans first.
  void trim(int64_t keep);

 private:
  void offer(Span span);
  void remove(Span span);
  Span donor_for(int64_t bytes) const;

  SpanSet all_;
  SpanSet withheld_;  // The part of it that was not offered to the system.
  int64_t reused_ = 0;
};

}  // namespace mylib::memory
