#pragma once

#include <cstddef>
#include <cstdint>

namespace mylib::drivers {

// One bit for each dimension of an array, the outermost being bit 0.
using DimSet = uint64_t;

inline bool contains(DimSet set, size_t dim) { return dim < 64 && ((set >> dim) & 1) != 0; }

}  // namespace mylib::drivers
