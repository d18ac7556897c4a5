#include "mylib/order/sort.h"

#include <numeric>

#include "mylib/copy/copy.h"
#include "mylib/order/buckets.h"

namespace mylib::order {
namespace {

Sorted results_at(const Output& output, int64_t to) {
  return {output.values + (to * size_of(output.type)), output.indices + to, output.step};
}

// Results that are columns are collected for a band, and then written side by side.
template <class K>
void sort_whole_rows(const Rows& rows, const Output& output, Coding coding, Range bands) {
  const int64_t length = rows.length;
  const int64_t item = size_of(rows.type);
  const bool collects = output.step != 1 && rows.band_rows() > 1;
  const int64_t pitch = staged_pitch(length, rows.type);
  memory::Room room;
  K* keys = room.take<K>(length + kPadding);
  auto* places = room.take<int32_t>(length + kPadding);
  char* buffer = room.take(rows.buffer_size(rows.band_rows(), length));
  const int64_t collected = collects ? rows.band_rows() * pitch : 0;
  const Sorted all{room.take(collected * item), room.take<int64_t>(collected)};
  const auto encode = key_kernels<K>().encode;
  const auto arrange = sort_kernels<K>().arrange;
  for (int64_t i = bands.start; i < bands.stop; ++i) {
    const Band band = rows.band(i);
    rows.read(band, {0, length}, buffer, [&](int64_t row, const char* elements, Range /*all*/) {
      const Sorted to = collects
                            ? Sorted{all.values + (row * pitch * item), all.indices + (row * pitch)}
                            : results_at(output, rows.row_of(band, row).to);
      encode(keys, elements, length, coding);
      if (!arrange(places, keys, length)) std::iota(places, places + length, 0);
      write_sorted(to, rows.type, elements, length, places, std::identity());
    });
    if (!collects) continue;
    const auto write = [&](void* to, void* from, Type type) {
      const int64_t size = size_of(type);
      const auto [across, down] = rows.steps();
      copy::from_buffer(
          {static_cast<char*>(to), type, {output.step * size, across[1] * size, down[1] * size}},
          {static_cast<char*>(from), type, pitch}, {length, band.width, band.height});
    };
    write(results_at(output, band.to).values, all.values, rows.type);
    write(results_at(output, band.to).indices, all.indices, Type::kI64);
  }
}

}  // namespace

void sort_rows(Rows& rows, const Output& output, Coding coding) {
  const int64_t item = size_of(rows.type);
  if (rows.length > kMostArranged) {
    return rows.share(true, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const Band row = rows.band(i);
        sort_row(results_at(output, row.to), {rows.data + row.from, rows.stride() / item},
                 rows.length, coding);
      }
    });
  }
  rows.group_to_stage(rows.length * ((2 * item) + int64_t{sizeof(int64_t)}));
  with_key_type(rows.type, [&]<class K>() {
    rows.share(false, [&](int64_t first, int64_t last) {
      sort_whole_rows<K>(rows, output, coding, {first, last});
    });
  });
}

}  // namespace mylib::order
