// Elements of 1 and 2 bytes have few enough keys to count each. One pass then gives every rank.
#include <algorithm>
#include <functional>

#include "mylib/order/picks.h"

namespace mylib::order {
namespace {

constexpr int64_t kMostCounters = 65536;  // Of one thread.
// Bytes take this many sets of counters in turn, or a run of equal ones would wait for each other.
constexpr int64_t kSetsOfBytes = 4;

int64_t counters_for_a_row(Type type) {
  // A line more, so that the sets do not look alike to a core that compares low address bits.
  return size_of(type) == 1 ? kSetsOfBytes * (256 + 8) : kMostCounters;
}

}  // namespace

int64_t most_rows_to_count(Type type) { return kMostCounters / counters_for_a_row(type); }

void pick_by_counting(const Rows& rows, const Band& band, const Job& job, Picks& picks,
                      int64_t first_row) {
  const KeyRange range = key_range(job.coding);
  const int64_t per_row = counters_for_a_row(rows.type);
  const int64_t per_set = size_of(rows.type) == 1 ? per_row / kSetsOfBytes : 0;
  const int64_t per_part = band.rows() * per_row;
  const int64_t parts = rows.count_parts(band);
  memory::Room room;
  RankList list(room, job);
  auto* counters = room.take<int64_t>(parts * per_part);
  rows.for_each_part(parts, [&](int64_t part, Range indices) {
    std::fill_n(counters + (part * per_part), per_part, 0);
    int32_t keys[Rows::kLongestPiece + kPadding];
    rows.scan(band, indices, [&](int64_t row, const char* elements, Range piece) {
      const int64_t count = piece.stop - piece.start;
      key_kernels<int32_t>().encode(keys, elements, count, job.coding);
      int64_t* table = counters + (part * per_part) + (row * per_row) - range.least;
      int64_t i = 0;
      for (; i + kSetsOfBytes <= count; i += kSetsOfBytes) {
        for (int64_t set = 0; set < kSetsOfBytes; ++set) ++table[(set * per_set) + keys[i + set]];
      }
      for (; i < count; ++i) ++table[keys[i]];
    });
  });

  const auto add = [](int64_t* to, const int64_t* from, int64_t count) {
    std::transform(to, to + count, from, to, std::plus());
  };
  for (int64_t part = 1; part < parts; ++part)
    add(counters, counters + (part * per_part), per_part);
  for (int64_t row = 0; row < band.rows(); ++row) {
    int64_t* counts = counters + (row * per_row);
    for (int64_t set = 1; set < kSetsOfBytes; ++set) add(counts, counts + (set * per_set), per_set);
    const int64_t nans = is_floating(rows.type) ? counts[range.greatest - range.least] : 0;
    Found* found = list.found();
    Found next{range.least, 0};
    for (const int64_t rank : list.start_row(rows.length - nans)) {
      while (next.below + *counts <= rank) next = {next.key + 1, next.below + *counts++};
      *found++ = next;
    }
    list.enter(picks, first_row + row);
  }
}

}  // namespace mylib::order
