// Scores from the reduce family, with all of its accuracy and range. The first two functions make
// rows dense first, so that their strides do not change a bit.
#pragma once

#include <span>

#include "mylib/pairwise/rows.h"

namespace mylib::pairwise {

struct Scoring {
  Metric metric;
  Type rounded_to;
  double p = 2;  // Of a distance.
};

struct Pair {
  int64_t left;
  int64_t right;
};

// A score for each pair.
void score_pairs(const Scoring& scoring, const Rows& left, const Rows& right,
                 std::span<const Pair> pairs, double* scores);

// A row of `scores`, which has the type that they are rounded to, for each row of `left`. It reads
// all rows in turn for each, so they should fit the cache.
void score_all(const Scoring& scoring, const Rows& left, const Rows& right, const Rows& scores);

// All distances of a batch as one reduction, on all threads and with the strides as they are. Needs
// room for three more dimensions.
void reduce_to_distances(const Problem& problem, double p, const Array& result);

}  // namespace mylib::pairwise
