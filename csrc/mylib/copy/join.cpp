// Arrays side by side. If each were copied whole, a result in which they alternate would pass
// through the cache once for each. So all take their turn at one part of it, and then at the next.
#include <cstring>

#include "mylib/base/cache.h"
#include "mylib/copy/plan.h"
#include "mylib/memory/scratch.h"
#include "mylib/parallel/parallel.h"

namespace mylib::copy {
namespace {

constexpr int64_t kBytesOfPart = int64_t{16} << 10;  // They stay in L1.

// Whether all are single rows of a dense result, which has an element of each in turn.
bool are_planes(const Array& to, std::span<const Array> pieces, size_t dim) {
  const int64_t turn = std::ssize(pieces) * to.item_size;
  if (to.sizes[dim] != std::ssize(pieces) || to.strides[dim] != 1 || turn > detail::kCacheLine)
    return false;
  return std::ranges::all_of(pieces, [&](const Array& piece) {
    const loop::Dims<2> dims = loop::dims_of<2>(piece.sizes, {&to, &piece});
    return dims.size() == 1 && dims[0].stride == loop::Offsets<2>{turn, to.item_size};
  });
}

// Side by side in a buffer, planes are the channels of one array, which vectors can interleave.
void interleave(const Array& to, std::span<const Array> planes) {
  const int64_t count = std::ssize(planes);
  const int64_t length = count_in(planes[0].sizes, ~DimSet{0});
  const int64_t step = kBytesOfPart / (count * to.item_size);
  const detail::Work work(length, count, to.item_size, 0.5);
  parallel_for(0, detail::ceil_div(length, step), work, [&](int64_t begin, int64_t end) {
    memory::Scratch scratch;
    char* buffer = scratch.take(kBytesOfPart);
    for (int64_t first = begin * step; first < std::min(end * step, length); first += step) {
      const std::array sizes{std::min(step, length - first), count};
      const auto array = [&](char* data, loop::Sizes strides) {
        return Array::of_width(data, to.item_size, sizes, strides);
      };
      for (int64_t k = 0; k < count; ++k) {
        std::memcpy(buffer + (k * step * to.item_size), planes[k].data + (first * to.item_size),
                    sizes[0] * to.item_size);
      }
      rearrange({array(to.data + (first * count * to.item_size), std::array{count, int64_t{1}}),
                 array(buffer, std::array{int64_t{1}, step})});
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
