// A matrix product with so few rows on one side that it costs a read of the other.
#include "mylib/memory/room.h"
#include "mylib/pairwise/kernels/kernels.h"
#include "mylib/pairwise/rows.h"
#include "mylib/parallel/parallel.h"

namespace mylib::pairwise {

void products(const Problem& problem, float* result) {
  const Batch batch(problem);
  const Rows few = batch.left(0);
  const Rows many = batch.right(0);
  const int64_t pitch = round_up(few.width, kChains);
  memory::Room room;
  auto* staged = room.take<double>(few.count * pitch);
  to_buffer(Rows::of(staged, few.count, few.width, pitch), few);
  for (int64_t i = 0; i < few.count; ++i)
    std::fill_n(staged + (i * pitch) + few.width, pitch - few.width, 0);
  parallel_for(0, many.count, kGrainSize / few.width, [&](int64_t first, int64_t last) {
    multiply_by_few({many.row(first), many.row_stride, last - first, few.width, staged, pitch,
                     few.count, result + first, many.count});
  });
}

}  // namespace mylib::pairwise
