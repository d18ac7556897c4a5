#pragma once

#include "mylib/reduce/problem.h"
#include "mylib/simd/isa.h"

namespace mylib::reduce {

// A third input of mse or mae is its weight.
MYLIB_DECLARE_PER_ISA(distance, void(const Problem&, double ord));
MYLIB_DECLARE_PER_ISA(distance_gradient, void(const Problem&, double ord));
MYLIB_DECLARE_PER_ISA(squared_distance, void(const Problem&));
MYLIB_DECLARE_PER_ISA(squared_distance_gradient, void(const Problem&));
MYLIB_DECLARE_PER_ISA(mse, void(const Problem&));
MYLIB_DECLARE_PER_ISA(mse_gradient, void(const Problem&));
MYLIB_DECLARE_PER_ISA(mae, void(const Problem&));
MYLIB_DECLARE_PER_ISA(mae_gradient, void(const Problem&));
// The 2-norm of a - b + offset, for inputs that fit float32.
MYLIB_DECLARE_PER_ISA(offset_distance, void(const Problem&, double offset));

}  // namespace mylib::reduce
