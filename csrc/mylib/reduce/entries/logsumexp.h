#pragma once

#include "mylib/reduce/problem.h"
#include "mylib/simd/isa.h"

namespace mylib::reduce {

MYLIB_DECLARE_PER_ISA(logsumexp, void(const Problem&));
MYLIB_DECLARE_PER_ISA(logsumexp_gradient, void(const Problem&));

}  // namespace mylib::reduce
