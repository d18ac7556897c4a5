// Stretches of the address space, and sets of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>

namespace mylib::memory {

// [begin, end)
struct Span {
  char* begin = nullptr;
  char* end = nullptr;

  int64_t size() const { return end - begin; }
  bool empty() const { return begin >= end; }
  // All of it, if it is shorter.
  Span first(int64_t bytes) const { return {begin, begin + std::min(bytes, size())}; }
  Span last(int64_t bytes) const { return {end - std::min(bytes, size()), end}; }
  Span within(Span other) const {
    const Span both{std::max(begin, other.begin), std::min(end, other.end)};
    return both.empty() ? Span{} : both;
  }
  bool operator==(const Span&) const = default;
};

// A set of bytes, as the fewest spans that cover it. If a change throws std::bad_alloc, the set may
// have lost bytes, but has gained none.
class SpanSet {
 public:
  int64_t bytes() const { return bytes_; }
  // In order of address.
  auto begin() const { return by_address_.begin(); }
  auto end() const { return by_address_.end(); }

  // None of its bytes may be in the set.
  void add(Span span);
  // Any of its bytes may be in the set.
  void remove(Span span);

  // Each of these is a whole span of the set, or empty if there is none.
  Span shortest_of_at_least(int64_t bytes) const;
  Span longest() const;
  Span first_that_overlaps(Span span) const;

  // The lowest run of its bytes that is in the set, or empty.
  Span first_part_of(Span span) const { return first_that_overlaps(span).within(span); }
  bool covers(Span span) const { return first_part_of(span) == span; }

 private:
  struct ByAddress {
    bool operator()(Span a, Span b) const { return a.end < b.end; }
  };

  using Place = std::set<Span, ByAddress>::const_iterator;

  void insert(Span span);
  Place erase(Place place);
  void replace(Place place, Span span);

  std::set<Span, ByAddress> by_address_;
  std::set<std::pair<int64_t, char*>> by_size_;
  int64_t bytes_ = 0;
};

}  // namespace mylib::memory
