// The kernels of softmax.h, for float32 and float64.
#pragma once

#include "mylib/map/softmax.h"
#include "mylib/simd/isa.h"

namespace mylib::map {

// Columns go a strip at a time, which has at most so many bytes in each row.
inline constexpr int64_t kWidestStrip = 256;
// A row is added up in the lanes of so many bytes, whatever the vectors. It must have them all.
inline constexpr int64_t kRowLaneBytes = 64;

// Some lines. The output is none of the inputs.
struct LineTile {
  std::array<const char*, 2> in;
  char* out;
  int64_t length;
  int64_t count;
  // For columns, the bytes from row to row. If they are too few for a strip, it runs into the next
  // row, or into the slack behind the last.
  int64_t pitch;
  // For columns, room for a strip, or null to use the output.
  char* strip;
};

struct LineKernels {
  void (*rows)(const LineTile&);  // Dense, one after the other.
  void (*columns)(const LineTile&);
};

// By rule, for float64 and float32.
using LineTable = std::array<std::array<LineKernels, 2>, 4>;
MYLIB_DECLARE_CONSTANT_PER_ISA(LineTable, of_lines, line_kernels);

}  // namespace mylib::map
