// What the elementwise functions of reduce.h can do.
#pragma once

#include <cstdint>

namespace mylib::reduce {

enum class Comparison : uint8_t {
  kEqual,
  kUnequal,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual
};

// A NaN wins an extreme, and the first input wins a tie.
enum class Arithmetic : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kMinimum, kMaximum };

}  // namespace mylib::reduce
