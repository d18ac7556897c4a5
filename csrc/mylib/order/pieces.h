// Passes over a long row: threads take a part each, and make keys of a piece of it at a time.
#pragma once

#include <vector>

#include "mylib/base/counters.h"
#include "mylib/order/keys.h"
#include "mylib/parallel/parallel.h"

namespace mylib::order {

// Elements of a row, `step` of them apart.
struct Line {
  const char* data;
  int64_t step = 1;
};

// The keys of so many elements stay in L1, beside a table.
inline constexpr int64_t kPiece = 1024;

// Into how many parts threads should split a pass over so many elements, here and now.
inline int64_t parts_for(int64_t count) { return detail::workers_for(detail::Work(count, 2)); }

// Calls body(part, indices).
void for_each_part(int64_t count, int64_t parts, detail::FunctionRef<void(int64_t, Range)> body);

// Leaves no gaps between the elements.
void copy_line(char* to, Line from, Type type, Range indices);

// Copies the elements at some places of a dense row.
void pick_items(char* to, const char* from, Type type, std::span<const int64_t> places);

// Calls body(keys, count, first index, elements) for pieces of up to kPiece.
template <class K>
void for_each_piece(Line from, Coding coding, Range indices, const auto& body) {
  alignas(64) K keys[kPiece + kPadding];
  alignas(64) char buffer[kPiece * sizeof(K)];
  const auto encode = key_kernels<K>().encode;
  for (int64_t first = indices.start; first < indices.stop; first += kPiece) {
    const int64_t count = std::min(kPiece, indices.stop - first);
    const char* elements = from.step == 1 ? from.data + (first * size_of(coding.type)) : buffer;
    if (from.step != 1) copy_line(buffer, from, coding.type, {first, first + count});
    encode(keys, elements, count, coding);
    body(keys, count, first, elements);
  }
}

template <class K>
Spread<K> survey(Line from, Coding coding, int64_t count) {
  const auto append = [](Spread<K>& all, const Spread<K>& next) {
    all = {std::min(all.least, next.least), std::max(all.greatest, next.greatest),
           std::min(all.gap, next.gap),
           all.in_order && next.in_order && all.greatest <= next.least};
  };
  std::vector<Spread<K>> parts(parts_for(count));
  for_each_part(count, std::ssize(parts), [&](int64_t part, Range indices) {
    Spread<K> own;
    for_each_piece<K>(from, coding, indices, [&](const K* keys, int64_t size, auto...) {
      append(own, sort_kernels<K>().survey(keys, size));
    });
    parts[part] = own;
  });
  Spread<K> all;
  for (const Spread<K>& part : parts) append(all, part);
  return all;
}

// How many of some dense elements lie in an interval. On all threads.
int64_t count_among(const char* elements, int64_t count, const Interval& interval);

inline bool has_nan(const char* elements, Type type, int64_t count) {
  return is_floating(type) && count_among(elements, count, nans_of(type)) > 0;
}

using detail::Counters;
using detail::CounterTable;

// Counts each number less `origin`. The counters are a copy, which no store can alias.
template <class T>
void count_each(const Counters counters, const T* numbers, int64_t count, T origin = 0) {
  constexpr int64_t kSets = std::tuple_size_v<Counters>;
  int64_t i = 0;
  for (; i + kSets <= count; i += kSets) {
    for (int64_t set = 0; set < kSets; ++set) ++counters[set][numbers[i + set] - origin];
  }
  for (; i < count; ++i) ++counters[0][numbers[i] - origin];
}

}  // namespace mylib::order
