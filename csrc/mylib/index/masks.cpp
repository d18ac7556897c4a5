// Moves rows by a mask. One pass counts the marks of each batch, and so finds where its items are.
#include <numeric>

#include "mylib/index/nest.h"
#include "mylib/memory/room.h"

namespace mylib::index {
namespace {

class MaskedBatches {
 public:
  explicit MaskedBatches(const Nest& nest) : batches_(nest, kGrainSize, false) {}

  void move_packed(decltype(MoveKernels::read_marked) kernel, PackedItems items) const {
    const Nest& nest = batches_.nest;
    memory::Room room;
    auto* starts = room.take<int64_t>(batches_.count + 1);  // In elements.
    starts[0] = 0;
    visit(detail::Work(batches_.count, batches_.most_rows, 0.25),
          [&](int64_t i, const Batches::Batch& batch, const Marked& rows) {
            starts[i + 1] = move_kernels().count(rows.mask, rows.count) * batch.width;
          });
    std::partial_sum(starts, starts + batches_.count + 1, starts);
    char* packed = items(starts[batches_.count]);
    if (packed == nullptr) return;
    const int64_t moved = starts[batches_.count];
    visit(detail::Work((batches_.count * batches_.most_rows / 4) + (moved * nest.item_size / 2)),
          [&](int64_t i, const Batches::Batch& batch, Marked rows) {
            rows.items = {packed + (starts[i] * nest.item_size), rows.bytes};
            rows.are_packed = true;
            rows.most = (starts[i + 1] - starts[i]) / batch.width;
            if (rows.most > 0) kernel(rows);
          });
  }

  void visit(detail::Work work, const auto& body) const {
    const Nest& nest = batches_.nest;
    const bool stages = !batches_.is_dense(kIndices, 1);
    parallel_for(0, batches_.count, work, [&](int64_t first, int64_t last) {
      std::array<char, Batches::kMostRows> buffer;
      for (int64_t i = first; i < last; ++i) {
        const Batches::Batch batch = batches_[i];
        if (stages) batches_.stage(buffer.data(), kIndices, 1, batch);
        body(i, batch,
             Marked{stages ? buffer.data() : nest.data[kIndices] + batch.at[kIndices], batch.rows,
                    batch.width * nest.item_size, batches_.rows_of(kTable, batch),
                    batches_.rows_of(kItems, batch)});
      }
    });
  }

 private:
  Batches batches_;
};

}  // namespace

void pack(loop::Sizes sizes, const Array& table, const Array& mask, PackedItems items) {
  const Nest nest(sizes, table, mask, {});
  MaskedBatches(nest).move_packed(move_kernels().read_marked, items);
}

void unpack(loop::Sizes sizes, const Array& table, const Array& mask, PackedItems items) {
  const Nest nest(sizes, table, mask, {});
  MaskedBatches(nest).move_packed(move_kernels().write_marked, items);
}

void copy_marked(loop::Sizes sizes, const Array& table, const Array& mask, const Array& items) {
  const Nest nest(sizes, table, mask, items);
  MaskedBatches(nest).visit(nest.work(), [](int64_t, const Batches::Batch&, const Marked& rows) {
    move_kernels().write_marked(rows);
  });
}

}  // namespace mylib::index
