#include "mylib/index/walk.h"

#include "mylib/base/cache.h"
#include "mylib/copy/copy.h"
#include "mylib/memory/room.h"

namespace mylib::index {
namespace {

// Brings dense rows to another type.
class Converter {
 public:
  Converter(const Nest& nest, Type type, memory::Room& room)
      : nest_(nest),
        type_(type),
        joined_(room.take(kMostBuffered * nest.item_size)),
        converted_(room.take(kMostBuffered * size_of(type))) {}

  bool pass_on(const Pairs& all, Feed::Take take) const {
    return for_each_bufferful(all, [&](Pairs pairs) {
      const int64_t bytes = pairs.width * nest_.item_size;
      char* items = pairs.items.data;
      if (pairs.items.offsets != nullptr) {
        const Pairs apart{
            {items, pairs.items.offsets}, {joined_, bytes}, pairs.count, pairs.width, all.are_far};
        move_kernels().read(apart, nest_.item_size);
        items = joined_;
      }
      const int64_t step = pairs.items.offsets != nullptr ? bytes : pairs.items.step;
      if (step == bytes) {
        convert_dense(converted_, type_, items, nest_.type, pairs.count * pairs.width);
      } else {
        copy::to_buffer({converted_, type_, pairs.width},
                        {items, nest_.type, {nest_.item_size, step}},
                        {pairs.width, pairs.count, 1});
      }
      pairs.items = {converted_, pairs.width * size_of(type_)};
      return take(pairs);
    });
  }

