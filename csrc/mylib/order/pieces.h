// Passes over a long row: threads take a part each, and make keys of a piece of it at a time.
#pragma once

#include <vector>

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

int64_t count_among(const char* elements, int64_t count, const Interval& interval);

inline bool has_nan(const char* elements, Type type, int64_t count) {
  return is_floating(type) && count_among(elements, count, nans_of(type)) > 0;
}

// Counts numbers from 0 to below `size`. A small table has several sets of counters, which take
// turns, or a run of equal numbers would wait for each other.
class Counters {
 public:
  static int64_t room_for(int64_t size) { return (size + kApart) * (size <= kSmall ? kSets : 1); }

  Counters(int64_t* room, int64_t size)
      : table_(room), size_(size), pitch_(size <= kSmall ? size + kApart : 0) {
    std::fill_n(table_, room_for(size), 0);
  }

  // Counts each number less `origin`.
  template <class T>
  void add(const T* numbers, int64_t count, T origin = 0) const {
    int64_t* const table = table_;
    const int64_t pitch = pitch_;
    int64_t i = 0;
    for (; i + kSets <= count; i += kSets) {
      for (int64_t set = 0; set < kSets; ++set)
        ++table[(set * pitch) + (numbers[i + set] - origin)];
    }
    for (; i < count; ++i) ++table[numbers[i] - origin];
  }

  // Leaves the counts at the start of the room.
  void finish() const {
    for (int64_t set = 1; set < kSets && pitch_ > 0; ++set) {
      for (int64_t i = 0; i < size_; ++i) table_[i] += table_[(set * pitch_) + i];
    }
  }

 private:
  static constexpr int64_t kSmall = 512;
  static constexpr int64_t kSets = 4;
  // A line, so that the sets do not look alike to a core that compares low address bits.
  static constexpr int64_t kApart = 8;

  int64_t* table_;
  int64_t size_;
  int64_t pitch_;
};

}  // namespace mylib::order
