// The loop over pairs of rows.
#pragma once

#include <algorithm>

#include "mylib/index/kernels/kernels.h"
#include "mylib/simd/prefetch.h"

namespace mylib::index {
inline namespace MYLIB_ISA {

MYLIB_INLINE int64_t offset_of(const Rows& rows, int64_t i) {
  return rows.offsets != nullptr ? rows.offsets[i] : i * rows.step;
}

// The hardware follows a long row by itself.
MYLIB_INLINE void prefetch_row(const char* data, uint64_t offset, int64_t bytes) {
  constexpr int64_t kMostFetched = 1024;
  prefetch<1>(data, static_cast<int64_t>(offset));
  if (bytes <= int64_t{sizeof(double)}) return;
  for (int64_t at = std::min(bytes, kMostFetched) - 1; at > 0; at -= kCacheLine)
    prefetch<1>(data, static_cast<int64_t>(offset + at));
}

// Calls f with the row that an index names, or returns false if there is none.
MYLIB_INLINE bool with_row(const NamedRows& table, int64_t given, auto f) {
  const auto size = static_cast<uint64_t>(table.axis.size);
  auto index = static_cast<uint64_t>(given);
  if (index >= size) [[unlikely]] {
    index += table.axis.from_end ? size : 0;
    if (index >= size) return false;
  }
  f(table.data + (index * table.axis.stride));
  return true;
}

// Calls f(in_table, item) for each pair in order, whose rows have so many bytes. Returns false at
// an index that is out of range.
template <class F>
MYLIB_INLINE bool for_each_pair(const Pairs& pairs, int64_t in_table, int64_t in_item, F f) {
  constexpr int64_t kMostAhead = 32;

  const NamedRows table = pairs.table;  // Copies, which no store can alias.
  const Rows items = pairs.items;
  const int64_t count = pairs.count;
  const auto visit = [&](int64_t i, char* item) MYLIB_LAMBDA {
    return with_row(table, table.indices[i], [&](char* row) MYLIB_LAMBDA { f(row, item); });
  };

  if (!pairs.are_far && items.offsets == nullptr) {
    // Where a store's address had to be loaded, the loads after it would wait.
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      if (!visit(i, items.data + (i * items.step))) return false;
    }
    return true;
  }
  const int64_t ahead =
      pairs.are_far ? std::min(1 + (2 * kPrefetchDistance / in_item), kMostAhead) : 0;
  const int64_t fetched = pairs.are_far ? count : 0;
  for (int64_t i = -ahead; i < count; ++i) {
    if (const int64_t later = i + ahead; later < fetched) {
      prefetch_row(table.data, static_cast<uint64_t>(table.indices[later]) * table.axis.stride,
                   in_table);
      if (items.offsets != nullptr) prefetch_row(items.data, items.offsets[later], in_item);
    }
    if (i >= 0 && !visit(i, items.data + offset_of(items, i))) return false;
  }
  return true;
}

}  // namespace MYLIB_ISA
}  // namespace mylib::index
