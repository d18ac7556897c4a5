#pragma once

#include "mylib/reduce/problem.h"
#include "mylib/simd/isa.h"

namespace mylib::reduce {

// The results of `any` and `all` are bytes.
MYLIB_DECLARE_PER_ISA(any, void(const Problem&));
MYLIB_DECLARE_PER_ISA(all, void(const Problem&));
MYLIB_DECLARE_PER_ISA(count_nonzero, void(const Problem&));

}  // namespace mylib::reduce
