// The map family: a function of each element, whatever the layouts.
#pragma once

#include "mylib/loop/array.h"
#include "mylib/map/program.h"
#include "mylib/map/softmax.h"
#include "mylib/simd/isa.h"

namespace mylib::map {

// Of a check. The arrays broadcast to `sizes`, which the output has in full.
struct Problem {
  loop::Sizes sizes;
  std::array<Array, 2> inputs;  // From the front.
  Array output{};  // NOLINT(readability-redundant-member-init): lets initializers leave it out.
};

// kernels/checks.cpp. One named is_NAME fills the output with 0 and 1. The others
// set their last argument, and stop at the first element that fails.
struct Tolerance {
  double relative;  // To the second input.
  double absolute;
  bool equal_nan;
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

}  // namespace mylib::map
