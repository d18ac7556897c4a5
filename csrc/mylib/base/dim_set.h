#pragma once

#include <cstddef>
#include <cstdint>

namespace mylib {

// One bit for each dimension of an array, the outermost being bit 0.
using DimSet = uint64_t;

inline constexpr int64_t kMaxDims = 64;

inline DimSet only(size_t dim) { return DimSet{1} << dim; }
inline bool contains(DimSet set, size_t dim) { return dim < kMaxDims && (set & only(dim)) != 0; }

}  // namespace mylib
