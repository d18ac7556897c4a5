#include "mylib/memory/span.h"

namespace mylib::memory {

void SpanSet::insert(Span span) {
  if (span.empty()) return;
  // Both nodes are made before either index changes.
  decltype(by_size_) sized{{span.size(), span.begin}};
  by_address_.insert(span);
  by_size_.merge(sized);
  bytes_ += span.size();
}

SpanSet::Place SpanSet::erase(Place place) {
  by_size_.erase({place->size(), place->begin});
  bytes_ -= place->size();
  return by_address_.erase(place);
}

// The new span has the old one's place in the order of addresses. Allocates nothing.
void SpanSet::replace(Place place, Span span) {
  auto sized = by_size_.extract({place->size(), place->begin});
  sized.value() = {span.size(), span.begin};
  by_size_.insert(std::move(sized));
  bytes_ += span.size() - place->size();
  const_cast<Span&>(*place) = span;
}

void SpanSet::add(Span span) {
  const auto next = by_address_.lower_bound({span.begin, span.begin});
  if (next == by_address_.end() || next->begin > span.end) return insert(span);
  span = {std::min(span.begin, next->begin), std::max(span.end, next->end)};
  if (const auto after = std::next(next); after != by_address_.end() && after->begin == span.end) {
    span.end = after->end;
    erase(after);
  }
  replace(next, span);
}

void SpanSet::remove(Span span) {
  if (span.empty()) return;
  auto hit = by_address_.upper_bound({span.begin, span.begin});
  while (hit != by_address_.end() && hit->begin < span.end) {
    const Span before{hit->begin, span.begin};
    const Span after{span.end, hit->end};
    if (!after.empty()) {
      replace(hit, after);
      return insert(before);
    }
    if (before.empty()) {
      hit = erase(hit);
    } else {
      replace(hit++, before);
    }
  }
}

Span SpanSet::shortest_of_at_least(int64_t bytes) const {
  const auto found = by_size_.lower_bound({bytes, nullptr});
  return found == by_size_.end() ? Span{} : Span{found->second, found->second + found->first};
}

Span SpanSet::longest() const {
  return by_size_.empty() ? Span{} : shortest_of_at_least(by_size_.rbegin()->first);
}

Span SpanSet::first_that_overlaps(Span span) const {
  const auto found = by_address_.upper_bound({span.begin, span.begin});
  return found == by_address_.end() || found->within(span).empty() ? Span{} : *found;
}

}  // namespace mylib::memory
