// Totals for every row of a part of the table.
#include "mylib/copy/copy.h"
#include "mylib/index/totals.h"
#include "mylib/memory/room.h"

namespace mylib::index {
namespace {

// The places in `range` of one axis, laid out densely with that axis outermost if it is cut.
class Slab {
 public:
  Slab(const Nest& of, const Totals& totals, size_t axis, Range range)
      : nest(of), totals_(totals), table_(of.data[kTable] + (range.start * of.axes[axis].stride)) {
    const bool is_cut = range.size() < nest.axes[axis].size;
    // Where the table has no dense rows, its totals still can.
    if (nest.width() == 1 && nest.dims.size() > 1 && Nest::is_shared(nest.dims[1]) &&
        nest.dims[1].size <= kMostBuffered && nest.dims[1].stride[kItems] == nest.item_size)
      nest.dims.erase(nest.dims.begin());
    std::vector<std::pair<int64_t, int64_t*>> sides;  // Sizes, and strides in the table.
    for (Nest::Dim& dim : std::span(nest.dims).subspan(1)) {
      if (Nest::is_free(dim)) sides.emplace_back(dim.size, &dim.stride[kTable]);
    }
    for (size_t k = 0; k < nest.axes.size(); ++k) {
      if (k != axis || !is_cut) sides.emplace_back(nest.axes[k].size, &nest.axes[k].stride);
    }
    std::ranges::sort(sides, {}, [](const auto& side) { return *side.second; });
    if (is_cut) sides.emplace_back(range.size(), &nest.axes[axis].stride);

    const int64_t total_size = size_of(totals.type);
    add_side(nest.width(), nest.dims[0].stride[kTable] / nest.item_size, 1);
    nest.dims[0].stride[kTable] = total_size;
    elements = totals.pitch(nest.width());
    for (const auto& [size, stride] : sides) {
      add_side(size, *stride / nest.item_size, rows() * nest.width());
      *stride = std::exchange(elements, elements * size) * total_size;
    }
    const int64_t stride = nest.axes[axis].stride;
    wanted_ = {range.start * stride, range.stop * stride};
  }

  Nest nest;  // Its table is the totals.
  int64_t elements;

  void load(char* memory) const {
    copy::copy_values({in_memory(memory), in_table()});
    totals_.begin(memory, rows(), nest.width());
  }

  void add(const Feed& feed, Range batches, char* memory) const {
    feed.run(batches, memory, wanted_, [&](const Pairs& pairs) {
      totals_.add(pairs);
      return true;
    });
  }

  void store(char* memory) const {
    totals_.end(memory, rows(), nest.width());
    copy::copy_values({in_table(), in_memory(memory)});
  }

 private:
  void add_side(int64_t size, int64_t in_table, int64_t in_memory) {
    sizes_.insert(sizes_.begin(), size);
    table_strides_.insert(table_strides_.begin(), in_table);
    strides_.insert(strides_.begin(), in_memory);
  }
  int64_t rows() const { return elements / totals_.pitch(nest.width()); }
  Array in_table() const { return {table_, nest.type, sizes_, table_strides_}; }
  Array in_memory(char* memory) const { return {memory, totals_.type, sizes_, strides_}; }

  const Totals& totals_;
  char* table_;
  std::vector<int64_t> sizes_;
  std::vector<int64_t> table_strides_;
  std::vector<int64_t> strides_;
  Range wanted_;
};

}  // namespace

void combine_in_slabs(const Nest& nest, const Totals& totals, int64_t slabs) {
  const auto longest = std::ranges::max_element(nest.axes, {}, &Axis::size);
  slabs = std::min(slabs, longest->size);
  parallel_for(0, slabs, 1, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const Slab slab(nest, totals, longest - nest.axes.begin(),
                      Range{0, longest->size}.part(i, slabs));
      const Feed feed(slab.nest, totals.item_type, slabs > 1);
      memory::Room room;
      char* memory = room.take(slab.elements * size_of(totals.type));
      detail::run_alone([&] {
        slab.load(memory);
        slab.add(feed, {0, feed.batches.count}, memory);
        slab.store(memory);
      });
    }
  });
}

// The parts go in waves, so that only one for each worker has its totals at a time.
void combine_in_parts(const Nest& nest, const Totals& totals, int64_t parts) {
  // A page: within one, a core's prefetchers would take away another worker's totals.
  constexpr int64_t kMargin = 4096;
  constexpr int64_t kOrigin = 0;

  const Slab slab(nest, totals, 0, {0, nest.axes[0].size});
  const Feed feed(slab.nest, totals.item_type, false);
  const int64_t wave = std::min<int64_t>(parts, detail::workers_for(nest.work()));
  const int64_t size = size_of(totals.type);
  const int64_t pitch = (slab.elements * size) + kMargin;
  const Element identity = identity_of(totals.update.rule, totals.type);
  const std::array<int64_t, 2> shape{slab.elements, 1};
  memory::Room room;
  char* memory = room.take((wave + 1) * pitch);
  slab.load(memory);
  for (int64_t first = 0; first < parts; first += wave) {
    const int64_t count = std::min(wave, parts - first);
    parallel_for(0, count, 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        char* own = memory + ((i + 1) * pitch);
        copy::rearrange({{own, totals.type, {&shape[0], 1}, {&shape[1], 1}},
                         {identity.data(), totals.type, {}, {}}});
        slab.add(feed, Range{0, feed.batches.count}.part(first + i, parts), own);
      }
    });
    const detail::Work work(slab.elements, count);
    parallel_for(0, slab.elements, work, [&](int64_t begin, int64_t end) {
      char* all = memory + (begin * size);
      for (int64_t i = 1; i <= count; ++i) {
        combine_kernel()({{all, &kOrigin}, {all + (i * pitch), 0}, 1, end - begin},
                         {totals.update.rule}, totals.type, totals.type);
      }
    });
  }
  slab.store(memory);
}

}  // namespace mylib::index
