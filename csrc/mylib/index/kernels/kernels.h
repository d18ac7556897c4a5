// What indexing has compiled for each instruction set. The kernels take rows, and lists of where
// they are, so that they need know nothing of layouts or of how many indices there are.
#pragma once

#include "mylib/index/index.h"

namespace mylib::index {

// Kernels work in whole vectors, so a list of offsets has room for this many more than it holds.
inline constexpr int64_t kListPadding = 8;

// An Index, with its stride in bytes. By default the indices are offsets.
struct Axis {
  int64_t size = INT64_MAX;
  int64_t stride = 1;
  Type type = Type::kI64;
  bool from_end = false;
};

// Row i starts at data + offsets[i], or if there is no list, i steps from data.
struct Rows {
  char* data;
  int64_t step;
  const int64_t* offsets = nullptr;
};

// Row i is the one that indices[i] names. A kernel checks that as it goes.
struct NamedRows {
  char* data;
  const int64_t* indices;
  Axis axis{};
};

// Pairs of dense rows, of `width` elements each.
struct Pairs {
  NamedRows table;
  Rows items;
  int64_t count;
  int64_t width;
  bool are_far = false;  // Whether they are seldom in the cache.
};

// Which pairs to list, and how.
struct Choice {
  int64_t low;  // The offsets in the table from here to below `high`. They are listed less `low`.
  int64_t high;
  int64_t item_shift;  // It is added to the offsets of the items.
};

struct PlaceKernels {
  // Sets places[i] to starts[i] plus the offset of index i, an int32 or an int64. Returns whether
  // all are in range. The two lists may be the same.
  bool (*locate)(int64_t* places, const int64_t* starts, const char* indices, int64_t count,
                 const Axis& axis);
  // Returns how many it has listed, or -1 if any index is out of range. Needs a stride above 0.
  int64_t (*choose)(int64_t* places, int64_t* items, const Pairs& pairs, const Choice& choice);
  // Fills `to` with counts[i] times first + i, for each i, but with no more than `total` numbers.
  void (*repeat)(char* to, int64_t total, const char* counts, int64_t count, int64_t first, Type);
};
MYLIB_DECLARE_CONSTANT_PER_ISA(PlaceKernels, kPlaceKernels, place_kernels);

// The rows of a table whose byte in a dense mask is not 0.
struct Marked {
  const char* mask;
  int64_t count;  // Of all rows.
  int64_t bytes;  // In a row.
  Rows table;
  Rows items;
  bool are_packed = false;  // Whether only those rows have an item, with no gaps between them.
  // How many items there are. Another thread may have changed the mask since it was counted.
  int64_t most = INT64_MAX;
};

struct MoveKernels {
  // Both go in order, up to the first index that is out of range, and return whether there is none.
  bool (*read)(const Pairs& pairs, int64_t item_size);
  bool (*write)(const Pairs& pairs, int64_t item_size);
  int64_t (*count)(const char* mask, int64_t count);
  void (*read_marked)(const Marked& rows);
  void (*write_marked)(const Marked& rows);
};
MYLIB_DECLARE_CONSTANT_PER_ISA(MoveKernels, kMoveKernels, move_kernels);

// As `write`, but adds each item to the table or keeps their extreme. The two types are the same,
// except that float32 may be added to float64. No half type will do, nor a wide unsigned one. A
// mean is only added, and bools must be 0 or 1.
using Combine = bool (*)(const Pairs& pairs, const Update& update, Type of_table, Type of_items);
MYLIB_DECLARE_CONSTANT_PER_ISA(Combine, kCombine, combine_kernel);

// Divides each row by the count that follows it, unless that is 0, and closes the gaps.
using TakeMeans = void (*)(double* rows, int64_t count, int64_t width);
MYLIB_DECLARE_CONSTANT_PER_ISA(TakeMeans, kTakeMeans, means_kernel);

}  // namespace mylib::index
