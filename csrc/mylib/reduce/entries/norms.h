#pragma once

#include "mylib/reduce/problem.h"
#include "mylib/simd/isa.h"

namespace mylib::reduce {

// `normalize` writes an output of the full size.
MYLIB_DECLARE_PER_ISA(vector_norm, void(const Problem&, double ord));
MYLIB_DECLARE_PER_ISA(vector_norm_gradient, void(const Problem&, double ord));
MYLIB_DECLARE_PER_ISA(normalize, void(const Problem&, double ord, double eps));
// The gradient of the result has the full size, and so comes as the second input.
MYLIB_DECLARE_PER_ISA(normalize_gradient, void(const Problem&, double ord, double eps));

}  // namespace mylib::reduce
