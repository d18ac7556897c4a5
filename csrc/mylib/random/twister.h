// The 32-bit Mersenne twister of Matsumoto and Nishimura, MT19937.
#pragma once

#include <cstdint>

#include "mylib/simd/isa.h"

namespace mylib::random {

// The words in the widest vector.
inline constexpr int kMostWords = 16;

struct Twister {
  static constexpr int kWords = 624;

  alignas(64) uint32_t state[kWords + kMostWords];  // The last vector is the kernels' to use.
  int used;                                         // From 0 to kWords.
};

// Writes the next words, and up to kMostWords more that mean nothing.
MYLIB_DECLARE_PER_ISA(draw, void(Twister& twister, uint32_t* words, int64_t count));
// Leaves the twister as `draw` would, in a part of the time.
MYLIB_DECLARE_PER_ISA(skip, void(Twister& twister, int64_t count));

}  // namespace mylib::random
