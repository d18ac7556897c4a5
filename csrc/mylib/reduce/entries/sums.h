#pragma once

#include "mylib/reduce/problem.h"
#include "mylib/simd/isa.h"

namespace mylib::reduce {

// A second input of mean is its weight.
MYLIB_DECLARE_PER_ISA(sum, void(const Problem&));
MYLIB_DECLARE_PER_ISA(dot, void(const Problem&));
MYLIB_DECLARE_PER_ISA(mean, void(const Problem&));
MYLIB_DECLARE_PER_ISA(weighted_mean_gradient, void(const Problem&));
// These leave out every NaN, and need a floating result.
MYLIB_DECLARE_PER_ISA(nansum, void(const Problem&));
MYLIB_DECLARE_PER_ISA(nanmean, void(const Problem&));

}  // namespace mylib::reduce
