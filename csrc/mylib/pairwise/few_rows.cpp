#include "mylib/pairwise/few_rows.h"

#include "mylib/memory/room.h"
#include "mylib/parallel/parallel.h"

namespace mylib::pairwise {

void against_few(Term term, const Rows& few, const Rows& many, const Rows& to) {
  const int64_t pitch = round_up(few.width, kChains);
  memory::Room room;
  auto* staged = room.take<double>(few.count * pitch);
  to_buffer(Rows::of(staged, few.count, few.width, pitch), few);
  for (int64_t i = 0; i < few.count; ++i)
    std::fill_n(staged + (i * pitch) + few.width, pitch - few.width, 0);
  const Rows dense = with_dense_rows(room, Type::kF32, many);
  for (int64_t i = 0; i < few.count; i += kFewFactors) {
    sum_against_few({term, dense.data, dense.row_stride, dense.count, few.width,
                     staged + (i * pitch), pitch, std::min(kFewFactors, few.count - i),
                     reinterpret_cast<float*>(to.row(i)), to.row_stride / size_of(to.type)});
  }
}

void products(const Problem& problem, float* result) {
  const Batch batch(problem);
  const Rows few = batch.left(0);
  const Rows many = batch.right(0);
  parallel_for(0, many.count, detail::Work(many.count, few.width),
               [&](int64_t first, int64_t last) {
                 against_few(Term::kProduct, few, many.slice(first, last - first),
                             Rows::of(result + first, few.count, last - first, many.count));
               });
}

}  // namespace mylib::pairwise
