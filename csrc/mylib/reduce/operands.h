#pragma once

#include <array>

#include "mylib/reduce/problem.h"

namespace mylib::reduce {

// The operands of a ReducePlan, which has a stride of each for each dimension. The inputs come
// first. The position of an element has no memory: its strides count elements, and not bytes.
inline constexpr size_t kPosition = kMaxInputs;
inline constexpr size_t kPerElement = kPosition + 1;
inline constexpr size_t kPerResult = kPerElement + kMaxOutputs;
inline constexpr size_t kOperands = kPerResult + kMaxOutputs;

using Offsets = std::array<int64_t, kOperands>;

// Whether a reduction's states hold positions, which the plan then has to count.
enum class Positions : bool { kUnused, kCounted };

}  // namespace mylib::reduce
