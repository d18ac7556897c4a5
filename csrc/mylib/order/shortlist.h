#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "mylib/base/divide.h"
#include "mylib/memory/room.h"
#include "mylib/order/keys.h"

namespace mylib::order {

// The places of the k least keys of an array, of equal ones the first, and perhaps of a few more.
template <class K>
class Shortlist {
 public:
  static int64_t most_for(int64_t k) { return k + (k / 2) + 24; }

  // For arrays of up to `longest` keys.
  Shortlist(memory::Room& room, int64_t k, int64_t longest)
      : k_(k),
        most_(most_for(k)),
        marks_(room.take<uint64_t>(2 * words_for(longest))),
        ties_(marks_ + words_for(longest)),
        spare_(
            room.take(std::max<int64_t>((longest + kPadding) * sizeof(K),
                                        (std::min(most_, longest) + kPadding) * sizeof(int64_t)))) {
  }

  // Needs count >= k. The places ascend, have their padding, and last until the next call.
  std::span<int64_t> of(const K* keys, int64_t count) {
    auto* places = reinterpret_cast<int64_t*>(spare_);
    const auto mark = [&](uint64_t* marks, int64_t low, int64_t high) {
      return marks_of_.mark(marks, reinterpret_cast<const char*>(keys), count,
                            keys_between<K>(low, high));
    };
    const auto mark_below = [&] {
      if (bound_ > kLeast) return mark(marks_, kLeast, bound_ - 1);
      std::fill_n(marks_, words_for(count), 0);
      return int64_t{0};
    };
    bound_ = estimate(keys, count);
    int64_t listed = mark(marks_, kLeast, bound_);
    if (listed > most_) {
      int64_t below = mark_below();
      if (below >= k_) {
        bound_ = exact(keys, count);
        below = mark_below();
      }
      mark(ties_, bound_, bound_);
      const int64_t last = marks_of_.place_after(ties_, k_ - below - 1);
      ties_[last / kMarksPerWord] &= ~uint64_t{0} >> (kMarksPerWord - 1 - (last % kMarksPerWord));
      for (int64_t i = 0; i <= last / kMarksPerWord; ++i) marks_[i] |= ties_[i];
      listed = k_;
    }
    marks_of_.list(places, marks_, words_for(count), 0);
    return {places, static_cast<size_t>(listed)};
  }

  // No key of the last list is greater.
  K bound() const { return bound_; }

 private:
  static constexpr K kLeast = std::numeric_limits<K>::min();

  // If the keys are dealt into groups, k of them are within the k-th least of the groups' minima.
  // With 3 k groups, about 1.2 k are.
  K estimate(const K* keys, int64_t count) {
    const int64_t groups = detail::ceil_div(3 * k_, 16) * 16;
    if (2 * groups > count) return exact(keys, count);
    key_kernels<K>().fold(reinterpret_cast<K*>(spare_), groups, keys, count);
    return kth_of_spare(groups);
  }

  K exact(const K* keys, int64_t count) {
    std::copy_n(keys, count, reinterpret_cast<K*>(spare_));
    return kth_of_spare(count);
  }

  K kth_of_spare(int64_t count) {
    Found found{};
    order_kernels<K>().find(&found, std::array{k_ - 1}, reinterpret_cast<K*>(spare_), count);
    return found.key;
  }

  const MarkKernels& marks_of_ = mark_kernels();
  int64_t k_;
  int64_t most_;
  K bound_ = 0;
  uint64_t* marks_;
  uint64_t* ties_;
  char* spare_;  // Keys to choose a bound from, and then the places.
};

}  // namespace mylib::order
