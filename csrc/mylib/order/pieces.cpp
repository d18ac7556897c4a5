#include "mylib/order/pieces.h"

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
  with_item_type(type, [=]<class T>() {
    for (int64_t i = 0; i < std::ssize(places); ++i) put_item(to, i, item_at<T>(from, places[i]));
  });
}

bool has_nan(const char* elements, Type type, int64_t count) {
  bool found = false;
  if (!is_floating(type)) return found;
  with_key_type(type, [&]<class K>() {
    found = survey<K>({elements}, {type}, count).greatest == key_range({type}).greatest;
  });
  return found;
}

}  // namespace mylib::order
