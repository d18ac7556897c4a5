#pragma once

#include <array>

#include "mylib/reduce/problem.h"

namespace mylib::reduce {

// The operands of a ReducePlan, which has a stride of each for each dimension. The inputs come
// first. The position of an element has no memory: its strides count elements, and not bytes.
inline constexpr size_t kPosition = kMaxInputs;
inline constexpr size_t kPerElement = kPosition + 1;
inline constexpr size_t kOperands = kPerElement + kMaxOutputs;

using Offsets = std::array<int64_t, kOperands>;

// Neighbouring results: `width` along the plan's kept[0], in `planes` along its kept[1]. With
// several planes it is the whole width, so they always follow each other in the plan's order.
struct Group {
  Offsets origin;
  int64_t index;  // Of the first, in that order.
  int64_t width;
  int64_t planes;

  int64_t size() const { return width * planes; }
};

}  // namespace mylib::reduce
