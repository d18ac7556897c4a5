// What kernels get that need no order among the elements, and so can take any layout as one row.
#pragma once

#include <array>
#include <cstdint>

#include "mylib/base/type.h"

namespace mylib::reduce {

// Dense elements of each input, at least one.
struct Piece {
  std::array<const char*, 3> in;  // The third is a mask of bools.
  Type type;                      // Of the other two.
  char* out;                      // In the output's own type, or null.
  int64_t count;
};

// Dense rows, each of which is to be added to the row of `sums` that its label names.
struct LabelledRows {
  const char* rows;
  Type type;       // Float32 or float64.
  int64_t stride;  // In bytes.
  int64_t count;
  int64_t width;
  const int64_t* labels;
  double factor;
  char* sums;     // Without gaps.
  Type sum_type;  // That of the rows, or float64.
  // Rows with a label outside [first_label, last_label) are skipped.
  int64_t first_label;
  int64_t last_label;
};

}  // namespace mylib::reduce
