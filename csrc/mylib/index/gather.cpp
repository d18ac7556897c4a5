// Reads rows by index.
#include <atomic>

#include "mylib/index/walk.h"
#include "mylib/memory/scratch.h"

namespace mylib::index {

bool is_in_range(const Problem& problem) {
  return survey(Nest(problem), [](int64_t, int64_t, std::span<const int64_t>) {});
}

bool gather(const Problem& problem) {
  const Nest nest(problem);
  const bool stages = !nest.has_dense_items();
  const Batches batches(nest, stages ? kMostBuffered : kMostDirect);
  const bool are_far = is_far(nest.places() * nest.width() * nest.item_size);
  std::atomic<bool> in_range = true;
  parallel_for(0, batches.count, nest.work(), [&](int64_t first, int64_t last) {
    memory::Scratch scratch;
    Batches::List in_buffer;
    const Listed buffer{scratch.take(stages ? kMostBuffered * nest.item_size : 0),
                        in_buffer.data()};
    if (stages) list_steps(in_buffer, batches.most_rows, nest.width() * nest.item_size);
    Locator locator(batches);
    for (int64_t i = first; i < last; ++i) {
      const Batches::Batch batch = batches[i];
      const Listed table{nest.data[kTable] + batch.at[kTable], locator.places(batch)};
      if (table.offsets == nullptr) return in_range.store(false);
      const Listed items{nest.data[kItems] + batch.at[kItems], batches.item_offsets.data()};
      move_kernels().move({stages ? buffer : items, table, batch.rows, batch.width, are_far},
                          nest.item_size);
      if (stages) batches.stage(buffer.data, kItems, nest.item_size, batch, true);
    }
  });
  return in_range;
}

}  // namespace mylib::index
