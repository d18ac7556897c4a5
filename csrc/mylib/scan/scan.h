// The scan family: each element becomes the sum, or another total, of those up to it in its row.
#pragma once

#include "mylib/loop/array.h"
#include "mylib/scan/kernels/kernels.h"

namespace mylib::scan {

// All have the same sizes, and none is 0. The input is converted to the type of the values, which
// may be its own memory. For an integer type it must be of one too.
struct Problem {
  Array input;
  size_t dim;  // Ignored if there are no dimensions.
  Array values;
  Array indices;  // Only for the extremes, and with the strides of the values.
};

// No bit of the results depends on the threads or the instruction set. Floats are combined in
// float64. A sum never falls at a term that is not negative, nor moves at a term of 0. Of equal
// extremes the last counts, and so does a NaN.
void run(const Problem& problem, Rule rule);

}  // namespace mylib::scan
