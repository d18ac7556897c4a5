// Tables in which to count how often each of some numbers occurs.
#pragma once

#include <algorithm>
#include <array>
#include <functional>

#include "mylib/base/cache.h"
#include "mylib/base/divide.h"

namespace mylib::detail {

// Sets of counters, which may be the same. Numbers should take them in turn: a common one would
// otherwise wait for its own last increment.
using Counters = std::array<int64_t*, 4>;

// The shape of a table for the numbers from 0 to below `bins`.
class CounterTable {
 public:
  static constexpr int64_t kMostOfAThread = 65536;  // Counters, so 512 KiB.
  static constexpr int64_t kHalfOfL1 = 2048;

  // There are several sets only if they take no more than `most` counters.
  explicit CounterTable(int64_t bins, int64_t most = kHalfOfL1) : bins_(bins) {
    // Beyond this many bins, two sets miss L1 so much less than four that they may as well wait.
    constexpr int64_t kFewBins = 1024;
    constexpr int64_t kLine = kCacheLine / sizeof(int64_t);
    const int64_t wanted = bins <= kFewBins ? 4 : 2;
    sets_ = bins * wanted <= most ? wanted : 1;
    // An odd number of cache lines keeps the sets from looking alike to the core, which compares
    // the low bits of addresses.
    pitch_ = (ceil_div(bins, kLine) | 1) * kLine;
  }

  int64_t size() const { return sets_ * pitch_; }

  Counters clear(int64_t* table) const {
    std::fill_n(table, size(), 0);
    Counters counters;
    for (int64_t k = 0; k < std::ssize(counters); ++k) counters[k] = table + (k % sets_ * pitch_);
    return counters;
  }

  // Leaves the counts at the start of the table, which is where the first set is.
  void finish(int64_t* table) const {
    for (int64_t k = 1; k < sets_; ++k) add(table, table + (k * pitch_));
  }

  // Adds the counts of a finished table.
  void add(int64_t* counts, const int64_t* table) const {
    std::transform(counts, counts + bins_, table, counts, std::plus());
  }

 private:
  int64_t bins_;
  int64_t sets_;
  int64_t pitch_;
};

}  // namespace mylib::detail
