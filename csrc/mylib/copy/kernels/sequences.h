// Sequences of narrow steps that lie side by side, each reversed up to its own length. They are
// turned into the rows of a buffer, reversed there in whole vectors, and turned back.
#pragma once

#include <cstdint>

#include "mylib/copy/kernels/tile.h"

namespace mylib::copy {

// A row for each time, dense on both sides, and at least kNarrowestVector bytes wide. Its columns
// are words of 1, 2, 4 or 8 bytes, and each must fill that many bytes too.
struct SequenceBand {
  char* to;
  const char* from;
  int64_t to_pitch;  // In bytes, from time to time.
  int64_t from_pitch;
  int64_t word;
  int64_t columns;
  int64_t steps;
  const int64_t* lengths;  // One for each column.
  char* buffer;            // A row for each column.
  int64_t buffer_pitch;
};

MYLIB_DECLARE_PER_ISA(reverse_band, void(const SequenceBand& band));

}  // namespace mylib::copy
