#pragma once

#include "mylib/reduce/problem.h"
#include "mylib/simd/isa.h"

namespace mylib::reduce {

// A second result, if there is one, is the mean.
MYLIB_DECLARE_PER_ISA(variance, void(const Problem&, double correction));
MYLIB_DECLARE_PER_ISA(variance_gradient, void(const Problem&, double correction));
MYLIB_DECLARE_PER_ISA(deviation, void(const Problem&, double correction));
MYLIB_DECLARE_PER_ISA(deviation_gradient, void(const Problem&, double correction));

}  // namespace mylib::reduce
