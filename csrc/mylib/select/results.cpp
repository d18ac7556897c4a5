#include "mylib/select/results.h"

#include <cstring>

namespace mylib::select {
namespace {

// A value is copied from its place, so that it keeps the sign of a zero and the payload of a NaN.
template <class T>
void write_place(const Rows& rows, const Output& output, int64_t from, int64_t to, int64_t place) {
  output.indices[to] = place;
  if (output.values != nullptr)
    std::memcpy(output.values + (to * sizeof(T)), rows.data + from + rows.offset_of(place),
                sizeof(T));
}

}  // namespace

void write_elements(const Rows& rows, const Output& output, const Band& band, const Picks& picks,
                    int64_t targets) {
  with_item_type(rows.type, [&]<class T>() {
    for (int64_t target = 0; target < targets; ++target) {
      const int64_t* places = picks.places + (target * picks.pitch);
      const int64_t* keys = picks.keys + (target * picks.pitch);
      const Band own{band.from, band.to + (target * output.step), band.width, band.height};
      rows.for_each_row(own, [&](int64_t row, int64_t from, int64_t to) {
        if (output.indices != nullptr) return write_place<T>(rows, output, from, to, places[row]);
        decode(output.values + (to * sizeof(T)), rows.type, keys + row, 1);
      });
    }
  });
}

void write_row(const Rows& rows, const Output& output, int64_t from, int64_t to,
               std::span<const int64_t> places) {
  with_item_type(rows.type, [&]<class T>() {
    for (const int64_t place : places) {
      write_place<T>(rows, output, from, to, place);
      to += output.step;
    }
  });
}

}  // namespace mylib::select
