#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace mylib {

// One bit for each dimension of an array, the outermost being bit 0.
using DimSet = uint64_t;

inline constexpr int64_t kMaxDims = 64;

inline DimSet only(size_t dim) { return DimSet{1} << dim; }
inline bool contains(DimSet set, size_t dim) { return dim < kMaxDims && (set & only(dim)) != 0; }

// Dimensions as torch names them: from the end if negative, and all if there are none. Any that is
// out of range is left out.
inline DimSet dims_among(int64_t rank, std::span<const int64_t> named) {
  DimSet set = named.empty() ? ~DimSet{0} : 0;
  for (const int64_t d : named) {
    if (-rank <= d && d < rank && rank <= kMaxDims) set |= only(d < 0 ? d + rank : d);
  }
  return set;
}

// The product of the sizes of these dimensions.
inline int64_t count_in(std::span<const int64_t> sizes, DimSet dims) {
  int64_t count = 1;
  for (size_t d = 0; d < sizes.size(); ++d) count *= contains(dims, d) ? sizes[d] : 1;
  return count;
}

}  // namespace mylib
