// What the pairwise family has compiled for each instruction set.
//
// Its kernels work as a matrix product's do. One side lies in *panels*, with a lane for each of its
// rows (see to_panels). The other side's rows are dense, and their elements are broadcast.
// The lanes differ between instruction sets, and the current set may change at any time. So whoever
// lays out panels keeps the table of kernels that they are for.
#pragma once

#include <cstdint>

#include "mylib/base/function_ref.h"
#include "mylib/base/type.h"
#include "mylib/simd/isa.h"

namespace mylib::pairwise {

// Kernels read whole groups of rows, so an array of rows or of their numbers is filled up to a
// multiple of this.
inline constexpr int64_t kRowGroup = 12;

// distances.cpp

// A sum takes this many terms in a row, and is then added to the total.
inline constexpr int64_t kTermsInLeaf = 64;

enum class Formula : uint8_t {
  kExpandedSquare,  // p is 2, and products are exact: |a|^2 + |b|^2 - 2 a.b, unless that cancels.
  kSquares,         // p is 2, and no square can leave the range.
  kAny
};

struct DistanceTile {
  Formula formula;
  double p;
  int64_t width;
  const double* rows;
  int64_t row_count;
  const double* panels;
  int64_t lane_count;
  // For kExpandedSquare: the sum of squares of each row and each lane, within 2^-46.
  const double* row_squares;
  const double* lane_squares;
  char* to;  // A row of float32 or float64 for each of `rows`.
  Type to_type;
  int64_t to_stride;  // In bytes.
};

// A float64 sum along a row has this many lanes on every instruction set.
inline constexpr int kChains = 8;

// slopes.cpp

// One panel against some rows. All arrays but `rows` have the panel's lanes, and some columns.
struct SlopeTile {
  double p;
  int64_t width;
  const double* rows;
  int64_t row_count;  // Need not be filled up.
  const double* panel;
  double* gradients;  // A column for each of `rows`. They are overwritten.
  const double* distances;
  double* sums;  // As `panel`. Takes in the rows' terms in order.
};

// For float64 that came from narrower types, whose squares are exact.
using SumSquares = void(const double* from, int64_t count, int64_t width, double* squares);

struct DistanceKernels {
  int64_t lanes;  // Of a panel.
  int64_t rows;   // They need be filled up only to a multiple of this.
  // Returns the least result that is not 0, or infinity.
  double (*distances)(const DistanceTile&);
  SumSquares* squares_of_rows;   // Reads up to kChains elements past the last row.
  SumSquares* squares_of_lanes;  // Writes whole panels.
  void (*add_slopes)(const SlopeTile&);
};
MYLIB_DECLARE_CONSTANT_PER_ISA(DistanceKernels, kDistanceKernels, distance_kernels);

// screens.cpp. These estimate in float32, and their bits differ between instruction sets.

// Memory that a kernel prefetches as it goes.
struct Ahead {
  const char* data = nullptr;
  int64_t bytes = 0;
};

// Narrower rows are read past their end, by up to this many elements.
inline constexpr int64_t kWidestVector = 16;

// Writes rows minus a centre as float32, and the sum of the squares of each. It leaves zeros, or
// what was there, from a row's end to its pitch, which must be a whole number of vectors.
struct Centring {
  const char* from;
  int64_t from_stride;  // In bytes.
  int64_t count;
  int64_t width;
  const char* centre;  // Of float64 for rows of that type, and otherwise of float32.
  float* to;
  int64_t pitch;
  float* squares;
  Ahead ahead;
  // If there is a query, `to` gets only each row's product with it. Reads a whole number of
  // vectors.
  const float* query;
};

// Writes a row of scores for each of `rows`, with a panel's lanes. Each is
// row_terms[row] + query_terms[lane] + row_factors[row] * (the product of the row and the query).
struct ScreenTile {
  int64_t width;
  const float* rows;
  int64_t pitch;
  int64_t row_count;
  const float* row_terms;
  const float* row_factors;
  const float* queries;
  const float* query_terms;
  int64_t query_count;
  float* scores;
  Ahead ahead;
};

// A screen's sum takes at most this many terms in a row, which keeps a panel's part in L1.
inline constexpr int64_t kScreenLeaf = 256;
// The most queries that `along` takes.
inline constexpr int64_t kHandful = 8;
// The most columns that `subtract` takes.
inline constexpr int64_t kMostSubtracted = 4;

// sift.cpp

// A row of the corpus, and the range in which its exact score lies. Less is better.
struct Candidate {
  float lower;  // NaN counts as -infinity.
  float upper;
  int64_t index;
};

// An exact score is within relative * |score| + slack * reach + absolute of the screen's, where
// each query has a slack. But below `floor`, and above `ceiling`, all scores may be equal.
struct Margins {
  float relative;  // Under a half.
  float absolute;
  float reach;
  float floor;
  float ceiling;
};

// Appends to each query's list the rows that may be within its bound.
struct Sifting {
  const float* scores;
  int64_t row_count;
  int64_t first_index;
  Margins margins;
  uint64_t open;  // A bit for each lane whose query takes part.
  const float* slacks;
  float* bounds;  // At least k rows have exact scores up to these.
  // If `kept` is k and not 0, the kernel lowers the bounds itself. It keeps each lane's k least
  // upper ends here, in order, and looks only at the least of each `group` of rows.
  float* least;
  int64_t kept;
  int64_t group;
  Candidate* lists;
  int64_t* sizes;
  int64_t capacity;
  detail::FunctionRef<void(int64_t lane)> make_room;  // For a list that is full.
};

inline constexpr int64_t kLargestGroup = 32;  // A lane has a bit for each row.
inline constexpr int64_t kMostGroups = 256;   // In a call.

struct ScreenKernels {
  int64_t lanes;  // Of a panel, which is two vectors.
  // Null for the types that have to be converted first.
  std::array<void (*)(const Centring&), kTypes> centre;
  // Sets each factor to -1 / sqrt(square).
  void (*invert)(float* factors, const float* squares, int64_t count);
  // The queries are a panel.
  void (*across)(const ScreenTile&);
  // The same, but a score is the sum of the squares of the differences. Reads no further rows.
  void (*subtract)(const ScreenTile&);
  // The queries are rows like the others, and there is room for a handful. For a single one, `rows`
  // is the products that `centre` wrote.
  void (*along)(const ScreenTile&);
  void (*sift)(const Sifting&);
};
MYLIB_DECLARE_CONSTANT_PER_ISA(ScreenKernels, kScreenKernels, screen_kernels);

}  // namespace mylib::pairwise
