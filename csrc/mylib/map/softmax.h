// Softmax and its kin: a sum along each line of an array, and then a function of each element.
#pragma once

#include <array>
#include <cstdint>

#include "mylib/base/type.h"

namespace mylib::map {

// A gradient reads that of the result, and then the result.
enum class LineRule : uint8_t { kSoftmax, kLogSoftmax, kSoftmaxGradient, kLogSoftmaxGradient };

// Dense arrays of one floating type, whose shape is (outer, length, inner). No size is 0, and the
// output is none of the inputs.
struct Lines {
  LineRule rule;
  Type type;
  std::array<const char*, 2> in;
  char* out;
  int64_t outer;
  int64_t length;
  int64_t inner;
};

// False for very long lines that would have to be converted or transposed in scratch memory.
bool can_normalize(const Lines& lines);
void normalize(const Lines& lines);

}  // namespace mylib::map
