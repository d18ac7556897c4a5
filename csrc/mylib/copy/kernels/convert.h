#pragma once

#include <cstdint>

#include "mylib/base/type.h"
#include "mylib/simd/isa.h"

namespace mylib::copy {

// Dense to dense, between the types that copy.h lists. Integers wrap, and the rest round to
// nearest.
MYLIB_DECLARE_PER_ISA(convert, void(char* to, Type to_type, const char* from, Type from_type,
                                    int64_t count));

}  // namespace mylib::copy
