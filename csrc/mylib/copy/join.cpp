// Arrays side by side. If each were copied whole, a result in which they alternate would pass
// through the cache once for each. So all take their turn at one part of it, and then at the next.
#include "mylib/base/cache.h"
#include "mylib/copy/plan.h"
#include "mylib/parallel/parallel.h"

namespace mylib::copy {
namespace {

constexpr int64_t kBytesOfPart = int64_t{16} << 10;  // They stay in L1.
constexpr size_t kMostPlanes = 64;

// Whether all are single rows of a dense result, which has an element of each in turn.
bool are_planes(const Array& to, std::span<const Array> pieces, size_t dim) {
  const int64_t turn = std::ssize(pieces) * to.item_size;
  if (to.sizes[dim] != std::ssize(pieces) || to.strides[dim] != 1 || pieces.size() > kMostPlanes)
    return false;
  return std::ranges::all_of(pieces, [&](const Array& piece) {
    const loop::Dims<2> dims = loop::dims_of<2>(piece.sizes, {&to, &piece});
    return dims.size() == 1 && dims[0].stride == loop::Offsets<2>{turn, to.item_size};
  });
}

// Wherever they lie, planes are the listed columns of a block, which vectors can interleave.
void interleave(const Array& to, std::span<const Array> planes) {
  const int64_t count = std::ssize(planes);
  const int64_t turn = count * to.item_size;
  const int64_t length = count_in(planes[0].sizes, ~DimSet{0});
  const int64_t parts = detail::ceil_div(length * turn, kBytesOfPart);
  std::array<Offsets, kMostPlanes> columns;
  for (int64_t k = 0; k < count; ++k)
    columns[k] = {k * to.item_size, planes[k].data - planes[0].data};
  BlockCopy copy;
  copy.tile.pixel.size = to.item_size;
  copy.columns = {{to.item_size, 0}, columns.data()};
  copy.rows = {{turn, to.item_size}};
  copy.least = {count, length / parts, 1};
  copy.most = {count, detail::ceil_div(length, parts), 1};
  copy.fills_vectors = copy.has_dense_columns = true;
  copy.is_large = length * turn > detail::prefetching().near_copy;
  choose_block_kernel(copy);
  parallel_for(0, parts, detail::Work(length, turn, 0.25), [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      const Range rows = Range{0, length}.part(part, parts);
      copy.kernel(copy, {to.data + (rows.start * turn),
                         planes[0].data + (rows.start * to.item_size),
                         {count, rows.size(), 1},
                         nullptr});
    }
  });
}

}  // namespace

void join(const Array& to, std::span<const Array> pieces, size_t dim) {
  constexpr int64_t kLeastBytes = 2048;  // Of a piece in a part, to repay its call.

  if (are_planes(to, pieces, dim)) return interleave(to, pieces);
  std::vector<std::pair<CopyPlan, char*>> plans;
  plans.reserve(pieces.size());
  double elements_of_work = 0;
  int64_t first = 0;
  for (const Array& piece : pieces) {
    CopyPlan plan = CopyPlan::of_flip({to.viewed(piece.sizes, to.strides), piece}, 0);
    elements_of_work += plan.work(plan.pixels()).elements;
    plans.emplace_back(std::move(plan), to.data + (first * to.strides[dim] * to.item_size));
    first += piece.sizes[dim];
  }
  const int64_t count = std::ssize(pieces);
  const int64_t bytes = count_in(to.sizes, ~DimSet{0}) * to.item_size;
  const int64_t turn = to.sizes[dim] * to.strides[dim] * to.item_size;  // In which each has a run.
  const bool alternate = turn < bytes && turn < count * kLeastBytes;
  const detail::Work work(elements_of_work, alternate ? 2 : 1);
  const int64_t parts = alternate
                            ? detail::ceil_div(bytes, std::max(kBytesOfPart, count * kLeastBytes))
                            : detail::workers_for(work);
  parallel_for(0, parts, work, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      for (int64_t k = 0; k < count; ++k)
        plans[k].first.run_part(plans[k].second, pieces[k].data, part, parts);
    }
  });
}

}  // namespace mylib::copy
