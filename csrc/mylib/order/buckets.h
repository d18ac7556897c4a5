// The stable sort of one long row.
#pragma once

#include "mylib/order/pieces.h"

namespace mylib::order {

// Where a row goes in order, and the indices that its elements had.
struct Sorted {
  char* values;
  int64_t* indices;
  int64_t step = 1;
};

// On all threads. Besides their scratch it takes no memory for most data, and at worst 8 bytes an
// element.
void sort_row(const Sorted& to, Line from, int64_t count, Coding coding);

// Result i is the element at places[i], with index_at(that place). A value is copied, so that it
// keeps the sign of a zero and the payload of a NaN.
inline void write_sorted(const Sorted& row, Type type, const char* elements, int64_t count,
                         const int32_t* places, auto index_at) {
  with_item_type(type, [=, to = row]<class T>() {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      const int64_t place = places[i];
      put_item(to.values, i * to.step, item_at<T>(elements, place));
      to.indices[i * to.step] = index_at(place);
    }
  });
}

}  // namespace mylib::order
