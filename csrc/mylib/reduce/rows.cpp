// Feeds a leaf to the kernels that want dense rows, long or short.
#include <algorithm>
#include <optional>

#include "mylib/reduce/feeder.h"

namespace mylib::reduce {
namespace {

// The first `columns` results of each plane. Sides that are not `direct` are staged, in batches
// that are multiples of `unit`.
void feed_rows(Feeder& feeder, void (*kernel)(const Block&), const PerSide<bool>& direct,
               int64_t columns, int64_t unit) {
  const Pass& pass = feeder.pass;
  Block& block = feeder.block;
  block.runs = feeder.leaf.size1;
  block.length = feeder.leaf.size0;
  const int64_t run_bytes = block.length * feeder.item;

  std::optional<memory::Scratch> scratch;
  int64_t batch = columns;
  PerSide<char*> buffers{};
  for (int k = 0; k < feeder.count; ++k) {
    if (direct[k]) continue;
    batch = std::max((kBatchElements / (block.length * block.runs)) & -unit, unit);
    if (!scratch) scratch.emplace();
    buffers[k] = scratch->take(((batch + unit - 1) * block.runs * run_bytes) + kOverread);
  }

  for (int64_t plane = 0; plane < pass.group.planes; ++plane) {
    for_each_batch(0, columns, batch, unit, [&](int64_t first, int64_t results) {
      feeder.aim(plane, first);
      block.results = results;
      const auto stage = [&](int k, int64_t count) {
        const Side& side = feeder.sides[k];
        const copy::Buffer buffer{buffers[k], pass.type, block.length};
        const copy::View view{side.at(plane, first),
                              side.type,
                              {side.element_stride, side.run_stride, side.result_stride}};
        const copy::Extent extent{block.length, block.runs, count};
        feeder.is_input(k) ? copy::to_buffer(buffer, view, extent)
                           : copy::from_buffer(view, buffer, extent);
      };
      for (int k = 0; k < feeder.count; ++k) {
        const Side& side = feeder.sides[k];
        if (direct[k]) {
          feeder.array(k) = {side.at(plane, first), side.run_stride, side.result_stride};
          continue;
        }
        // An input that all the results share, such as a query, is staged only once. But a map
        // takes short rows end to end.
        const bool shared = side.result_stride == 0 && !(pass.is_map() && unit > 1);
        feeder.array(k) = {buffers[k], run_bytes, shared ? 0 : block.runs * run_bytes};
        if (feeder.is_input(k) && (first == 0 || !shared)) stage(k, shared ? 1 : results);
      }
      kernel(block);
      if (pass.is_map() && !direct[feeder.count - 1]) stage(feeder.count - 1, results);
    });
  }
}

bool has_dense_rows(const Feeder& feeder, const Side& side) {
  return side.type == feeder.pass.type && side.element_stride == feeder.item;
}

// How many rows of input k, in each plane, the kernel may read past the end of. It stays inside the
// array, and if the problem works in place, inside this group: other threads write to the rest.
int64_t rows_with_room(const Feeder& feeder, int k) {
  const Pass& pass = feeder.pass;
  const Side& side = feeder.sides[k];
  const int64_t to_last_row = (pass.group.width - 1) * side.result_stride;
  const char* end_of_first_row =
      side.at(pass.group.planes - 1, 0) + ((feeder.leaf.size0 - 1) * side.element_stride);
  const int64_t room = pass.problem.inputs[k].data == pass.problem.per_element[0].data
                           ? to_last_row
                           : feeder.room_after(k, end_of_first_row);
  if (room >= to_last_row + kOverread) return pass.group.width;
  return room < kOverread ? 0 : 1 + ((room - kOverread) / side.result_stride);
}

}  // namespace

void feed_along(Feeder& feeder) {
  PerSide<bool> direct{};
  for (int k = 0; k < feeder.count; ++k) direct[k] = has_dense_rows(feeder, feeder.sides[k]);
  feed_rows(feeder, feeder.pass.kernels.along, direct, feeder.pass.group.width, 1);
}

// The last rows, if this kernel cannot take them, go across, which gives the same bits.
void feed_short_rows(Feeder& feeder) {
  // A plane of so few bytes is staged in less time than its last rows take to go across.
  constexpr int64_t kQuickToCopy = 8192;
  const Pass& pass = feeder.pass;
  const int64_t width = pass.group.width;
  if (pass.kernels.short_rows == nullptr) return feed_across(feeder);
  PerSide<bool> direct{};
  int64_t rows = pass.is_map() ? width & -kMinDense : width;
  for (int k = 0; k < feeder.count; ++k) {
    const Side& side = feeder.sides[k];
    const bool end_to_end = side.result_stride == feeder.leaf.size0 * feeder.item;
    direct[k] =
        has_dense_rows(feeder, side) && (pass.is_map() ? end_to_end : side.result_stride > 0);
    if (!direct[k] || pass.is_map()) continue;
    const int64_t with_room = rows_with_room(feeder, k);
    if (with_room < width && width * feeder.leaf.size0 * feeder.item <= kQuickToCopy) {
      direct[k] = false;
    } else {
      rows = std::min(rows, with_room);
    }
  }
  if (rows < width) rows = std::min(rows, width - kMinDense) & -kMinDense;
  if (rows < kMinDense) return feed_across(feeder);
  feed_rows(feeder, pass.kernels.short_rows, direct, rows, kMinDense);
  if (rows < width) feed_across(feeder, rows);
}

}  // namespace mylib::reduce
