#include "mylib/memory/idle_pages.h"

#include <array>
#include <tuple>

#include "mylib/memory/pages.h"
#include "mylib/memory/poison.h"

namespace mylib::memory {
namespace {

// A move takes as long as about ten faults of small pages.
constexpr int64_t kLeastMove = int64_t{64} << 10;

// The spans of the first and the last huge page that `span` touches. A mapping starts on a huge
// page, so each of these lies in one mapping, which a longer span need not.
std::array<Span, 2> ends_of(Span span) {
  const Span around = huge_pages_in({span.begin - kHugePage + 1, span.end + kHugePage - 1});
  return {span.first(around.begin + kHugePage - span.begin),
          span.last(span.end + kHugePage - around.end)};
}

}  // namespace

void IdlePages::add(Span span) {
  poison(span.begin, span.size());
  all_.add(span);
  withheld_.add(span);
  if (span.size() >= kMostWithheld / 2) offer(span);
  while (withheld_.bytes() > kMostWithheld)
    offer(std::ranges::max(withheld_.spans(), {}, &Span::size));
}

// Offering a part of a huge page splits it for good, so the ends stay if there is more than those.
void IdlePages::offer(Span span) {
  if (const Span whole = huge_pages_in(span); !whole.empty()) span = whole;
  offer_pages(span);
  withheld_.remove(span);
}

void IdlePages::remove(Span span) {
  all_.remove(span);
  withheld_.remove(span);
  unpoison(span.begin, span.size());
}

Span IdlePages::take(int64_t bytes) {
  Span best;
  for (const Span& span : all_.spans()) {
    if (span.size() >= bytes && (best.empty() || span.size() < best.size())) best = span;
  }
  best = best.first(bytes);
  if (!best.empty()) remove(best);
  reused_ += best.size();
  return best;
}

// The piece that fills most of `bytes`, which are a huge page or less. Of equals, one that is no
// part of a whole huge page, and then that of the shortest span. May be empty.
Span IdlePages::donor_for(int64_t bytes) const {
  Span best;
  std::array<int64_t, 3> best_rank{};
  for (const Span& span : all_.spans()) {
    const auto consider = [&](Span piece, Span part_of) {
      const std::array<int64_t, 3> rank{piece.size(), -part_of.size(), -span.size()};
      if (rank > best_rank) std::tie(best, best_rank) = std::pair(piece, rank);
    };
    if (bytes == kHugePage) {
      consider(huge_pages_in(span).last(kHugePage), {});
    } else {
      const auto [head, tail] = ends_of(span);
      consider(head.first(bytes), head);
      consider(tail.last(bytes), tail);
    }
  }
  return best;
}

Span IdlePages::gather(int64_t bytes, int64_t keep) {
  const Span fresh = map_pages(bytes);
  const int64_t before = all_.bytes();
  // From the end, where the small pages are, which cost the most to fault in.
  for (Span rest = fresh; !rest.empty() && all_.bytes() > keep;) {
    const Span to = ends_of(rest)[1];
    rest.end = to.begin;
    const Span from = donor_for(to.size());
    if (from.size() < kLeastMove) {
      if (to.size() == kHugePage) break;
      continue;
    }
    if (!move_pages(from, to)) {
      // Someone has split the mapping, as mlock does. `to` may no longer be ours to unmap.
      unmap_pages(rest);
      unmap_pages({to.end, fresh.end});
      trim(0);
      return map_pages(bytes);
    }
    remove(from);
  }
  reused_ += before - all_.bytes();
  return fresh;
}

void IdlePages::trim(int64_t keep) {
  while (all_.bytes() > keep) {
    const Span shortest = std::ranges::min(all_.spans(), {}, &Span::size);
    const Span gone = shortest.last(round_up_to_pages(all_.bytes() - keep));
    remove(gone);
    unmap_pages(gone);
  }
}

}  // namespace mylib::memory
