// What we ask of Linux about memory. Spans here are made of whole pages.
#pragma once

#include "mylib/memory/span.h"

namespace mylib::memory {

// Filling fresh memory is bound by page faults, and a huge page takes one for 512 small ones.
inline constexpr int64_t kHugePage = int64_t{2} << 20;

int64_t round_up_to_pages(int64_t bytes);

// The part of any span that is made of whole, aligned huge pages. May be empty.
Span huge_pages_in(Span span);

// Only a hint, which a kernel without huge pages ignores.
void prefer_huge_pages(Span span);

// Starts on a huge page, and prefers those. Empty if the system refuses.
Span map_pages(int64_t bytes);
void unmap_pages(Span span);

// Puts the pages of `from`, which lie in one mapping, in place of those of `to`, without touching
// their bytes. `to` may be longer. On failure `from` is as it was, but `to` may have been unmapped,
// and even mapped again by another thread.
bool move_pages(Span from, Span to);

// Lets the system take the pages whenever it is short, until they are next written.
void offer_pages(Span span);

// The process's memory in RAM, without files and shared memory. 0 if Linux does not tell.
int64_t private_resident_bytes();

}  // namespace mylib::memory
