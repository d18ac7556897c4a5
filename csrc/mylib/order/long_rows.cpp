// Floyd and Rivest's selection. A sample gives two keys that very likely enclose a rank. One pass
// counts what lies outside such a bracket, and keeps what lies inside, which is a few percent.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "mylib/order/picks.h"
#include "mylib/order/pieces.h"
#include "mylib/order/sampling.h"

namespace mylib::order {
namespace {

// One attempt on one band.
template <class K>
class BracketPass {
 public:
  BracketPass(const Rows& rows, const Band& band, const Job& job, int attempt)
      : rows_(rows), band_(band), job_(job), parts_(rows.count_parts(band)), list_(room_, job) {
    const Sampling sampling(rows.length, attempt);
    K* keys = room_.take<K>(sampling.size() + kPadding);
    rows.for_each_row(band, [&](int64_t /*row*/, int64_t from, int64_t /*to*/) {
      add_row(sampling, keys, sampling.take(keys, rows, from, job.coding));
    });
  }

  // Enters the rows from `first_row` on, and returns those in which a bracket has missed.
  std::vector<int64_t> run(Picks& picks, int64_t first_row) {
    std::vector<Tallies> parts(parts_, {brackets_, known_nans_});
    for (size_t b = 0; b < brackets_.size(); ++b) {
      // Any part may get all the keys of a bracket, but only the pages that are written count.
      const int64_t pitch = std::min(capacities_[b], (rows_.length / parts_) + 1) + kSlack;
      K* inside = room_.take<K>(parts_ * pitch);
      for (int64_t part = 0; part < parts_; ++part)
        parts[part].brackets[b].inside = inside + (part * pitch);
    }
    for_each_part(rows_.length, parts_,
                  [&](int64_t part, Range indices) { tally(parts[part], indices); });
    for (int64_t part = 1; part < parts_; ++part) merge(parts[0], parts[part]);

    std::vector<int64_t> missed;
    for (int64_t row = 0; row < band_.rows(); ++row) {
      const auto brackets =
          std::span(parts[0].brackets).subspan(starts_[row], starts_[row + 1] - starts_[row]);
      if (resolve(brackets,
                  list_.start_row(std::max<int64_t>(rows_.length - parts[0].nans[row], 0)))) {
        list_.enter(picks, first_row + row);
      } else {
        missed.push_back(row);
      }
    }
    return missed;
  }

 private:
  static constexpr int64_t kKeysAtOnce = 1024;
  static constexpr int64_t kSlack = kKeysAtOnce + kPadding;

  struct Tallies {
    std::vector<Bracket<K>> brackets;  // One that has run out of room has a null `inside`.
    std::vector<int64_t> nans;
  };

  void add_row(const Sampling& sampling, K* sample, int64_t nans) {
    const double numbers =
        static_cast<double>(sampling.size() - nans) / static_cast<double>(sampling.size());
    const std::vector<Window> windows = sampling.windows(
        list_.start_row(std::llround(numbers * static_cast<double>(rows_.length))));
    std::vector<int64_t> ends;
    for (const Window& window : windows) {
      for (const int64_t end : {window.first, window.last})
        ends.push_back(std::clamp<int64_t>(end, 0, sampling.size() - 1));
    }
    std::ranges::sort(ends);
    std::vector<Found> found(ends.size());
    if (!ends.empty()) order_kernels<K>().find(found.data(), ends, sample, sampling.size());
    for (size_t i = 0; i < windows.size(); ++i) {
      using Limits = std::numeric_limits<K>;
      const K low = windows[i].first < 0 ? Limits::min() : found[2 * i].key;
      const K high = windows[i].last >= sampling.size() ? Limits::max() : found[(2 * i) + 1].key;
      brackets_.push_back({low, high});
      capacities_.push_back(sampling.capacity(windows[i]));
    }
    starts_.push_back(brackets_.size());
    known_nans_.push_back(job_.stops_at_nan ? nans : 0);
  }

  void tally(Tallies& shared, Range indices) {
    Tallies own = shared;  // On cache lines of this thread's.
    alignas(64) K keys[kSlack];
    const KeyKernels<K>& kernels = key_kernels<K>();
    const auto add = [&](int64_t row, const char* elements, Range piece) {
      for (int64_t first = piece.start; first < piece.stop; first += kKeysAtOnce) {
        const int64_t count = std::min(kKeysAtOnce, piece.stop - first);
        const char* from = elements + ((first - piece.start) * size_of(rows_.type));
        own.nans[row] += kernels.encode(keys, from, count, job_.coding);
        for (size_t b = starts_[row]; b < starts_[row + 1]; ++b) {
          Bracket<K>& bracket = own.brackets[b];
          if (bracket.inside != nullptr) kernels.tally(bracket, keys, count);
          if (bracket.kept > capacities_[b]) bracket.inside = nullptr;
        }
      }
    };
    rows_.scan(band_, indices, add, [&] {
      if (job_.stops_at_nan && std::ranges::count(own.nans, 0) == 0) settled_ = true;
      return !settled_;
    });
    shared = std::move(own);
  }

