// The map family: a function of each element, whatever the layouts.
#pragma once

#include "mylib/loop/array.h"
#include "mylib/simd/isa.h"

namespace mylib::map {

// The arrays broadcast to `sizes`, which the output has in full. It may be one of the inputs.
struct Problem {
  loop::Sizes sizes;
  std::array<Array, 3> inputs;  // From the front, with no gaps. The third is a mask of bools.
  Array output{};  // NOLINT(readability-redundant-member-init): lets initializers leave it out.
};

// kernels/checks.cpp. One named is_NAME, and `compare`, fill the output with 0 and 1. The others
// set their last argument, and stop at the first element that fails.
struct Tolerance {
  double relative;  // To the second input.
  double absolute;
  bool equal_nan;
};
enum class Comparison : uint8_t {
  kEqual,
  kUnequal,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual
};
MYLIB_DECLARE_PER_ISA(is_nan, void(const Problem&));
MYLIB_DECLARE_PER_ISA(is_infinite, void(const Problem&));
MYLIB_DECLARE_PER_ISA(is_finite, void(const Problem&));
MYLIB_DECLARE_PER_ISA(all_finite, void(std::span<const Problem>, bool& all));
// For integers: whether all are from 0 to below `limit`, which must be positive.
MYLIB_DECLARE_PER_ISA(all_below, void(const Problem&, int64_t limit, bool& all));
// These need inputs of one type. They round as torch does, which compares integers in float32.
MYLIB_DECLARE_PER_ISA(is_close, void(const Problem&, Tolerance));
MYLIB_DECLARE_PER_ISA(all_close, void(const Problem&, Tolerance, bool& all));
MYLIB_DECLARE_PER_ISA(all_equal, void(const Problem&, bool& all));
MYLIB_DECLARE_PER_ISA(compare, void(const Problem&, Comparison));

// kernels/elementwise.cpp. Both take two inputs of one type.
// A NaN wins an extreme, and the first input wins a tie.
enum class Arithmetic : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kMinimum, kMaximum };
// For floating types. The half types are worked on in float32.
MYLIB_DECLARE_PER_ISA(combine, void(const Problem&, Arithmetic));
// Takes the first input where the mask is true.
MYLIB_DECLARE_PER_ISA(choose, void(const Problem&));

}  // namespace mylib::map
