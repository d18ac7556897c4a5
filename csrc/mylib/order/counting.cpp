// Elements of 1 and 2 bytes have few enough keys to count each. One pass then gives every rank.
#include <algorithm>
#include <functional>

#include "mylib/order/picks.h"
#include "mylib/order/pieces.h"

namespace mylib::order {
namespace {

constexpr int64_t kMostCounters = 65536;  // Of one thread.

int64_t values_of(Type type) { return size_of(type) == 1 ? 256 : kMostCounters; }

}  // namespace

int64_t most_rows_to_count(Type type) {
  return std::max<int64_t>(kMostCounters / Counters::room_for(values_of(type)), 1);
}

void pick_by_counting(const Rows& rows, const Band& band, const Job& job, Picks& picks,
                      int64_t first_row) {
  const KeyRange range = key_range(job.coding);
  const int64_t values = values_of(rows.type);
  const int64_t per_row = Counters::room_for(values);
  const int64_t per_part = band.rows() * per_row;
  const int64_t parts = rows.count_parts(band);
  memory::Room room;
  RankList list(room, job);
  auto* counters = room.take<int64_t>(parts * per_part);
  for_each_part(rows.length, parts, [&](int64_t part, Range indices) {
    std::vector<Counters> own;
    own.reserve(band.rows());
    for (int64_t row = 0; row < band.rows(); ++row)
      own.emplace_back(counters + (part * per_part) + (row * per_row), values);
    int32_t keys[Rows::kLongestPiece + kPadding];
    rows.scan(band, indices, [&](int64_t row, const char* elements, Range piece) {
      key_kernels<int32_t>().encode(keys, elements, piece.size(), job.coding);
      own[row].add(keys, piece.size(), static_cast<int32_t>(range.least));
    });
    for (const Counters& each : own) each.finish();
  });

  for (int64_t row = 0; row < band.rows(); ++row) {
    int64_t* counts = counters + (row * per_row);
    for (int64_t part = 1; part < parts; ++part)
      std::transform(counts, counts + values, counts + (part * per_part), counts, std::plus());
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
