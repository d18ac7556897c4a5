// What scans have compiled for each instruction set.
#pragma once

#include <cstdint>
#include <limits>

#include "mylib/base/type.h"
#include "mylib/simd/isa.h"

namespace mylib::scan {

enum class Rule : uint8_t { kSum, kProduct, kLogSumExp, kMaximum, kMinimum };

// Some steps of some rows. Pitches are in elements, and the indices have that of the values.
struct Tile {
  const char* input;
  int64_t input_pitch;
  char* values;
  int64_t* indices;
  int64_t pitch;
  int64_t rows;
  int64_t first_step;
  int64_t steps;
};

// The 8-byte numbers in the widest vector.
inline constexpr int64_t kMostLanes = 8;
// What a kernel remembers of a row from one tile to the next.
inline constexpr int64_t kStateBytes = 24;

// The states are unset at step 0. They must be aligned to a cache line, with room for the rows
// rounded up to kMostLanes.
using Kernel = void (*)(const Tile& tile, char* states);

struct Kernels {
  // The rows lie side by side, and a pitch is from step to step. With fewer than kMostLanes rows,
  // it needs dense arrays of their own, and reads and writes that many elements past their ends.
  Kernel across = nullptr;
  // A pitch is from row to row.
  Kernel along = nullptr;
  // From this length on, `along` is quicker than to turn rows on their side.
  int64_t long_row = std::numeric_limits<int64_t>::max();
  // If it is not null, threads can share a row. It gives the state that `along` would have at the
  // end of a tile if that had no earlier steps, and `append` adds such a state to the one before.
  Kernel total = nullptr;
  void (*append)(char* states, const char* before, int64_t rows) = nullptr;
};

// For elements of float32, float64 or int64.
MYLIB_DECLARE_CONSTANT_PER_ISA(std::add_pointer_t<Kernels(Rule, Type)>, kKernelsFor, kernels_for);

}  // namespace mylib::scan
