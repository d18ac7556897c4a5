#pragma once

#include <compare>
#include <span>

#include "mylib/pairwise/exact.h"

namespace mylib::pairwise {

// A row of the corpus with its exact score. The better of two is the less.
struct Neighbour {
  int64_t key;
  int64_t index;

  auto operator<=>(const Neighbour&) const = default;

  static Neighbour of(Metric metric, double score, int64_t index);
  double score(Metric metric) const;
};

// Fills a row of `best` for each query with its k best, in order, on the calling thread. Their
// indices start at `first_index`. Needs k <= corpus.count.
void search(const Scoring& scoring, const Rows& queries, const Rows& corpus, int64_t first_index,
            int64_t k, Neighbour* best);

// About how much memory that takes for each query.
int64_t bytes_per_query(int64_t width, int64_t k);

}  // namespace mylib::pairwise
