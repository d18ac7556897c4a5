// Elements of 1 and 2 bytes have few enough keys to count each. One pass then gives every rank.
#include <algorithm>

#include "mylib/order/picks.h"
#include "mylib/order/pieces.h"

namespace mylib::order {
namespace {

int64_t values_of(Type type) { return int64_t{1} << (8 * size_of(type)); }

}  // namespace

int64_t most_rows_to_count(Type type) {
  return std::max<int64_t>(CounterTable::kMostOfAThread / CounterTable(values_of(type)).size(), 1);
}

void pick_by_counting(const Rows& rows, const Band& band, const Job& job, Picks& picks,
                      int64_t first_row) {
  const KeyRange range = key_range(job.coding);
  const CounterTable shape(values_of(rows.type));
  const int64_t per_row = shape.size();
  const int64_t per_part = band.rows() * per_row;
  const int64_t parts = rows.count_parts(band);
  memory::Room room;
  RankList list(room, job);
  auto* counters = room.take<int64_t>(parts * per_part);
  for_each_part(rows.length, parts, [&](int64_t part, Range indices) {
    std::vector<Counters> own(band.rows());
    for (int64_t row = 0; row < band.rows(); ++row)
      own[row] = shape.clear(counters + (part * per_part) + (row * per_row));
    int32_t keys[Rows::kLongestPiece + kPadding];
    rows.scan(band, indices, [&](int64_t row, const char* elements, Range piece) {
      key_kernels<int32_t>().encode(keys, elements, piece.size(), job.coding);
      count_each(own[row], keys, piece.size(), static_cast<int32_t>(range.least));
    });
    for (const Counters& each : own) shape.finish(each[0]);
  });

  for (int64_t row = 0; row < band.rows(); ++row) {
    int64_t* counts = counters + (row * per_row);
    for (int64_t part = 1; part < parts; ++part) shape.add(counts, counts + (part * per_part));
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
