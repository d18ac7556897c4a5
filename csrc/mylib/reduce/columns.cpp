// Feeds a leaf to the kernels that go across columns.
#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "mylib/base/cache.h"
#include "mylib/reduce/feeder.h"

namespace mylib::reduce {
namespace {

// In elements. Rows a multiple of 512 bytes apart would crowd into a few sets of the cache.
int64_t spread_pitch(int64_t width, int64_t item) {
  constexpr int64_t kCrowdingBytes = 512;
  return width + (width * item % kCrowdingBytes == 0 ? detail::kCacheLine / item : 0);
}

// What one call of the kernel takes from a plane of the leaf.
struct Patch {
  int64_t first_column;
  int64_t columns;
  int64_t first_row;
  int64_t runs;
  int64_t side_by_side;  // Rows in each run.
};

// Whether the runs of a patch lie in the array just as the kernels want them.
bool is_dense(const Feeder& feeder, const Side& side, int64_t columns, int64_t side_by_side) {
  return side.type == feeder.pass.type && (columns == 1 || side.result_stride == feeder.item) &&
         (side_by_side == 1 || side.element_stride == columns * feeder.item);
}

// Whether the kernel can take side k of the block where it lies. If nothing writes elements, a
// narrow patch may be padded with what follows it in the array.
bool is_direct(Feeder& feeder, int k, const Patch& patch) {
  if (!is_dense(feeder, feeder.sides[k], patch.columns, patch.side_by_side)) return false;
  if (patch.columns * patch.side_by_side >= kMinDense) return true;
  if (writes_elements(feeder.pass.problem)) return false;
  const Block::Array& array = feeder.array(k);
  const char* last_run = array.data + ((patch.runs - 1) * array.run_stride);
  return feeder.room_after(k, last_run) >= (kMinDense - 1) * feeder.item;
}

// Kept apart from feed_patch, whose usual case needs none of this.
__attribute__((noinline)) void stage_and_run(Feeder& feeder, const Patch& patch,
                                             const PerSide<bool>& direct) {
  const Pass& pass = feeder.pass;
  const int64_t width = patch.columns * patch.side_by_side;
  // Rows that lie side by side must follow each other, also from one run to the next. A narrow run
  // is padded by those after it, and the last one by zeros.
  const bool packed = patch.side_by_side > 1 || width < kMinDense;
  const int64_t pitch = packed ? width : spread_pitch(width, feeder.item);
  const int64_t padding = width < kMinDense ? kMinDense * feeder.item : 0;
  memory::Scratch scratch;
  copy::Buffer buffer{};
  copy::View view{};
  copy::Extent extent{};
  for (int k = 0; k < feeder.count; ++k) {
    if (direct[k]) continue;
    const Side& side = feeder.sides[k];
    // A row that all the runs share is staged only once.
    const bool shared = side.element_stride == 0;
    const int64_t runs = shared ? 1 : patch.runs;
    const int64_t bytes = runs * pitch * feeder.item;
    buffer = {scratch.take(bytes + padding), pass.type, packed ? patch.columns : pitch};
    view = {feeder.array(k).data, side.type, {side.result_stride, side.element_stride}};
    extent = {patch.columns, patch.side_by_side * runs, 1};
    feeder.array(k) = {buffer.data, shared ? 0 : pitch * feeder.item, feeder.item};
    if (!feeder.is_input(k)) continue;
    std::memset(buffer.data + bytes, 0, padding);
    copy::to_buffer(buffer, view, extent);
  }
  pass.kernels.across(feeder.block);
  // The output came last, so the buffer and the view are its own.
  if (pass.is_map() && !direct[feeder.count - 1]) copy::from_buffer(view, buffer, extent);
}

// A patch narrower than kMinDense is padded, and overwrites the states that follow its own.
void feed_patch(Feeder& feeder, int64_t plane, const Patch& patch) {
  Block& block = feeder.block;
  const int64_t step = feeder.pass.plan.reduced[0].stride[kPosition];
  block.results = std::max(patch.columns * patch.side_by_side, kMinDense);
  block.runs = patch.runs;
  block.length = 1;
  block.positions = {feeder.leaf.offsets[kPosition] + (patch.first_row * step), 0,
                     patch.side_by_side * step};
  PerSide<bool> direct{};
  bool all = true;
  for (int k = 0; k < feeder.count; ++k) {
    const Side& side = feeder.sides[k];
    feeder.array(k) = {side.at(plane, patch.first_column) + (patch.first_row * side.element_stride),
                       patch.side_by_side * side.element_stride, feeder.item};
    direct[k] = is_direct(feeder, k, patch);
    all = all && direct[k];
  }
  all ? feeder.pass.kernels.across(block) : stage_and_run(feeder, patch, direct);
}

// Repeats the block's coefficients, which are those of `columns` results, into `wide`.
void repeat_coefficients(Block& block, int64_t columns, double* wide, int64_t width) {
  for (const double*& each : block.coefficients) {
    if (each == nullptr) continue;
    std::copy_n(each, columns, wide);
    for (int64_t have = columns; have < width; have *= 2)
      std::copy_n(wide, std::min(have, width - have), wide + have);
    each = std::exchange(wide, wide + width);
  }
}

// The kernel gave each element the position of the first row in its run.
void shift_positions(States states, int64_t rows, int64_t columns, int64_t step) {
  for (int64_t row = 1; row < rows; ++row) {
    for (double& index : std::span(states[1] + (row * columns), columns)) {
      index = is_floating(states.type)
                  ? index + static_cast<double>(row * step)
                  : std::bit_cast<double>(std::bit_cast<int64_t>(index) + (row * step));
    }
  }
}

// Halves rows of states until one is left, and returns it. It is the last, so that the overrun of
// `combine` falls behind them all.
States unfold(const Kernels& kernels, States states, int64_t rows, int64_t columns) {
  for (; rows > 1; rows -= rows / 2) {
    const int64_t half = rows / 2 * columns;
    kernels.combine(states.from((rows * columns) - half), states, half);
    states = states.from(half);
  }
  return states;
}

}  // namespace

void feed_across(Feeder& feeder, int64_t first) {
  const Group& group = feeder.pass.group;
  const int64_t runs = feeder.leaf.size0;
  int64_t batch = group.width;
  for (int k = 0; k < feeder.count; ++k) {
    if (!is_dense(feeder, feeder.sides[k], group.width, 1))
      batch = (kBatchElements / runs) & -kMinDense;
  }
  for (int64_t plane = 0; plane < group.planes; ++plane) {
    for_each_batch(first, group.width, batch, kMinDense, [&](int64_t column, int64_t columns) {
      feeder.aim(plane, column);
      feed_patch(feeder, plane, {column, columns, 0, runs, 1});
    });
  }
}

// Takes the rows that fill whole runs, and then the rest as one more run of its own width.
void feed_folded(Feeder& feeder) {
  const Pass& pass = feeder.pass;
  const Kernels& kernels = pass.kernels;
  Block& block = feeder.block;
  const int64_t columns = pass.group.width;
  const int64_t fold = pass.plan.fold;
  const int64_t rows = feeder.leaf.size0;
  int64_t runs = rows >> std::countr_zero<uint64_t>(fold);
  // A rest too narrow for a vector borrows a run.
  if (runs > 0 && rows > runs * fold && (rows - (runs * fold)) * columns < kMinDense) --runs;
  const int64_t rest = rows - (runs * fold);
  const int64_t widest = std::max(std::max(fold, rest) * columns, kMinDense);

  memory::Scratch scratch;
  auto* coefficients = scratch.take<double>(widest * std::ssize(pass.coefficients));
  const States wide = take_states(scratch, kernels, ((runs > 0 ? fold : 0) + rest) * columns);
  for (int64_t plane = 0; plane < pass.group.planes; ++plane) {
    feeder.aim(plane, 0);
    const States into = block.states;
    repeat_coefficients(block, columns, coefficients, widest);
    int64_t filled = 0;  // Rows of states.
    for (const Patch& patch :
         {Patch{0, columns, 0, runs, fold}, Patch{0, columns, runs * fold, 1, rest}}) {
      if (patch.runs * patch.side_by_side == 0) continue;
      block.states = wide.from(filled * columns);
      feed_patch(feeder, plane, patch);
      if (kernels.indexed) {
        shift_positions(block.states, patch.side_by_side, columns,
                        pass.plan.reduced[0].stride[kPosition]);
      }
      filled += patch.side_by_side;
    }
    if (pass.is_map()) continue;
    const States total = unfold(kernels, wide, filled, columns);
    for (int slot = 0; slot < kernels.slots; ++slot) std::copy_n(total[slot], columns, into[slot]);
  }
}

}  // namespace mylib::reduce
