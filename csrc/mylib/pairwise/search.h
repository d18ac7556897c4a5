#pragma once

#include <bit>
#include <cmath>
#include <compare>
#include <limits>
#include <span>

#include "mylib/pairwise/exact.h"

namespace mylib::pairwise {

// A row of the corpus with its exact score. The better of two is the less.
struct Neighbour {
  static constexpr int64_t kLastKey = std::numeric_limits<int64_t>::max();  // That of a NaN.

  int64_t key;
  int64_t index;

  auto operator<=>(const Neighbour&) const = default;

  // Adding 0 makes -0 equal to it.
  static int64_t key_of(Metric metric, double score) {
    const double cost = (metric == Metric::kDistance ? score : -score) + 0.0;
    return std::isnan(score) ? kLastKey : ordered(std::bit_cast<int64_t>(cost));
  }

  double score(Metric metric) const {
    const auto cost = std::bit_cast<double>(ordered(key));
    return metric == Metric::kDistance ? cost : 0.0 - cost;
  }

 private:
  // Its own inverse. It puts the bits of doubles in their order.
  static int64_t ordered(int64_t bits) { return bits < 0 ? bits ^ kLastKey : bits; }
};

// Fills a row of `best` for each query with its k best, in order, on the calling thread. Their
// indices start at `first_index`. Needs k <= corpus.count.
void search(const Scoring& scoring, const Rows& queries, const Rows& corpus, int64_t first_index,
            int64_t k, Neighbour* best);

// About how much memory that takes for each query.
int64_t bytes_per_query(int64_t width, int64_t k);

}  // namespace mylib::pairwise
