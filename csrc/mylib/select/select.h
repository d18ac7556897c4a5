// The select family: the elements at some ranks of each row, and the places of those that are not
// 0.
//
// Ranks are those of a stable sort, with NaN greatest. So no result depends on how it was found.
#pragma once

#include <cstdint>
#include <span>

#include "mylib/base/dim_set.h"
#include "mylib/base/function_ref.h"
#include "mylib/base/type.h"

namespace mylib::select {

// An array with no size of 0. Strides are in elements.
struct Input {
  const char* data;
  Type type;
  std::span<const int64_t> sizes;
  std::span<const int64_t> strides;
};

// Each row has one result or more, `step` apart. Values and indices have the same strides, in
// elements, and either may be null. With indices -0 equals +0, and without them it is less.
struct Output {
  char* values;
  Type type;  // The input's, except for `quantiles`.
  int64_t* indices;
  std::span<const int64_t> strides;  // For each dimension of the input. Unused where it is reduced.
  int64_t step;
};

// A row is all the reduced dimensions. With indices there may be only one.
struct Problem {
  Input input;
  DimSet reduced;
  Output output;
};

// The k least or greatest, from the most extreme on. Needs indices, and 0 < k <= the row's length.
void top(const Problem& problem, int64_t k, bool greatest);

// Rank 0 is the least.
void element_at(const Problem& problem, int64_t rank);

enum class Interpolation : uint8_t { kLinear, kMidpoint, kLower, kHigher, kNearest };

struct Quantiles {
  std::span<const double> q;  // At least one, and all from 0 to 1.
  Interpolation interpolation = Interpolation::kLower;
  bool ignore_nan = false;  // Otherwise a row with a NaN gives its first one.
  // ATen's interpolation may give NaN next to an infinity.
  bool as_aten = false;
  bool float32_positions = false;

  // Whether each lies between two elements, which may be the same.
  bool interpolates() const { return interpolation <= Interpolation::kMidpoint; }
  int64_t ends() const { return interpolates() ? 2 : 1; }
};

// The element that each quantile is, or the two that it lies between.
void quantile_elements(const Problem& problem, const Quantiles& wanted);

// A value of a floating type for each quantile. Takes no indices.
void quantiles(const Problem& problem, const Quantiles& wanted);

// Counts the elements that are not 0, and asks for an array of that many columns and a row for each
// dimension. Fills it with their coordinates, in row-major order.
void nonzero(const Input& input, detail::FunctionRef<int64_t*(int64_t count)> allocate);

}  // namespace mylib::select
