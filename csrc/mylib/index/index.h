// The index family: each element says where it is counted, or where a row is added.
#pragma once

#include "mylib/base/function_ref.h"
#include "mylib/loop/array.h"
#include "mylib/simd/isa.h"

namespace mylib::index {

// kernels/bins.cpp. Both fill fewer than 2^31 `counts`, which must be zeros.
// An element with the value i counts in counts[i], which must exist.
MYLIB_DECLARE_PER_ISA(count_labels, void(const Array& labels, std::span<int64_t> counts));
// The last count is of all that is NaN or outside [low, high]. Up to 2^24 others divide that range
// evenly, in the arithmetic of the input's floating type, which must hold its ends, and its length
// times the number of bins.
MYLIB_DECLARE_PER_ISA(count_in_bins, void(const Array& values, double low, double high,
                                          std::span<int64_t> counts));

// histograms.cpp

// The least and the greatest element, as float64. Both are NaN if any is.
std::array<double, 2> range_of(const Array& values);

// Rounds the ends of a range to a floating type. Returns whether count_in_bins can take them.
bool round_ends(std::array<double, 2>& ends, int64_t bins, Type type);

// Fills a vector with those counts, each rounded once. Needs round_ends to have passed.
void histogram(const Array& values, std::array<double, 2> ends, const Array& result);

// Counts each integer from 0 to the greatest, in zeros that `allocate` gives. Returns false, and
// does nothing, if one is negative or has no place among 2^31 counts.
bool count_integers(const Array& labels, detail::FunctionRef<int64_t*(int64_t bins)> allocate);
// How many counts that takes, or 0 where it returns false.
int64_t bins_for(const Array& labels);

// labelled.cpp. Adds `factor` times row i of `rows` to row labels[i] of `sums`, which must have
// that row. `rows` is a floating vector or matrix, and `sums` a dense array of its type. Needs
// can_add_by_label.
void add_by_label(const Array& sums, const Array& labels, const Array& rows, double factor);
bool can_add_by_label(int64_t rows, int64_t width, int64_t labels, Type type);

}  // namespace mylib::index
