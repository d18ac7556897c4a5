// A frame is an aligned stretch of kHugePage bytes. Heaps map and unmap whole ones.
#pragma once

#include <atomic>

#include "mylib/memory/pages.h"

namespace mylib::memory {

// All but `is_mapped` is guarded by the lock of the heap that has mapped the frame.
struct Frame {
  // Small pages are kTried from when they queue for a merge until the first look after it failed.
  enum class Pages : uint8_t { kSmall, kTried, kHuge };

  std::atomic<bool> is_mapped = false;
  Pages pages = Pages::kSmall;
  bool is_recycled = false;  // A block in it has been given back,
  bool is_reused = false;    // and another one taken since.
  bool is_offered = false;
  uint8_t age = 0;  // The looks since a block in it came or went.
};

// Of any address, with no lock.
bool is_in_a_mapped_frame(const void* address);

// Makes the records of all frames that `span` touches, which last for good. Fails for an address
// of more than 48 bits.
bool make_frames(Span span);

// Its record must have been made.
Frame& frame_at(const char* address);

// Calls `visit(frame, its span)` for each that `span` touches.
void for_each_frame(Span span, auto visit) {
  const Span all = huge_pages_around(span);
  for (char* begin = all.begin; begin < all.end; begin += kHugePage)
    visit(frame_at(begin), Span{begin, begin + kHugePage});
}

}  // namespace mylib::memory
