// What windows have compiled for each instruction set.
#pragma once

#include <array>
#include <cstdint>

#include "mylib/base/type.h"
#include "mylib/simd/isa.h"

namespace mylib::window {

// Positions along one dimension.
struct Span {
  int64_t first = 0;
  int64_t count = 0;
};

// How the taps of a window become one result.
enum class Rule : uint8_t {
  kSum,      // Of each times its weight.
  kByteSum,  // The same in fixed point, rounded to a byte. Every window has an even count of taps.
  kMaximum,  // The first of the greatest, or the last NaN.
  kPick      // A window has one tap, whose bits are moved.
};

// Window i starts at i * stride - padding, and has `count` taps that lie `dilation` apart.
struct Slide {
  int64_t count = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
};

// The taps along one dimension: for each result, positions in the input and their weights.
struct TapTable {
  const int32_t* positions;
  const void* weights;  // Of the type of the lanes, or int16 for bytes.
  // Window i has the taps from starts[i] to starts[i + 1]. If this is null the windows slide: all
  // have the same taps, whose positions count from the window's start.
  const int64_t* starts = nullptr;
  Slide slide{};
  int64_t inputs = INT64_MAX;  // A sliding window loses its taps below 0, and from this on.
  // The sum of one that reaches outside this is scaled up, as if the rest were like the part
  // inside.
  Span counted{};
};

// Memory that is soon needed. At each step of its work, a pass prefetches `pace` cache lines of it.
struct Fetcher {
  struct Run {
    const char* data;
    int64_t bytes;
  };
  const Run* next = nullptr;
  const Run* end = nullptr;
  int64_t pace = 0;
  int64_t done = 0;  // The bytes of the next run.
  int64_t steps = 0;
};

// Computes some windows along one dimension, for many elements that lie side by side across it.
// Strides and pitches are in bytes.
struct Pass {
  TapTable taps;
  Span windows{};
  int64_t origin = 0;  // The position of the input's first element.
  char* to = nullptr;
  const char* from = nullptr;
  int64_t to_stride = 0;
  int64_t from_stride = 0;
  int64_t width = 0;  // The elements side by side, which must fill a vector.
  int64_t step = 1;   // Those of the input are 1 apart, or 2 if they are floating.
  int64_t rows = 1;   // So often it is all repeated.
  int64_t to_pitch = 0;
  int64_t from_pitch = 0;

  double bias = 0;  // A sum starts from this.
  double divisor = 1;
  int precision = 0;  // The bits behind the point, in the weights of bytes.

  // The indices of maxima lie like the values, in integers as wide. Each is that of the chosen tap,
  // if there is one yet, plus `index_stride` times its position.
  char* to_indices = nullptr;
  const char* from_indices = nullptr;
  int64_t index_stride = 0;
  int64_t index_step = 0;  // And this for each element, if those lie along the dimension.

  Fetcher* fetcher = nullptr;
};

inline constexpr int64_t kMostSources = 4;

// An entry for each vector of a row's results, and in that for each tap. The last vector ends with
// the row.
struct ShuffleTable {
  const int32_t* starts;  // The element of the row from which vectors are loaded.
  const int32_t* words;   // A vector: which of their 32-bit words to take. Negative for no tap.
  const void* weights;    // A vector.
  int64_t taps;
  int64_t sources;  // The vectors to load: 1, 2 or kMostSources.
  int64_t width;
};

enum class Padding : uint8_t { kZeros, kBorder, kReflection };

// How the coordinates of a grid, which are from -1 to 1 within the input, find their pixels.
struct Warp {
  bool nearest;
  Padding padding;
  bool align_corners;
  bool fused;  // Whether a product and a sum round once on the way, which can change the pixel.
  // Whether to go on at any coordinate, and give what torch's 2D kernel does in float32. Unless the
  // padding is zeros, NaN gets the first pixel.
  bool takes_all = false;
};

// No side of an input may be longer: float32 coordinates are rounded by an addition.
inline constexpr int64_t kLongestSide = int64_t{1} << 21;

// Some points of one sample. Lists have x first, and strides are in elements. A plane of the input
// must span fewer than 2^31 of those.
struct Points {
  Warp warp;
  int rank;
  std::array<int64_t, 3> sizes;
  std::array<int64_t, 3> strides;  // 0 where the size is 1.
  int64_t channels;
  int64_t channel_stride;
  char* input;
  // All that follows has the type of the lanes, with a row for each coordinate or channel.
  int64_t count = 0;  // Whole vectors of any instruction set.
  const char* grid = nullptr;
  char* values = nullptr;
  int64_t values_pitch = 0;
  char* slopes = nullptr;  // Like the grid.
};

// Unless the warp takes all, they return false, with their work half done, at a coordinate that is
// not finite, or that is too far away to be reflected.
struct Samplers {
  using Kernel = bool (*)(const Points&);
  Kernel sample = nullptr;  // Writes the values.
  // Both take the values for gradients.
  Kernel slope = nullptr;   // Adds to those of the grid. Not for the nearest pixel.
  Kernel spread = nullptr;  // Adds to those of the input, which have the type of the lanes.
};

// A plan suits one width of vector, so a call keeps to the set with which it began.
struct Passes {
  int64_t vector_bytes;
  // Sums have lanes of float32 or float64, and so have maxima with indices. Other maxima, and
  // picks, may also have uint8 or int16.
  void (*run)(const Pass& pass, Rule rule, Type lanes);
  // Sums and picks of float32 or float64, along whole dense rows. Of the pass it takes only the
  // rows, the divisor and the fetcher. Null where the CPU has no quick shuffle.
  void (*shuffle)(const Pass& pass, const ShuffleTable& table, Rule rule, Type lanes);

  int64_t per_vector(Type type) const { return vector_bytes / size_of(type); }
};

MYLIB_DECLARE_CONSTANT_PER_ISA(Passes, kPasses, passes);
MYLIB_DECLARE_CONSTANT_PER_ISA(std::add_pointer_t<Samplers(Type)>, kSamplersFor, samplers_for);

}  // namespace mylib::window
