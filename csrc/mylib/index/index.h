// The index family: indices or a mask say where each element is read, written or counted.
#pragma once

#include "mylib/base/function_ref.h"
#include "mylib/loop/array.h"
#include "mylib/simd/isa.h"

namespace mylib::index {

inline constexpr size_t kMostIndices = 5;

// Integers that choose among `size` places of a table, which are `stride` elements apart.
struct Index {
  Array values;
  int64_t size;
  int64_t stride;
};

// At each point of `sizes`, an item goes with an element of the table: the one at that point, moved
// on by each index there. All arrays broadcast to `sizes`, and none is empty. So for table[rows,
// :], the sizes are the result's, the table has a stride of 0 in the first of them, and the index
// in the second.
struct Problem {
  loop::Sizes sizes;
  Array table;
  Array items;  // Of the table's type, and apart from it.
  std::span<const Index> indices;
  bool from_end = false;  // Whether a negative index counts from the end, or is out of range.
};

// gather.cpp. Both return false if an index is out of range.
bool is_in_range(const Problem& problem);
// Fills the items, of any width. A bad index may leave some of them written.
bool gather(const Problem& problem);

// How the items of one place become its new value. A NaN wins an extreme.
enum class Rule : uint8_t { kLast, kSum, kMean, kMinimum, kMaximum };
struct Update {
  Rule rule = Rule::kLast;
  bool with_table = true;  // Whether the old value counts as an item, in a place that has others.
  double factor = 1;       // Of each item of a floating sum.
  bool may_spoil = false;  // Whether the table is of no use after a bad index. That saves a pass.
};

// scatter.cpp. Returns false, and writes nothing, if an index is out of range. No bit of the result
// depends on the threads or the instruction set. A mean needs a floating type, and only kLast takes
// elements of any width. The last is that of a loop in the order of memory.
bool scatter(const Problem& problem, const Update& update);

// masks.cpp. The elements of a table where a mask of bools is true. Both broadcast to `sizes`.
// Packed items are those elements without gaps, in the order of `sizes`.
// Gives `pack` or `unpack` the packed items, or null to do nothing.
using PackedItems = detail::FunctionRef<char*(int64_t count)>;
void pack(loop::Sizes sizes, const Array& table, const Array& mask, PackedItems items);
void unpack(loop::Sizes sizes, const Array& table, const Array& mask, PackedItems items);
// Copies items that broadcast to `sizes` too.
void copy_marked(loop::Sizes sizes, const Array& table, const Array& mask, const Array& items);

// repeats.cpp. Writes each position of a dense vector of int32 or int64 as many times as it says,
// in its type. `allocate` may return null to do nothing, and is not called if a count is negative
// or absurd.
void repeat_positions(const Array& counts, detail::FunctionRef<char*(int64_t total)> allocate);

// kernels/bins.cpp. Both fill fewer than 2^31 `counts`, which must be zeros.
// An element with the value i counts in counts[i], which must exist.
MYLIB_DECLARE_PER_ISA(count_labels, void(const Array& labels, std::span<int64_t> counts));
// The last count is of all that is NaN or outside [low, high]. Up to 2^24 others divide that range
// evenly, in the arithmetic of the input's floating type, which must hold its ends, and its length
// times the number of bins.
MYLIB_DECLARE_PER_ISA(count_in_bins, void(const Array& values, double low, double high,
                                          std::span<int64_t> counts));

// histograms.cpp

// The least and the greatest element of a floating type. Both are NaN if any is.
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

}  // namespace mylib::index
