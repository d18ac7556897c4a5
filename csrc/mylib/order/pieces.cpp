#include "mylib/order/pieces.h"

#include <atomic>

namespace mylib::order {

void for_each_part(int64_t count, int64_t parts, detail::FunctionRef<void(int64_t, Range)> body) {
  parallel_for(0, parts, 1, [&](int64_t first, int64_t last) {
    for (int64_t part = first; part < last; ++part) body(part, Range{0, count}.part(part, parts));
  });
}

void copy_line(char* to, Line from, Type type, Range indices) {
  with_item_type(type, [=]<class T>() {
    const char* first = from.data + (indices.start * from.step * sizeof(T));
    const int64_t count = indices.stop - indices.start;
    if (from.step == 1) return static_cast<void>(std::memcpy(to, first, count * sizeof(T)));
    for (int64_t i = 0; i < count; ++i) put_item(to, i, item_at<T>(first, i * from.step));
  });
}

void pick_items(char* to, const char* from, Type type, std::span<const int64_t> places) {
  with_item_type(type, [=, count = places.size()]<class T>() {
#pragma GCC unroll 8
    for (size_t i = 0; i < count; ++i) put_item(to, i, item_at<T>(from, places[i]));
  });
}

int64_t count_among(const char* elements, int64_t count, const Interval& interval) {
  std::atomic<int64_t> all = 0;
  parallel_for(0, count, detail::Work(count, interval.item_size, 0.25),
               [&](int64_t first, int64_t last) {
                 constexpr int64_t kAtOnce = 16 * kPiece;
                 uint64_t marks[words_for(kAtOnce)];
                 int64_t own = 0;
                 for (; first < last; first += kAtOnce) {
                   own += mark_kernels().mark(marks, elements + (first * interval.item_size),
                                              std::min(kAtOnce, last - first), interval);
                 }
                 all += own;
               });
  return all;
}

}  // namespace mylib::order
