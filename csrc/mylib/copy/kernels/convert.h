#pragma once

#include <cstdint>

#include "mylib/base/type.h"
#include "mylib/simd/isa.h"

namespace mylib::copy {

// Dense to dense, between any two types. Integers wrap, and the rest round to nearest: to a half
// type by way of float32, as in torch. A floating value that does not fit an integer type
// gives what the CPU makes of it in torch, but for the unsigned types beyond a byte.
MYLIB_DECLARE_PER_ISA(convert, void(char* to, Type to_type, const char* from, Type from_type,
                                    int64_t count));

}  // namespace mylib::copy
