#include "mylib/memory/heap.h"

#include <utility>
#include <vector>

#include "mylib/base/divide.h"
#include "mylib/memory/frames.h"
#include "mylib/memory/poison.h"

namespace mylib::memory {
namespace {

// Others get their turn at the lock after so many bytes.
constexpr int64_t kReleasedAtOnce = 8 * kHugePage;
// Linux gives a process 65,530 mappings, and each frame that has moved takes one.
constexpr int64_t kMostBytesForMoves = 16384 * kHugePage;
constexpr int kMostPlacesTried = 16;

}  // namespace

// Publishes the idle bytes as it ends.
class Heap::Lock {
 public:
  explicit Lock(Heap& heap) : heap_(heap), lock_(heap.mutex_) {}
  ~Lock() { heap_.idle_bytes_.store(heap_.idle_.bytes(), std::memory_order_relaxed); }

 private:
  Heap& heap_;
  std::scoped_lock<std::mutex> lock_;
};

// Threads divide two tensors of one size alike, so in the very same place each finds its part in
// its own cache. A little further on, it would have to fetch every line from another's, and a chain
// of convolutions takes a fifth longer on cores that share no cache.
Heap::Block Heap::reuse(int64_t bytes) {
  const Lock lock(*this);
  const auto same = std::ranges::find_if(
      latest_, [&](Span old) { return old.size() == bytes && idle_.covers(old); });
  const Span span = same != latest_.end() ? *same : idle_.shortest_of_at_least(bytes).first(bytes);
  return span.empty() ? Block{} : hand_out(span);
}

Heap::Block Heap::hand_out(Span span) {
  const int64_t before = idle_.bytes();
  idle_.remove(span);
  free_.remove(span);
  for_each_frame(span, [&](Frame& frame, Span whole) {
    frame.age = 0;
    frame.is_offered = false;
    frame.is_reused = frame.is_recycled;
    if (!frame.is_reused || frame.pages != Frame::Pages::kSmall) return;
    to_merge_.add(whole);
    frame.pages = Frame::Pages::kTried;
  });
  unpoison(span.begin, span.size());
  return {span, span.size() - (before - idle_.bytes())};
}

Heap::Block Heap::grow(int64_t bytes, int64_t to_move) {
  const Lock lock(*this);
  if (mapped_.bytes() > kMostBytesForMoves) to_move = 0;
  // Heaps that look for a new place at the same time find the same one, and only one gets it.
  for (int tries = 0; tries < kMostPlacesTried; ++tries) {
    if (tries > 0 && !start_elsewhere(bytes)) break;
    const Span span = free_.shortest_of_at_least(bytes).first(bytes);
    if (!span.empty() && map_all_of(span, to_move)) return hand_out(span);
  }
  return {};
}

// The frames that it fills by a move become idle. On failure it unmaps the others again.
bool Heap::map_all_of(Span span, int64_t to_move) {
  // Idle pages that are in place already count, and are no donors.
  std::vector<Span> in_place;
  for (Span idle; !(idle = idle_.first_part_of(span)).empty();) {
    in_place.push_back(idle);
    idle_.remove(idle);
    to_move -= idle.size();
  }
  std::vector<Span> fresh;
  Span rest = huge_pages_around(span);
  while (!rest.empty()) {
    const Span next = mapped_.first_that_overlaps(rest);
    if (!next.empty() && next.begin <= rest.begin) {
      rest.begin = next.end;
      continue;
    }
    const Span donor = to_move > 0 ? huge_pages_in(easiest_to_spare()).last(kHugePage) : Span{};
    const Span gap{rest.begin, next.empty() ? rest.end : next.begin};
    const Span part = donor.empty() ? gap : gap.first(kHugePage);
    if (!map(part) || (!donor.empty() && !move_frame(donor, part))) break;
    (donor.empty() ? fresh : in_place).push_back(part);
    to_move -= donor.size();
  }
  for (const Span idle : in_place) idle_.add(idle);
  if (rest.empty()) return true;
  for (const Span frames : fresh) release_span(frames);
  return false;
}

bool Heap::map(Span frames) {
  // Records last for good, so none are made for a size that the system refuses.
  if (!map_pages(frames)) return false;
  if (!make_frames(frames)) {
    unmap_pages(frames);
    return false;
  }
  mapped_.add(frames);
  for_each_frame(frames, [](Frame& frame, Span) {
    frame.is_mapped = true;
    frame.is_recycled = false;
    frame.pages = Frame::Pages::kSmall;
  });
  return true;
}

// Before they are unmapped, since another may then have the addresses at once.
void Heap::forget(Span frames) {
  if (frames.empty()) return;
  for_each_frame(frames, [](Frame& frame, Span) { frame.is_mapped = false; });
  unpoison(frames.begin, frames.size());
  idle_.remove(frames);
  to_merge_.remove(frames);
  mapped_.remove(frames);
}

bool Heap::move_frame(Span from, Span to) {
  forget(from);
  forget(to);
  if (!move_pages(from, to)) {
    // Someone has split the mapping, as mlock does. `to` may no longer be ours to unmap.
    unmap_pages(from);
    return false;
  }
  mapped_.add(to);
  poison(to.begin, to.size());
  Frame& frame = frame_at(to.begin);
  frame.is_mapped = frame.is_recycled = true;
  return true;
}

// Of the addresses so far, only those that we have mapped stay ours. Changes nothing on failure.
bool Heap::start_elsewhere(int64_t bytes) {
  const Span unmapped = find_unmapped(bytes);
  if (unmapped.empty()) return false;
  SpanSet kept;
  for (Span rest : mapped_) {
    for (Span part; !(part = free_.first_part_of(rest)).empty(); rest.begin = part.end)
      kept.add(part);
  }
  kept.add(unmapped);
  free_ = std::move(kept);
  return true;
}

void Heap::keep(Span block) {
  const Lock lock(*this);
  for_each_frame(block, [](Frame& frame, Span) {
    frame.is_recycled = true;
    frame.age = 0;
  });
  poison(block.begin, block.size());
  std::shift_right(latest_.begin(), latest_.end(), 1);
  latest_.front() = block;
  free_.add(block);
  idle_.add(block);
}

void Heap::discard(Span block) {
  const Lock lock(*this);
  for_each_frame(block, [](Frame& frame, Span) { frame.is_recycled = true; });
  free_.add(block);
  release_span(block);
}

// Whole frames if there are any, so that no huge page is split, and of a short span, so that the
// long ones stay useful.
Span Heap::easiest_to_spare() const {
  Span span = idle_.shortest_of_at_least(2 * kHugePage);
  if (span.empty()) span = idle_.longest();
  const Span frames = huge_pages_in(span);
  return frames.empty() ? span : frames;
}

void Heap::release(int64_t bytes) {
  while (bytes > 0) {
    const Lock lock(*this);
    const int64_t before = idle_.bytes();
    if (before == 0) return;
    const int64_t frames = detail::ceil_div(std::min(bytes, kReleasedAtOnce), kHugePage);
    release_span(easiest_to_spare().last(frames * kHugePage));
    bytes -= before - idle_.bytes();
  }
}

// `span` is free. Each frame that it touches, and in which there is no block, goes too.
void Heap::release_span(Span span) {
  const Span frames =
      huge_pages_in(free_.first_that_overlaps(span)).within(huge_pages_around(span));
  forget(frames);
  unmap_pages(frames);
  const Span before{span.begin, frames.empty() ? span.end : frames.begin};
  const Span after{frames.empty() ? span.end : frames.end, span.end};
  for (const Span part : {before, after}) {
    if (part.empty()) continue;
    drop_pages(part);
    for_each_frame(part, [](Frame& frame, Span) {
      if (frame.pages == Frame::Pages::kHuge) frame.pages = Frame::Pages::kSmall;
    });
    idle_.remove(part);
  }
}

void Heap::release_idle_in(Span span) {
  for (Span idle; !(idle = idle_.first_part_of(span)).empty();) release_span(idle);
}

void Heap::look(bool offers) {
  const SpanSet mapped = (Lock(*this), mapped_);
  for (const Span frames : mapped) {
    const bool has_locks = are_locked(frames);
    for_each_frame(frames, [&](Frame& frame, Span whole) {
      const Lock lock(*this);
      if (!mapped_.covers(whole) || frame.age == kAgeToRelease) return;
      frame.age += 1;
      if (frame.pages == Frame::Pages::kTried && !to_merge_.covers(whole))
        frame.pages = Frame::Pages::kSmall;
      if (frame.age == kAgeToRelease || (has_locks && are_locked(whole)))
        return release_idle_in(whole);

      const bool is_slow = frame.is_reused && frame.pages != Frame::Pages::kHuge;
      const bool is_due = frame.age >= (is_slow ? kAgeToOfferSmallPagesOfALoop : kAgeToOffer);
      if (offers && is_due) offer_if_idle(whole);
    });
  }
}

void Heap::offer_all() {
  const SpanSet idle = (Lock(*this), idle_);
  for (const Span span : idle) {
    for_each_frame(span, [&](Frame&, Span whole) {
      const Lock lock(*this);
      offer_if_idle(whole);
    });
  }
}

void Heap::offer_if_idle(Span frame) {
  if (!idle_.covers(frame) || std::exchange(frame_at(frame.begin).is_offered, true)) return;
  to_merge_.remove(frame);  // A merge would take the offer back.
  if (!offer_pages(frame)) release_span(frame);
}

// A merge is slow and changes no byte, so it runs without the lock.
bool Heap::merge_a_frame() {
  Span whole;
  {
    const Lock lock(*this);
    if (to_merge_.bytes() == 0) return false;
    whole = to_merge_.begin()->first(kHugePage);
  }
  const bool merged = merge_if_written(whole);
  const Lock lock(*this);
  if (merged && to_merge_.covers(whole)) frame_at(whole.begin).pages = Frame::Pages::kHuge;
  to_merge_.remove(whole);
  return true;
}

void Heap::take_back_advice() const {
  SpanSet recycled;
  for (const Span frames : mapped_) {
    for_each_frame(frames, [&](const Frame& frame, Span whole) {
      if (frame.is_recycled) recycled.add(whole);
    });
  }
  for (const Span frames : recycled) pass_on_to_children(frames);
}

}  // namespace mylib::memory
