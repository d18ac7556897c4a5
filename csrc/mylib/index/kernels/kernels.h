// What indexing has compiled for each instruction set. The kernels take lists of offsets in bytes,
// so that they need know nothing of layouts, or of how many indices there are.
#pragma once

#include "mylib/index/index.h"

namespace mylib::index {

// Kernels write whole vectors, so a list has room for this many more than it holds.
inline constexpr int64_t kListPadding = 8;

// Row i starts at data + offsets[i].
struct Listed {
  char* data;
  const int64_t* offsets;
};

// Pairs of dense rows, of `width` elements each.
struct Pairs {
  Listed to;
  Listed from;
  int64_t count;
  int64_t width;
  bool are_far = false;  // Whether they are seldom in the cache.
};

// An Index, with its stride in bytes.
struct Axis {
  int64_t size;
  int64_t stride;
  Type type;
  bool from_end;
};

struct PlaceKernels {
  // Sets places[i] to starts[i] plus the offset of index i, an int32 or an int64. Returns whether
  // all are in range. The two lists may be the same.
  bool (*locate)(int64_t* places, const int64_t* starts, const char* indices, int64_t count,
                 const Axis& axis);
  // Lists the offsets of those pairs that go to [low, high), the first less `low`, and counts them.
  int64_t (*keep)(int64_t* to, int64_t* from, const Pairs& pairs, int64_t low, int64_t high);
  // Fills `to` with counts[i] times first + i, for each i, but with no more than `total` numbers.
  void (*repeat)(char* to, int64_t total, const char* counts, int64_t count, int64_t first, Type);
};
MYLIB_DECLARE_CONSTANT_PER_ISA(PlaceKernels, kPlaceKernels, place_kernels);

// The rows of a table whose byte in a dense mask is not 0.
struct Marked {
  const char* mask;
  int64_t count;  // Of all rows.
  int64_t bytes;  // In a row.
  Listed table;
  bool is_dense;  // Whether the table's rows follow each other.
  Listed items;   // With no offsets, they are packed.
  // How many items there are. Another thread may have changed the mask since it was counted.
  int64_t most;
};

struct MoveKernels {
  // In order, so that the last row for a place stays.
  void (*move)(const Pairs& pairs, int64_t item_size);
  int64_t (*count)(const char* mask, int64_t count);
  void (*read_marked)(const Marked& rows);
  void (*write_marked)(const Marked& rows);
};
MYLIB_DECLARE_CONSTANT_PER_ISA(MoveKernels, kMoveKernels, move_kernels);

// The types that `combine` works in.
constexpr bool can_combine(Type type) {
  return type == Type::kF32 || type == Type::kF64 || type == Type::kI32 || type == Type::kI64;
}

// Adds each row to its partner in order, or keeps their extremes. The two types are the same,
// except that float32 may be added to float64. A mean is only added.
MYLIB_DECLARE_PER_ISA(combine, void(const Pairs& pairs, const Update& update, Type to, Type from));

}  // namespace mylib::index
