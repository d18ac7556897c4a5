#pragma once

#include <array>
#include <span>

#include "mylib/base/dim_set.h"
#include "mylib/loop/array.h"
#include "mylib/reduce/kernels/boundary.h"

namespace mylib::reduce {

// One call of a reduction, or of its backward pass. The arrays broadcast to its sizes.
struct Problem {
  std::span<const int64_t> sizes;  // The product of those that are not 0 must fit int64.
  DimSet reduced = 0;
  std::array<Array, kMaxInputs> inputs;  // From the front, with no gaps. They are only read.
  // The results, or in a backward pass their gradients. They may lack all the reduced dimensions.
  std::array<Array, kMaxOutputs> per_result;
  // Outputs of the full size, such as the gradients of the first two inputs.
  std::array<Array, kMaxOutputs> per_element;
  // Sums of a half type start in float32 lanes. This gives them float32's, which are float64, for a
  // float32 result that has to be right to its last bit.
  bool halves_as_float32 = false;
};

}  // namespace mylib::reduce
