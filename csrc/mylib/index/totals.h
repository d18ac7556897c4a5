// Combining items outside the table: in a wider type, so that a result is rounded only once, or
// with a count for each mean.
#pragma once

#include "mylib/index/walk.h"

namespace mylib::index {

// What is kept for each row of the table: its totals, and then the count of a mean.
struct Totals {
  Totals(const Update& update, Type of_table);

  Update update;
  Type type;
  Type item_type;  // As the kernel takes them.

  bool has_counts() const { return update.rule == Rule::kMean; }
  int64_t pitch(int64_t width) const { return width + (has_counts() ? 1 : 0); }

  // Rows come from the table, and go back to it, with no gaps. In between they have their pitch.
  void begin(char* rows, int64_t count, int64_t width) const;
  void add(const Pairs& pairs) const;
  void end(char* rows, int64_t count, int64_t width) const;
};

// The element that changes no other.
using Element = std::array<char, sizeof(double)>;
Element identity_of(Rule rule, Type type);

// A number of so many bits, to which all bits of an offset contribute.
inline size_t hash_of(int64_t offset, int bits) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return (static_cast<uint64_t>(offset) * kGoldenRatio) >> (64 - bits);
}

// slabs.cpp. These keep totals for all rows of a slab of the table, and pass over all items for it.
// A slab has some places of the longest axis, and there are at least so many slabs.
void combine_in_slabs(const Nest& nest, const Totals& totals, int64_t slabs);
// One slab has it all. Each part of the items has totals of its own, which are combined in order.
void combine_in_parts(const Nest& nest, const Totals& totals, int64_t parts);

// slots.cpp. This keeps totals only for the rows that have items, and up to `slots` of those at a
// time. It passes over all items for each of at least so many ranges of the table.
void combine_in_slots(const Nest& nest, const Totals& totals, int64_t slots, int64_t ranges);
// What a slot takes beside its totals, in their elements.
inline constexpr int64_t kSlotOverhead = 3;

}  // namespace mylib::index