  static void merge(Tallies& total, const Tallies& part) {
    for (size_t row = 0; row < total.nans.size(); ++row) total.nans[row] += part.nans[row];
    for (size_t b = 0; b < total.brackets.size(); ++b) {
      Bracket<K>& sum = total.brackets[b];
      const Bracket<K>& own = part.brackets[b];
      if (own.inside == nullptr) sum.inside = nullptr;
      if (sum.inside == nullptr) continue;
      std::memmove(sum.inside + sum.kept, own.inside, own.kept * sizeof(K));
      sum.below += own.below;
      sum.through_low += own.through_low;
      sum.through_high += own.through_high;
      sum.kept += own.kept;
    }
  }

  // Finds the ranks in the brackets of one row. Returns whether those had them all.
  bool resolve(std::span<const Bracket<K>> brackets, std::span<const int64_t> ranks) {
    Found* found = list_.found();
    size_t next = 0;
    for (const Bracket<K>& bracket : brackets) {
      if (bracket.inside == nullptr || (next < ranks.size() && ranks[next] < bracket.below))
        return false;
      const auto has = [&](int64_t limit) { return next < ranks.size() && ranks[next] < limit; };
      while (has(bracket.through_low)) found[next++] = {bracket.low, bracket.below};
      const int64_t below_high = bracket.through_low + bracket.kept;
      std::vector<int64_t> inner;
      while (has(below_high)) inner.push_back(ranks[next++] - bracket.through_low);
      const std::span own(found + next - inner.size(), inner.size());
      if (!own.empty()) order_kernels<K>().find(own.data(), inner, bracket.inside, bracket.kept);
      for (Found& each : own) each.below += bracket.through_low;
      while (has(bracket.through_high)) found[next++] = {bracket.high, below_high};
    }
    return next == ranks.size();
  }

  const Rows& rows_;
  Band band_;
  const Job& job_;
  int64_t parts_;
  memory::Room room_;
  RankList list_;
  std::vector<Bracket<K>> brackets_;
  std::vector<int64_t> capacities_;
  std::vector<int64_t> known_nans_;    // By row: those of the sample, if one is enough.
  std::vector<size_t> starts_{0};      // Of each row's brackets.
  std::atomic<bool> settled_ = false;  // Whether a NaN has decided every row.
};

void pick_by_brackets(const Rows& rows, const Band& band, const Job& job, Picks& picks,
                      int64_t first_row, int attempt) {
  std::vector<int64_t> missed;
  with_key_type(rows.type, [&]<class K>() {
    missed = BracketPass<K>(rows, band, job, attempt).run(picks, first_row);
  });
  for (const int64_t row : missed) {
    // Wider windows would take more memory than such a row has.
    if (size_of(rows.type) <= 2) {
      pick_by_counting(rows, rows.row_of(band, row), job, picks, first_row + row);
    } else {
      pick_by_brackets(rows, rows.row_of(band, row), job, picks, first_row + row, attempt + 1);
    }
  }
}

}  // namespace

void pick_in_long_rows(Rows& rows, const Job& job) {
  constexpr int64_t kKeysInScratch = int64_t{1} << 17;
  int64_t kept = 1;
  size_t windows = 0;
  {
    memory::Room room;
    const Sampling sampling(rows.length, 0);
    for (const Window& window : sampling.windows(RankList(room, job).start_row(rows.length))) {
      kept += sampling.capacity(window);
      ++windows;
    }
  }
  // Counting costs as much as a few brackets, and has its counters to clear and to read.
  constexpr size_t kFewWindows = 3;
  const int64_t item = size_of(rows.type);
  const bool counts = item <= 2 && (windows > kFewWindows || kept > rows.length / 4) &&
                      (item == 1 || rows.length >= kKeysInScratch / 2);
  const int64_t most =
      counts ? most_rows_to_count(rows.type) : std::max(rows.length, kKeysInScratch) / kept;
  rows.group(std::min(rows.side_by_side(), most));
  rows.share(true, [&](int64_t first, int64_t last) {
    memory::Room room;
    Picks picks(room, job.targets, rows.band_rows());
    for (int64_t i = first; i < last; ++i) {
      const Band band = rows.band(i);
      if (counts) {
        pick_by_counting(rows, band, job, picks, 0);
      } else {
        pick_by_brackets(rows, band, job, picks, 0, 0);
      }
      if (job.indexed()) find_places(rows, band, job, picks);
      job.finish(band, picks);
    }
  });
}

}  // namespace mylib::order