 private:
  const Nest& nest_;
  Type type_;
  char* joined_;
  char* converted_;
};

}  // namespace

void convert_dense(char* to, Type to_type, char* from, Type from_type, int64_t count) {
  copy::to_buffer({to, to_type, count}, {from, from_type, {size_of(from_type)}}, {count, 1, 1});
}

bool finds_no_bad_index(detail::FunctionRef<void()> body) {
  try {
    body();
    return true;
  } catch (const BadIndex&) {
    return false;
  }
}

// A core has many accesses to single elements under way by itself.
bool are_far(const Nest& nest, int64_t item_size) {
  const int64_t bytes = nest.width() * item_size;
  return nest.places() * bytes >
         (bytes > int64_t{sizeof(double)} ? 4 * detail::kFitsL2 : detail::kFitsL3 / 2);
}

const int64_t* Locator::places(const Batches::Batch& batch) {
  const Nest& nest = batches_.nest;
  if (located_ && located_->rows == batch.rows && batch.at[kIndices] == located_->at[kIndices] &&
      std::equal(&batch.at[kIndices], batch.at.end(), &located_->at[kIndices]))
    return places_.data();
  const int64_t* starts = batches_.offsets[kTable].data();
  for (size_t k = 0; k < nest.axes.size(); ++k, starts = places_.data()) {
    Axis axis = nest.axes[k];
    char* indices = nest.data[kIndices + k] + batch.at[kIndices + k];
    std::array<Batches::List, 2> buffers;
    const auto buffer = [&](size_t i) { return reinterpret_cast<char*>(buffers[i].data()); };
    if (!batches_.is_dense(kIndices + k, size_of(axis.type)))
      batches_.stage(indices = buffer(0), kIndices + k, size_of(axis.type), batch);
    if (axis.type != Type::kI32 && axis.type != Type::kI64) {
      convert_dense(buffer(1), Type::kI64, indices, axis.type, batch.rows);
      indices = buffer(1);
      axis.type = Type::kI64;
    }
    check(place_kernels().locate(places_.data(), starts, indices, batch.rows, axis));
  }
  located_ = batch;
  return places_.data();
}

NamedRows Locator::rows(const Batches::Batch& batch, char* data) {
  const Nest& nest = batches_.nest;
  if (!is_direct_) return {data, places(batch)};
  return {data, reinterpret_cast<const int64_t*>(nest.data[kIndices] + batch.at[kIndices]),
          nest.axes[0]};
}

void survey(Nest nest, Look look) {
  nest.dims[0].size = 1;
  nest.dims.erase(std::remove_if(nest.dims.begin() + 1, nest.dims.end(), Nest::is_shared),
                  nest.dims.end());
  const Batches batches(nest, INT64_MAX, true);
  const detail::Work work(loop::count(nest.dims), 2);
  parallel_for(0, batches.count, work, [&](int64_t first, int64_t last) {
    Locator locator(batches);
    for (int64_t i = first; i < last; ++i) {
      const Batches::Batch batch = batches[i];
      look(i, batch.at[kTable], {locator.places(batch), static_cast<size_t>(batch.rows)});
    }
  });
}

bool for_each_bufferful(Pairs pairs, Feed::Take take) {
  const int64_t most = kMostBuffered / pairs.width;
  for (int64_t left = pairs.count; left > 0; left -= most) {
    pairs.count = std::min(left, most);
    if (!take(pairs)) return false;
    pairs.table.indices += pairs.count;
    if (pairs.items.offsets != nullptr) {
      pairs.items.offsets += pairs.count;
    } else {
      pairs.items.data += pairs.count * pairs.items.step;
    }
  }
  return true;
}

Feed::Feed(const Nest& nest, Type type, bool chooses)
    : batches(nest, nest.has_dense_items() ? (chooses ? INT64_MAX : kGrainSize) : kMostBuffered,
              chooses || !nest.is_direct()),
      type_(type),
      chooses_(chooses) {}

void Feed::run(Range some, char* table, Range wanted, Take take) const {
  const Nest& nest = batches.nest;
  const int64_t bytes = nest.width() * nest.item_size;
  const bool stages = !nest.has_dense_items();
  memory::Room room;
  char* staged = stages ? room.take(kMostBuffered * nest.item_size) : nullptr;
  std::optional<Converter> converter;
  if (type_ != nest.type) converter.emplace(nest, type_, room);
  const auto pass_on = [&](const Pairs& pairs) {
    return converter ? converter->pass_on(pairs, take) : take(pairs);
  };
  std::array<int64_t, 2> in_stage{-1, -1};  // Items that are broadcast are staged once.
  const auto stage = [&](const Batches::Batch& batch) {
    const std::array own{batch.at[kItems], batch.steps};
    if (stages && std::exchange(in_stage, own) != own)
      batches.stage(staged, kItems, nest.item_size, batch);
  };

  const bool far = are_far(nest, nest.width() == 1 ? nest.item_size : nest.dims[0].stride[kTable]);
  // The chosen rows of many batches go together, since a kernel looks ahead only within its list.
  std::array<std::array<int64_t, 2 * Batches::kMostListed>, 2> lists;
  Pairs chosen{{table, lists[0].data(), {wanted.stop - wanted.start}},
               {stages ? staged : nest.data[kItems], 0, lists[1].data()},
               0,
               nest.width(),
               far || nest.width() > 1};
  Locator locator(batches);
  for (int64_t i = some.start; i < some.stop; ++i) {
    const Batches::Batch batch = batches[i];
    const int64_t at = batch.at[kTable];
    const Pairs pairs{locator.rows(batch, chooses_ ? nullptr : table + at),
                      stages ? Rows{staged, bytes} : batches.rows_of(kItems, batch), batch.rows,
                      batch.width, far};
    if (!chooses_) {
      stage(batch);
      if (!pass_on(pairs)) return;
      continue;
    }
    const int64_t listed = place_kernels().choose(
        &lists[0][chosen.count], &lists[1][chosen.count], pairs,
        {wanted.start - at, wanted.stop - at, stages ? 0 : batch.at[kItems]});
    check(listed >= 0);
    chosen.count += listed;
    if (chosen.count == 0 || (!stages && chosen.count <= Batches::kMostListed && i + 1 < some.stop))
      continue;
    stage(batch);
    if (!pass_on(chosen)) return;
    chosen.count = 0;
  }
}

}  // namespace mylib::index
