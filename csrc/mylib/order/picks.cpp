// The choice of a way, and the way for rows that fit in the cache.
#include "mylib/order/picks.h"

#include <algorithm>

namespace mylib::order {
namespace {

template <class K>
void pick_in_whole_rows(const Rows& rows, const Job& job, int64_t first, int64_t last) {
  memory::Room room;
  RankList list(room, job);
  Picks picks(room, job.targets, rows.band_rows());
  K* keys = room.take<K>(rows.length + kPadding);
  char* buffer = room.take(rows.buffer_size(rows.band_rows(), rows.length));
  const auto encode = key_kernels<K>().encode;
  const auto find = order_kernels<K>().find;
  const auto pick_in_row = [&](int64_t row, const char* elements, Range all) {
    const auto ranks =
        list.start_row(rows.length - encode(keys, elements, rows.length, job.coding));
    if (!ranks.empty()) find(list.found(), ranks, keys, rows.length);
    list.enter(picks, row);
    for (int64_t at = row; job.indexed() && at < job.targets * picks.pitch; at += picks.pitch) {
      Search search{elements_between(job.coding, picks.keys[at], picks.keys[at]), picks.places[at]};
      search.look(elements, all);
      picks.places[at] = std::max<int64_t>(search.place, 0);
    }
  };
  for (int64_t i = first; i < last; ++i) {
    const Band band = rows.band(i);
    rows.read(band, {0, rows.length}, buffer, pick_in_row);
    job.finish(band, picks);
  }
}

template <class K>
void pick_in_constant_rows(const Rows& rows, const Job& job, int64_t first, int64_t last) {
  memory::Room room;
  RankList list(room, job);
  Picks picks(room, job.targets, rows.band_rows());
  K keys[kPadding];
  for (int64_t i = first; i < last; ++i) {
    const Band band = rows.band(i);
    rows.for_each_row(band, [&](int64_t row, int64_t from, int64_t /*to*/) {
      const bool nan = key_kernels<K>().encode(keys, rows.data + from, 1, job.coding) > 0;
      std::fill_n(list.found(), list.start_row(nan ? 0 : rows.length).size(), Found{keys[0], 0});
      list.enter(picks, row);
    });
    job.finish(band, picks);
  }
}

}  // namespace

void pick(Rows& rows, const Job& job) {
  // From here on it pays to take a sample first, and columns would not fit in L2.
  constexpr int64_t kLongRow = 16384;
  // The picks of a stack have room for every target in each of 64 rows.
  constexpr int64_t kMostStackedTargets = 1024;

  if (job.targets <= kMostStackedTargets && are_stacks(rows, job.indexed()))
    return pick_in_stacks(rows, job, /*is_head=*/false);
  const int64_t staged = rows.side_by_side() * rows.length * size_of(rows.type);
  const bool constant = rows.are_constant();
  if (!constant && (rows.length > kLongRow || staged > Rows::kMostStagedBytes))
    return pick_in_long_rows(rows, job);
  rows.group(
      std::max(rows.side_by_side(), Rows::kLeastStaged / std::max(rows.length, job.targets)));
  with_key_type(rows.type, [&]<class K>() {
    rows.share(false, [&](int64_t first, int64_t last) {
      (constant ? pick_in_constant_rows<K> : pick_in_whole_rows<K>)(rows, job, first, last);
    });
  });
}

RankList::RankList(memory::Room& room, const Job& job)
    : job_(job),
      ranks_(room.take<int64_t>(3 * job.targets)),
      slots_(ranks_ + job.targets),
      sorted_(slots_ + job.targets),
      found_(room.take<Found>(job.targets)) {}

std::span<const int64_t> RankList::start_row(int64_t numbers) {
  if (numbers != numbers_) {
    numbers_ = numbers;
    int64_t* end = sorted_;
    for (int64_t target = 0; target < job_.targets; ++target) {
      ranks_[target] = job_.rank(target, numbers);
      if (ranks_[target] < numbers) *end++ = ranks_[target];
    }
    std::sort(sorted_, end);
    end = std::unique(sorted_, end);
    distinct_ = end - sorted_;
    for (int64_t target = 0; target < job_.targets; ++target)
      slots_[target] = std::lower_bound(sorted_, end, ranks_[target]) - sorted_;
  }
  return {sorted_, static_cast<size_t>(distinct_)};
}

void RankList::enter(Picks& picks, int64_t row) const {
  picks.numbers[row] = numbers_;
  for (int64_t target = 0; target < job_.targets; ++target) {
    const int64_t slot = slots_[target];
    const Found found =
        slot < distinct_ ? found_[slot] : Found{key_range(job_.coding).greatest, numbers_};
    picks.keys[(target * picks.pitch) + row] = found.key;
    picks.places[(target * picks.pitch) + row] = ranks_[target] - found.below;
  }
}

}  // namespace mylib::order
