// The pairwise family: every row of one matrix against every row of another.
#pragma once

#include <cstdint>
#include <span>

#include "mylib/base/type.h"

namespace mylib::pairwise {

// A batch of matrices. Strides are in elements: one for each dimension of the batch, and then from
// row to row and from column to column.
struct Matrices {
  const char* data;
  Type type;
  int64_t rows;
  std::span<const int64_t> strides;
};

// No size is 0.
struct Problem {
  std::span<const int64_t> batch;
  int64_t width;
  Matrices left;
  Matrices right;
};

// Of a floating type, and dense, with the batch first and then the rows of `left`.
struct Result {
  char* data;
  Type type;
};

enum class Pairs : uint8_t {
  kAll,
  kAboveDiagonal  // Of one square matrix, row after row.
};

// The p-norm of each difference, for p >= 0. Returns the least that is above 0, or infinity.
double distances(const Problem& problem, double p, const Result& result, Pairs pairs = Pairs::kAll);

// The gradient of `left` at the full size of the batch, for p > 0. `gradients` and `found` have a
// row for each row of `left`: the gradients of the distances, and the distances in float64. For a p
// of 1, `found` is not read.
void distance_gradient(const Problem& problem, double p, const Matrices& gradients,
                       const Matrices& found, const Result& result);

// The dot product of each pair of float32 rows, rounded once. Needs no batch, at most kFewFactors
// rows on the left, and dense rows on the right.
void products(const Problem& problem, float* result);
inline constexpr int64_t kFewFactors = 4;
inline constexpr int64_t kWidestProduct = 8192;  // So that the few fit the scratch memory.

enum class Metric : uint8_t { kDistance, kCosine, kDot };

// For each row of `left`, the k rows of `right` with the least 2-norm of the difference, or with
// the greatest similarity. Scores are ranked once they are rounded, equal ones by index and NaN
// last. Needs 0 < k <= right.rows.
void nearest(const Problem& problem, Metric metric, int64_t k, const Result& values,
             int64_t* indices);

}  // namespace mylib::pairwise
