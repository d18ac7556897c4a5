#pragma once

#include "mylib/base/type.h"
#include "mylib/simd/isa.h"

namespace mylib::index {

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

MYLIB_DECLARE_PER_ISA(add_labelled_rows, void(const LabelledRows&));

}  // namespace mylib::index
