// The pairwise family: every row of one matrix against every row of another.
#pragma once

#include <cstdint>
#include <span>

#include "mylib/loop/array.h"

namespace mylib::pairwise {

// Two batches of matrices, which broadcast to `batch`. No size is 0.
//
// A result is dense and of a floating type, with the batch first and then the rows of `left`.
struct Problem {
  loop::Sizes batch;
  Array left;
  Array right;
  int64_t width = left.sizes.back();
  int64_t left_rows = left.sizes.end()[-2];
  int64_t right_rows = right.sizes.end()[-2];
};

enum class Pairs : uint8_t {
  kAll,
  kAboveDiagonal  // Of one square matrix, row after row.
};

// The p-norm of each difference, for p >= 0. Returns the least that is above 0, or infinity.
double distances(const Problem& problem, double p, const Array& result, Pairs pairs = Pairs::kAll);

// Whether the rows are so wide that `distances`, which holds only a few, would copy strided ones
// over and over. A caller that may take the memory had better make them dense.
bool repeats_copies(const Problem& problem);

// The greatest size of any element on either side, or NaN if any is.
double greatest_size(const Array& left, const Array& right);

// The gradient of `left` at the full size of the batch, for p > 0. `gradients` and `found` have a
// row for each row of `left`: the gradients of the distances, and the distances in float64. For a p
// of 1, `found` is not read.
void distance_gradient(const Problem& problem, double p, const Array& gradients, const Array& found,
                       const Array& result);

enum class Metric : uint8_t { kDistance, kCosine, kDot };

// For each row of `left`, the k rows of `right` with the least 2-norm of the difference, or with
// the greatest similarity. Scores are ranked once they are rounded, equal ones by index and NaN
// last. Needs 0 < k <= right_rows.
void nearest(const Problem& problem, Metric metric, int64_t k, const Array& values,
             int64_t* indices);

}  // namespace mylib::pairwise
