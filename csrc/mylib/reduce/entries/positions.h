#pragma once

#include "mylib/reduce/problem.h"
#include "mylib/simd/isa.h"

namespace mylib::reduce {

// Positions count through the reduced dimensions in row-major order. A
// second result, if there is one, is the element there.
MYLIB_DECLARE_PER_ISA(argmin, void(const Problem&));
MYLIB_DECLARE_PER_ISA(argmax, void(const Problem&));

}  // namespace mylib::reduce
