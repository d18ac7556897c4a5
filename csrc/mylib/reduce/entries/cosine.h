#pragma once

#include "mylib/reduce/problem.h"
#include "mylib/simd/isa.h"

namespace mylib::reduce {

MYLIB_DECLARE_PER_ISA(cosine, void(const Problem&, double eps));
MYLIB_DECLARE_PER_ISA(cosine_gradient, void(const Problem&, double eps));
// normalize_gradient for an ord of 2, which finds both of its sums in one pass.
MYLIB_DECLARE_PER_ISA(direction_gradient, void(const Problem&, double eps));

}  // namespace mylib::reduce
