// The product family: the matrix products that a BLAS does badly.
#pragma once

#include <algorithm>

#include "mylib/base/cache.h"
#include "mylib/copy/matrix.h"
#include "mylib/loop/array.h"

namespace mylib::product {

// result = beta * bias + alpha * left @ right, for matrices or for batches of them along one
// dimension. All have one floating type, and no size is 0. The bias broadcasts to the result, and
// may be the result itself, or absent.
struct Problem {
  Array result;
  Array left;
  Array right;
  Array bias{};  // NOLINT(readability-redundant-member-init): lets initializers leave it out.
  double beta = 1;
  double alpha = 1;
};

// A rows x depth matrix times a depth x columns one.
struct Shape {
  int64_t rows;
  int64_t depth;
  int64_t columns;

  int64_t short_side() const { return std::min(rows, columns); }
  int64_t long_side() const { return std::max(rows, columns); }
};

// A matrix of more bytes comes from memory, even if it was just read.
inline constexpr int64_t kFarBytes = 2 * detail::kFitsL3;

enum class Method : uint8_t {
  kTiny,     // Many small matrices, or many points times one.
  kFewRows,  // One side has a few rows or columns, and the other is read once.
  kPanels    // All the rest. Only for the half types, which it widens a panel at a time.
};
Method method_for(const Shape& shape);

// The half types are added in float32, and float32 in float64 unless it is tiny and has a depth of
// up to 4. The sums are then rounded once.
void multiply(const Problem& problem);

// The 2-norm of the difference of each of a few rows and each of many, by the loops of kFewRows.
// `to` has a row for each of the few. All elements must fit float32.
void distances(const copy::Rows& few, const copy::Rows& many, const copy::Rows& to);

}  // namespace mylib::product
