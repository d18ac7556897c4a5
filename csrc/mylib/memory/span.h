// Stretches of the address space, and sets of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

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
};

// A set of bytes, as the fewest spans that cover it, in order.
class SpanSet {
 public:
  // It allocates only when it has more spans than that.
  explicit SpanSet(int64_t capacity) { spans_.reserve(capacity); }

  const std::vector<Span>& spans() const { return spans_; }
  int64_t bytes() const { return bytes_; }

  // None of its bytes may be in the set.
  void add(Span span) {
    bytes_ += span.size();
    auto next = std::ranges::lower_bound(spans_, span.end, {}, &Span::begin);
    if (next != spans_.end() && next->begin == span.end) {
      span.end = next->end;
      next = spans_.erase(next);
    }
    if (next != spans_.begin() && next[-1].end == span.begin) {
      next[-1].end = span.end;
    } else {
      spans_.insert(next, span);
    }
  }

  // Any of its bytes may be in the set.
  void remove(Span span) {
    auto hit = std::ranges::upper_bound(spans_, span.begin, {}, &Span::end);
    while (hit != spans_.end() && hit->begin < span.end) {
      const Span old = *hit;
      bytes_ -= old.size();
      hit = spans_.erase(hit);
      for (const Span rest : {Span{old.begin, span.begin}, Span{span.end, old.end}}) {
        if (rest.empty()) continue;
        bytes_ += rest.size();
        hit = spans_.insert(hit, rest) + 1;
      }
    }
  }

 private:
  std::vector<Span> spans_;
  int64_t bytes_ = 0;
};

}  // namespace mylib::memory
