// What kernels get that need no order among the elements, and so can take any layout as one row.
#pragma once

#include <array>
#include <cstdint>

#include "mylib/base/type.h"

namespace mylib::map {

// Dense elements of each input, at least one.
struct Piece {
  std::array<const char*, 3> in;  // The third is a mask of bools.
  Type type;                      // Of the other two.
  char* out;                      // Or null.
  int64_t count;
};

}  // namespace mylib::map
