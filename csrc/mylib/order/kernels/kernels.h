// What the order family has compiled for each instruction set.
//
// The kernels work on *keys*: signed integers in the order of the values that they stand for. They
// are int64 for elements of 8 bytes, and int32 for all others.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <tuple>

#include "mylib/base/type.h"
#include "mylib/simd/isa.h"

namespace mylib::order {

// Kernels work in whole vectors, so an array of keys or of places needs room for this many more.
inline constexpr int64_t kPadding = 64;

// How elements become keys. All NaNs share the key that follows infinity's.
struct Coding {
  Type type;
  bool zeros_tie = false;   // Otherwise -0 is below +0.
  bool descending = false;  // Inverts all bits of the key.
};

// The bits of +infinity, for a floating type.
constexpr int64_t infinity_bits(Type type) {
  if (type == Type::kF64) return 0x7ff0000000000000;
  if (type == Type::kF32) return 0x7f800000;
  return type == Type::kBF16 ? 0x7f80 : 0x7c00;
}

// Whether the type is unsigned and as wide as its key, which then has the sign bit inverted.
constexpr bool is_shifted(Type type) { return type == Type::kU32 || type == Type::kU64; }

// A set of elements. Their bits are read as a signed integer, which for a negative float has all
// but its sign inverted. The set is from `low` up to `high`, round the ends of the range if need
// be.
struct Interval {
  int64_t item_size;
  bool floating;
  int64_t low;
  int64_t high;
};

inline constexpr int64_t kMarksPerWord = 64;
constexpr int64_t words_for(int64_t marks) { return (marks + kMarksPerWord - 1) / kMarksPerWord; }

// Sets a bit for each element that is in the interval, and clears the rest of the last word.
// Returns how many it set.
using Mark = int64_t(uint64_t* marks, const char* elements, int64_t count, const Interval&);

// The most elements for `spread`.
inline constexpr int64_t kMostSpread = int64_t{1} << 14;

struct MarkKernels {
  Mark* mark;
  // The number of the bit that is set after `skip` others. There must be one.
  int64_t (*place_after)(const uint64_t* marks, int64_t skip);
  // Write `first` plus the number of each bit that is set, in order, and return how many.
  int64_t (*list)(int64_t* places, const uint64_t* marks, int64_t words, int64_t first);
  int64_t (*list_offsets)(int32_t* places, const uint64_t* marks, int64_t words, int64_t first);
  // Writes `first` plus the number of bits that are set before each of `count`, and no padding.
  void (*count_before)(int64_t* counts, const uint64_t* marks, int64_t count, int64_t first);
  // Writes (start + offset) % size for each offset, and replaces that with the quotient. Needs
  // start < size, and offsets below kMostSpread.
  void (*spread)(int64_t* coordinates, int32_t* offsets, int64_t count, int64_t start,
                 int64_t size);
};
MYLIB_DECLARE_CONSTANT_PER_ISA(MarkKernels, kMarkKernels, mark_kernels);

struct ValueKernels {
  // The inverse of an ascending coding in which zeros do not tie. NaN comes out quiet and positive.
  void (*decode)(char* elements, Type type, const int64_t* keys, int64_t count);
  // Moves each of `lower` towards `upper` by its weight. See Quantiles for `as_aten`. `fused` saves
  // a rounding that only float64 would show.
  void (*blend)(double* lower, const double* upper, const double* weights, int64_t count,
                bool as_aten, bool fused);
};
MYLIB_DECLARE_CONSTANT_PER_ISA(ValueKernels, kValueKernels, value_kernels);

// The key at some rank, and how many keys are less.
struct Found {
  int64_t key;
  int64_t below;
};

// Two keys, and what a pass has learnt of the others from them.
template <class K>
struct Bracket {
  K low;
  K high;
  int64_t below = 0;         // Keys < low.
  int64_t through_low = 0;   // Keys <= low.
  int64_t through_high = 0;  // Keys <= high.
  K* inside = nullptr;       // The keys strictly between.
  int64_t kept = 0;          // How many those are.
};

template <class K>
struct KeyKernels {
  // Returns the number of NaNs.
  int64_t (*encode)(K* keys, const char* elements, int64_t count, Coding coding);
  // Adds keys to a bracket, which needs room for them all.
  void (*tally)(Bracket<K>& bracket, const K* keys, int64_t count);
  // Lane i of `least` gets the least of keys i, i + groups, ... Needs `groups` to be a multiple of
  // 16, and no more than `count`. The last few keys may be left out.
  void (*fold)(K* least, int64_t groups, const K* keys, int64_t count);
  void (*clamp)(K* keys, int64_t count, K least, K greatest);
  // Sets a bit for each key that differs from the next, is above `greatest_shared` or ends its row,
  // and clears the rest of the last word. Returns how many it set.
  int64_t (*mark_ends)(uint64_t* marks, const K* keys, int64_t count, bool ends_row,
                       K greatest_shared);
};

template <class K>
struct OrderKernels {
  // Finds ascending ranks in linear time, and shuffles the keys.
  void (*find)(Found* found, std::span<const int64_t> ranks, K* keys, int64_t count);
};

// What a pass has learnt of some keys.
template <class K>
struct Spread {
  K least = std::numeric_limits<K>::max();
  K greatest = std::numeric_limits<K>::min();
  // No key is from 1 to `gap`, or from ~gap to -2. Most of the keys of a floating type stand for
  // tiny numbers that seldom occur, and digits leave those out.
  std::make_unsigned_t<K> gap = -1;
  bool in_order = true;
};

// The most keys whose places leave enough of 32 bits for a digit.
inline constexpr int64_t kMostArranged = 16384;

// None of these takes more than n log n steps. All but `sort` need a key.
template <class K>
struct SortKernels {
  void (*sort)(K* keys, int64_t count);
  // Moves about the lesser half to the front, and returns how many. Equal keys stay together.
  int64_t (*halve)(K* keys, int64_t count);
  Spread<K> (*survey)(const K* keys, int64_t count);
  // The leading bits of keys within their spread, up to 16 of them. They never fall as keys rise.
  void (*digits)(uint16_t* to, const K* keys, int64_t count, const Spread<K>& spread, int bits);
  // The places of up to kMostArranged keys, in the order of a stable sort. Returns false, and
  // writes nothing, if the keys are in order.
  bool (*arrange)(int32_t* places, const K* keys, int64_t count);
  // Sorts ascending places by their keys, and keeps the order of equal ones.
  void (*order)(int64_t* places, int64_t count, const K* keys);
};

// Dense rows of values, and for each a dense row of boundaries of the same type.
struct Lookup {
  Type type;
  const char* boundaries;
  int64_t length;                   // Of their rows. From 1 to below INT32_MAX.
  const int64_t* sorter = nullptr;  // For each place in a row, the index of its boundary.
  bool right = false;               // Whether a value goes after the boundaries that equal it.
  const char* values;
  int64_t values_per_row;
  void* places;
  bool places_are_int32;
};
// Finds the places of some values.
MYLIB_DECLARE_PER_ISA(search_some, void(const Lookup& lookup, int64_t first, int64_t last));

template <template <class> class Kernels>
using PerKey = std::tuple<Kernels<int32_t>, Kernels<int64_t>>;
MYLIB_DECLARE_CONSTANT_PER_ISA(PerKey<KeyKernels>, kKeyKernels, all_key_kernels);
MYLIB_DECLARE_CONSTANT_PER_ISA(PerKey<OrderKernels>, kOrderKernels, all_order_kernels);
MYLIB_DECLARE_CONSTANT_PER_ISA(PerKey<SortKernels>, kSortKernels, all_sort_kernels);

template <class K>
const KeyKernels<K>& key_kernels() {
  return std::get<KeyKernels<K>>(all_key_kernels());
}

template <class K>
const OrderKernels<K>& order_kernels() {
  return std::get<OrderKernels<K>>(all_order_kernels());
}

template <class K>
const SortKernels<K>& sort_kernels() {
  return std::get<SortKernels<K>>(all_sort_kernels());
}

}  // namespace mylib::order
