#pragma once

#include "mylib/reduce/problem.h"
#include "mylib/simd/isa.h"

namespace mylib::reduce {

MYLIB_DECLARE_PER_ISA(amin, void(const Problem&));
MYLIB_DECLARE_PER_ISA(amin_gradient, void(const Problem&));
MYLIB_DECLARE_PER_ISA(amax, void(const Problem&));
MYLIB_DECLARE_PER_ISA(amax_gradient, void(const Problem&));
MYLIB_DECLARE_PER_ISA(aminmax, void(const Problem&));
MYLIB_DECLARE_PER_ISA(aminmax_gradient, void(const Problem&));

}  // namespace mylib::reduce
