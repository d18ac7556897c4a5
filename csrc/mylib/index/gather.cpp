// Reads rows by index.
#include "mylib/index/walk.h"
#include "mylib/memory/scratch.h"

namespace mylib::index {
namespace {

void read_rows(const Nest& nest) {
  const bool stages = !nest.has_dense_items();
  const Batches batches(nest, stages ? kMostBuffered : kGrainSize, !nest.is_direct());
  const bool far = are_far(nest, nest.item_size);
  parallel_for(0, batches.count, nest.work(), [&](int64_t first, int64_t last) {
    memory::Scratch scratch;
    char* buffer = scratch.take(stages ? kMostBuffered * nest.item_size : 0);
    Locator locator(batches);
    for (int64_t i = first; i < last; ++i) {
      const Batches::Batch batch = batches[i];
      const Rows items =
          stages ? Rows{buffer, batch.width * nest.item_size} : batches.rows_of(kItems, batch);
      const NamedRows table = locator.rows(batch, nest.data[kTable] + batch.at[kTable]);
      check(move_kernels().read({table, items, batch.rows, batch.width, far}, nest.item_size));
      if (stages) batches.stage(buffer, kItems, nest.item_size, batch, true);
    }
  });
}

// Threads take the strips if there are enough, and else the rows of each.
void read_strips(const Nest& nest) {
  const int64_t strips = detail::ceil_div(nest.width(), nest.best_width());
  if (strips == 1) return read_rows(nest);
  const detail::Work shared = strips >= 2 * worker_count() ? nest.work() : detail::Work(0);
  parallel_for(0, strips, shared, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i)
      read_rows(nest.part(0, Range{0, nest.width()}.part(i, strips)));
  });
}

}  // namespace

bool is_in_range(const Problem& problem) {
  return finds_no_bad_index([&] { survey(Nest(problem), [](int64_t, int64_t, auto) {}); });
}

bool gather(const Problem& problem) {
  return finds_no_bad_index([&] { read_strips(Nest(problem)); });
}

}  // namespace mylib::index
