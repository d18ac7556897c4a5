// What we ask of Linux about pages. Spans here are made of whole ones.
#pragma once

#include "mylib/memory/span.h"

namespace mylib::memory {

// A huge page takes one fault, and one entry of the TLB, for 512 small ones.
inline constexpr int64_t kHugePage = int64_t{2} << 20;

int64_t page_size();
int64_t round_up_to_pages(int64_t bytes);

// The aligned huge pages that lie in any span, which may be none, and those that it touches.
Span huge_pages_in(Span span);
Span huge_pages_around(Span span);

// At least so many bytes of whole huge pages, at which nothing is mapped now. They are not
// reserved, but lie far from where Linux puts new mappings. Empty if the system refuses.
Span find_unmapped(int64_t bytes);
// Fails if anything is mapped there, or the system refuses.
bool map_pages(Span span);
void unmap_pages(Span span);
// Gives the memory back, and keeps the mapping.
void drop_pages(Span span);

// Puts the pages of `from` in place of those of `to`, without touching their bytes. On failure
// `from` is as it was, but `to` may have been unmapped, and even mapped again by another thread.
bool move_pages(Span from, Span to);

// Lets the system take the pages whenever it is short, until they are next written. Fails for
// locked pages, and under gVisor.
bool offer_pages(Span span);

// The first write to each huge page then makes all of it resident. Only a hint.
void prefer_huge_pages(Span span);
// Turns the small pages of one aligned huge page into that, with their contents, if all but a few
// have been written and no forked process shares them. Returns whether it did.
bool merge_if_written(Span span);

// Takes back any mprotect.
void allow_access(Span span);
// Whether the word has that value. False, and no fault, if the program has made it unreadable.
bool is_readable_and_holds(const uint32_t* word, uint32_t value);

// By mlock, any of them.
bool are_locked(Span span);
// By mlockall.
bool are_new_pages_locked();
// Takes back advice that would keep their contents from a forked child.
void pass_on_to_children(Span span);

}  // namespace mylib::memory
