// What the plans of products ask of their kernels. Strides and pitches are in bytes.
#pragma once

#include "mylib/base/type.h"
#include "mylib/simd/isa.h"

namespace mylib::product {

// The most rows that count as a few, and the longest side of a tiny matrix.
inline constexpr int64_t kFewRows = 16;
inline constexpr int64_t kTinySide = 8;

// Products of float32 are exact in float64, and those of the half types in float32.
constexpr Type sums_of(Type type) { return is_half(type) ? Type::kF32 : Type::kF64; }

// A kernel may read and write a row up to a multiple of so many elements: the sums in the widest
// vector.
constexpr int64_t padding_of(Type sums) { return 64 / size_of(sums); }

enum class Term : uint8_t { kProduct, kSquaredDifference };

// totals (+)= alpha * left @ right. The rows of `left` and `totals` are dense, and of type `sums`.
struct Block {
  Type type;  // Of `right`.
  Type sums;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  const char* left;
  int64_t left_pitch;
  const char* right;
  int64_t right_stride;
  char* totals;
  int64_t totals_pitch;
  double alpha;
  bool adds;          // Or else the totals are unset.
  int64_t ahead = 0;  // From an element of `right` to the one that is prefetched with it.
  // If this is set, add_rows rounds the new totals into it instead. Needs a single run.
  char* result = nullptr;
  int64_t result_stride = 0;
};

// For dense columns of `right`. The rows of `left` are padded with zeros. A squared difference
// needs float32.
MYLIB_DECLARE_PER_ISA(add_dots, void(const Block&, Term));

// For dense rows of `right`. The terms of each `run` of them are added in order, and then to the
// totals.
MYLIB_DECLARE_PER_ISA(add_rows, void(const Block&, int64_t run));

// Dense matrices, which follow each other. Or the step is 0, and there is only one.
struct Dense {
  char* data = nullptr;
  int64_t step = 0;  // In elements.
};

// Up to this depth, tiny products of float32 are added in float32, as stock's are. In float64 they
// would take twice as long.
inline constexpr int64_t kShallow = 4;

// result = beta * bias + alpha * left @ right, for `count` matrices of float32 or float64. The
// depth and the columns are at most kTinySide. A cache line may be read beyond `right`, and beyond
// an operand with a step of 0.
struct TinyProducts {
  Type type;
  int64_t count;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  Dense result;
  Dense left;
  Dense right;
  Dense bias;  // Apart from the result. Null if there is none.
  double beta;
  double alpha;
};
MYLIB_DECLARE_PER_ISA(multiply_dense, void(const TinyProducts&));

}  // namespace mylib::product
