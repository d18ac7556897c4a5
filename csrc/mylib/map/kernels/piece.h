// What kernels get that need no order among the elements, and so can take any layout as one row.
#pragma once

#include <array>
#include <cstdint>

#include "mylib/base/type.h"

namespace mylib::map {

// The elements that a kernel takes at a time: a vector of bools on the widest instruction set.
inline constexpr int kBatch = 64;

// Dense elements of each input, at least one.
struct Piece {
  std::array<const char*, 2> in;
  Type type;  // Of both.
  char* out;  // Or null.
  int64_t count;
};

}  // namespace mylib::map
