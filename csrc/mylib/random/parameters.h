// What the distributions are given. Builds of torch differ in their arithmetic, so that is here
// too.
#pragma once

#include <cstdint>
#include <limits>

namespace mylib::random {

struct Uniform {
  double low = 0;
  double high = 1;
  bool fused = false;  // Whether a draw is scaled and shifted with one rounding.
  // A value that rounds to the first becomes the second. Both are numbers of the array's type.
  double excluded = std::numeric_limits<double>::quiet_NaN();
  double replacement = 0;
};

// Both are far from overflowing a float32.
struct Normal {
  double mean = 0;
  double deviation = 1;
  bool fused = false;
  bool polynomials = false;  // Whether float32 has Cephes' functions, and not the C library's.
};

// The first half of a group's draws gives the radii of points, and the second their angles.
inline constexpr int64_t kNormalGroup = 16;

// The least, plus a draw modulo their count.
struct Integers {
  int64_t least;
  uint64_t count;  // 0 stands for 2^64.
  bool wide;       // Whether a draw has two words. If not, the count is at most 2^31.
};

}  // namespace mylib::random
