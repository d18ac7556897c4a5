#include "mylib/index/walk.h"

#include <atomic>

#include "mylib/base/cache.h"
#include "mylib/copy/copy.h"
#include "mylib/memory/room.h"

namespace mylib::index {
namespace {

// Dense to dense.
void convert_items(char* to, Type to_type, char* from, Type from_type, int64_t count) {
  copy::to_buffer({to, to_type, count}, {from, from_type, {size_of(from_type)}}, {count, 1, 1});
}

}  // namespace

bool is_far(int64_t bytes) { return bytes > 4 * detail::kFitsL2; }

const int64_t* Locator::places(const Batches::Batch& batch) {
  const Nest& nest = batches_.nest;
  if (located_ && located_->rows == batch.rows &&
      std::equal(&batch.at[kIndices], batch.at.end(), &located_->at[kIndices]))
    return places_.data();
  located_.reset();
  const int64_t* starts = batches_.table_offsets.data();
  for (size_t k = 0; k < nest.axes.size(); ++k, starts = places_.data()) {
    Axis axis = nest.axes[k];
    char* indices = nest.data[kIndices + k] + batch.at[kIndices + k];
    std::array<Batches::List, 2> buffers;
    const auto buffer = [&](size_t i) { return reinterpret_cast<char*>(buffers[i].data()); };
    if (!batches_.is_dense(kIndices + k, size_of(axis.type)))
      batches_.stage(indices = buffer(0), kIndices + k, size_of(axis.type), batch);
    if (axis.type != Type::kI32 && axis.type != Type::kI64) {
      convert_items(buffer(1), Type::kI64, indices, axis.type, batch.rows);
      indices = buffer(1);
      axis.type = Type::kI64;
    }
    if (!place_kernels().locate(places_.data(), starts, indices, batch.rows, axis)) return nullptr;
  }
  located_ = batch;
  return places_.data();
}

bool survey(Nest nest, Look look) {
  nest.dims[0].size = 1;
  nest.dims.erase(std::remove_if(nest.dims.begin() + 1, nest.dims.end(),
                                 [](const auto& dim) {
                                   return Nest::is_free(dim) && Nest::moves_no_index(dim);
                                 }),
                  nest.dims.end());
  const Batches batches(nest, kMostDirect);
  std::atomic<bool> in_range = true;
  const detail::Work work(loop::count(nest.dims), 2);
  parallel_for(0, batches.count, work, [&](int64_t first, int64_t last) {
    Locator locator(batches);
    for (int64_t i = first; i < last; ++i) {
      const Batches::Batch batch = batches[i];
      const int64_t* places = locator.places(batch);
      if (places == nullptr) return in_range.store(false);
      look(i, batch.at[kTable], {places, static_cast<size_t>(batch.rows)});
    }
  });
  return in_range;
}

Feed::Feed(const Nest& nest, Type type, int64_t most)
    : batches(nest, nest.has_dense_items() && type == nest.type ? most : kMostBuffered),
      type_(type) {}

void Feed::run(Range some, char* to, std::optional<Range> wanted, Take take) const {
  const Nest& nest = batches.nest;
  const bool stages = !nest.has_dense_items();
  const bool converts = type_ != nest.type;
  const bool compacts =
      converts && (wanted || !(stages || batches.is_dense(kItems, nest.item_size)));
  // Rows that are left out leave gaps, which the hardware does not follow.
  const bool are_far = wanted || is_far(nest.reach());
  memory::Room room;
  const auto buffer_if = [&](bool needed, int64_t item_size) {
    return needed ? room.take(kMostBuffered * item_size) : nullptr;
  };
  char* staged = buffer_if(stages, nest.item_size);
  char* compact = buffer_if(compacts, nest.item_size);
  char* converted = buffer_if(converts, size_of(type_));
  Batches::List in_buffer;
  Batches::List in_converted;
  if (stages || compacts) list_steps(in_buffer, batches.most_rows, nest.width() * nest.item_size);
  if (converts) list_steps(in_converted, batches.most_rows, nest.width() * size_of(type_));
  std::array<Batches::List, 2> kept;
  std::array<int64_t, 2> in_stage{-1, -1};  // Items that are broadcast are staged once.

  Locator locator(batches);
  for (int64_t i = some.start; i < some.stop; ++i) {
    const Batches::Batch batch = batches[i];
    const int64_t at = batch.at[kTable];
    Pairs pairs{{to, locator.places(batch)},
                stages ? Listed{staged, in_buffer.data()}
                       : Listed{nest.data[kItems] + batch.at[kItems], batches.item_offsets.data()},
                batch.rows,
                batch.width,
                are_far};
    if (pairs.to.offsets == nullptr) return;  // Another thread has changed an index.
    if (wanted) {
      pairs.count = place_kernels().keep(kept[0].data(), kept[1].data(), pairs, wanted->start - at,
                                         wanted->stop - at);
      pairs.to.offsets = kept[0].data();
      pairs.from.offsets = kept[1].data();
      if (pairs.count == 0) continue;
    } else {
      pairs.to.data += at;
    }
    if (const std::array own{batch.at[kItems], batch.steps};
        stages && std::exchange(in_stage, own) != own)
      batches.stage(staged, kItems, nest.item_size, batch);
    if (compacts) {
      const Listed from = std::exchange(pairs.from, {compact, in_buffer.data()});
      move_kernels().move({pairs.from, from, pairs.count, pairs.width, are_far}, nest.item_size);
    }
    if (converts) {
      convert_items(converted, type_, pairs.from.data, nest.type, pairs.count * pairs.width);
      pairs.from = {converted, in_converted.data()};
    }
    if (!take(pairs)) return;
  }
}

}  // namespace mylib::index
