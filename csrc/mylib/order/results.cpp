#include "mylib/order/results.h"

namespace mylib::order {
namespace {

// `count` results, with the offsets of the first and the steps to each next one.
struct Run {
  int64_t count;
  loop::Offsets<2> start;  // Of the row in the input, and of the result.
  loop::Offsets<2> step;
};

// A value is copied from its place, so that it keeps the sign of a zero and the payload of a NaN.
// Everything comes by value, since a store of bytes might otherwise change it.
template <class T>
void write_run(const char* data, int64_t stride, char* values, int64_t* indices, Run run,
               const int64_t* places) {
  auto [from, to] = run.start;
  for (int64_t i = 0; i < run.count; ++i, from += run.step[0], to += run.step[1]) {
    const int64_t place = places[i];
    indices[to] = place;
    if (values != nullptr) put_item(values, to, item_at<T>(data + from + (place * stride), 0));
  }
}

void write_run(const Rows& rows, const Output& output, const Run& run, const int64_t* places) {
  with_item_type(rows.type, [&]<class T>() {
    write_run<T>(rows.data, rows.stride(), output.values, output.indices, run, places);
  });
}

}  // namespace

void write_elements(const Rows& rows, const Output& output, const Band& band, const Picks& picks,
                    int64_t targets) {
  if (output.indices == nullptr) {
    return rows.for_each_row(band, [&](int64_t row, int64_t /*from*/, int64_t to) {
      for (int64_t target = 0; target < targets; ++target, to += output.step) {
        value_kernels().decode(output.values + (to * size_of(rows.type)), rows.type,
                               picks.keys + (target * picks.pitch) + row, 1);
      }
    });
  }
  const auto [across, down] = rows.steps();
  for (int64_t target = 0; target < targets; ++target) {
    for (int64_t j = 0; j < band.height; ++j) {
      const loop::Offsets<2> start{band.from + (j * down[0]),
                                   band.to + (j * down[1]) + (target * output.step)};
      write_run(rows, output, {band.width, start, across},
                picks.places + (target * picks.pitch) + (j * band.width));
    }
  }
}

void write_row(const Rows& rows, const Output& output, int64_t from, int64_t to,
               std::span<const int64_t> places) {
  write_run(rows, output, {std::ssize(places), {from, to}, {0, output.step}}, places.data());
}

}  // namespace mylib::order
