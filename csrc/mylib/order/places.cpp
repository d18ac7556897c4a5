// Once a key is known, a second pass finds where it is. That is cheaper than moving an index with
// every key. A place stays within its row even if another thread writes to that meanwhile.
#include <algorithm>
#include <utility>
#include <vector>

#include "mylib/order/picks.h"
#include "mylib/order/pieces.h"

namespace mylib::order {
namespace {

// Searches are in the order of the picks, less their padding. Those that are done are left alone.
void search_part(const Rows& rows, const Band& band, Range part, std::span<Search> searches) {
  int64_t open = std::ranges::count(searches, false, &Search::done);
  const auto look = [&](int64_t row, const char* elements, Range indices) {
    for (int64_t at = row; at < std::ssize(searches); at += band.rows()) {
      if (searches[at].done()) continue;
      searches[at].look(elements, indices);
      open -= searches[at].done() ? 1 : 0;
    }
  };
  rows.scan(band, part, look, [&] { return open > 0; });
}

}  // namespace

void Search::look(const char* elements, Range indices) {
  constexpr int64_t kPiece = 2048;  // Short enough to stop soon after the place.
  uint64_t marks[words_for(kPiece)];
  for (int64_t first = indices.start; first < indices.stop; first += kPiece) {
    const int64_t count = std::min(kPiece, indices.stop - first);
    const char* piece = elements + ((first - indices.start) * interval.item_size);
    const int64_t marked = mark_kernels().mark(marks, piece, count, interval);
    if (marked > skip) {
      place = first + mark_kernels().place_after(marks, std::exchange(skip, 0));
      return;
    }
    skip -= marked;
  }
}

void find_places(const Rows& rows, const Band& band, const Job& job, Picks& picks) {
  const auto pick_of = [&](size_t i) {
    return (i / band.rows() * picks.pitch) + (i % band.rows());
  };
  const int64_t parts = rows.count_parts(band);
  std::vector<Search> wanted(job.targets * band.rows());
  for (size_t i = 0; i < wanted.size(); ++i) {
    const int64_t key = picks.keys[pick_of(i)];
    wanted[i] = {elements_between(job.coding, key, key), picks.places[pick_of(i)]};
    picks.places[pick_of(i)] = 0;
  }
  std::vector<std::vector<Search>> searches(parts, wanted);
  const auto search = [&] {
    for_each_part(rows.length, parts, [&](int64_t part, Range indices) {
      search_part(rows, band, indices, searches[part]);
    });
  };
  // At first each part assumes that those before it have no such key. With ties that is wrong, but
  // it then tells which part has the place, and how many to skip there.
  search();
  bool again = false;
  for (size_t i = 0; i < wanted.size(); ++i) {
    int64_t before = 0;
    for (std::vector<Search>& of_part : searches) {
      Search& own = of_part[i];
      const int64_t seen = wanted[i].skip - own.skip + (own.done() ? 1 : 0);
      const bool holds = before <= wanted[i].skip && wanted[i].skip < before + seen;
      if (holds && before > 0) {
        own = {own.interval, wanted[i].skip - before};
        again = true;
      } else if (!holds) {
        own.place = 0;  // Done, and less than any other answer.
      }
      before += seen;
    }
  }
  if (again) search();
  for (const std::vector<Search>& of_part : searches) {
    for (size_t i = 0; i < wanted.size(); ++i)
      picks.places[pick_of(i)] = std::max(picks.places[pick_of(i)], of_part[i].place);
  }
}

}  // namespace mylib::order
