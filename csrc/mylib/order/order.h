// The order family: the elements at some ranks of each row, the distinct ones, and the places of
// those that are not 0 or are searched for.
//
// Ranks are those of a stable sort, with NaN greatest. So no result depends on how it was found.
#pragma once

#include <cstdint>
#include <span>

#include "mylib/base/dim_set.h"
#include "mylib/base/function_ref.h"
#include "mylib/loop/array.h"

namespace mylib::order {

// A row is all the reduced dimensions of the input, which has no size of 0. With indices there may
// be only one.
struct Problem {
  static constexpr size_t kNoAxis = kMaxDims + 1;

  Array input;
  DimSet reduced;
  // The results have the dimensions that are kept, in order, and any of size 1. Either may be
  // absent, and otherwise they have the same strides. Values have the input's type, except for
  // `quantiles`. With indices -0 equals +0, and without them it is less.
  Array values;
  Array indices{};  // NOLINT(readability-redundant-member-init): lets initializers leave it out.
  // One more dimension of the results, if a row has several.
  size_t axis = kNoAxis;

  const Array& results() const { return values.present() ? values : indices; }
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

// If each row along `dim` has a NaN among its first `reach` elements, gives it the first one and
// its index, and returns true. It stops at the first row that has none. Needs both results.
bool pick_first_nans(const Problem& problem, size_t dim, int64_t reach);

// Where groups of equal elements go: the first element of each, and how many it has, if wanted.
struct Groups {
  char* values;
  int64_t* counts;
};
struct Grouping {
  bool consecutive;  // Whether only neighbours are grouped. Otherwise the groups ascend.
  int64_t* inverse;  // Gets the number of each element's group. May be null.
  detail::FunctionRef<Groups(int64_t groups)> allocate;
};

// Of a dense vector. -0 equals +0, and each NaN is a group of its own. Returns false, and does
// nothing, if an inverse would depend on the order in which ATen's unstable sort leaves NaNs.
bool unique(const Array& vector, const Grouping& grouping);
// The same for the rows of a dense matrix, in the order of a dictionary. Any NaN makes it false.
bool unique_rows(const Array& matrix, const Grouping& grouping);

// Whether each element, in row-major order, equals one of a dense vector of its type.
void are_among(const Array& elements, const Array& members, bool invert, bool* answers);

// As torch.searchsorted, for dense arrays. The values and the boundaries have one type. The sorter
// may be null, and must be in range.
void search_sorted(const Array& boundaries, const int64_t* sorter, const Array& values, bool right,
                   const Array& places);

// Counts the elements that are not 0, and asks for an array of that many columns and a row for each
// dimension. Fills it with their coordinates, in row-major order.
void nonzero(const Array& input, detail::FunctionRef<int64_t*(int64_t count)> allocate);

}  // namespace mylib::order
