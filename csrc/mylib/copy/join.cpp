// Arrays side by side. If each were copied whole, a result in which they alternate would pass
// through the cache once for each. So all take their turn at one part of it, and then at the next.
#include "mylib/base/cache.h"
#include "mylib/copy/plan.h"
#include "mylib/parallel/parallel.h"

namespace mylib::copy {

void join(const Array& to, std::span<const Array> pieces, size_t dim) {
  constexpr int64_t kBytesOfPart = int64_t{16} << 10;  // They stay in L1.
  constexpr int64_t kLeastBytes = 2048;                // Of a piece in a part, to repay its call.

  std::vector<std::pair<CopyPlan, char*>> plans;
  plans.reserve(pieces.size());
  double elements_of_work = 0;
  int64_t first = 0;
  for (const Array& piece : pieces) {
    CopyPlan plan = CopyPlan::of_flip({to.viewed(piece.sizes, to.strides), piece}, 0);
    elements_of_work += plan.work(plan.pixels()).elements + static_cast<double>(plan.pixels());
    plans.emplace_back(std::move(plan), to.data + (first * to.strides[dim] * to.item_size));
    first += piece.sizes[dim];
  }
  const int64_t count = std::ssize(pieces);
  const detail::Work work(elements_of_work);
  const int64_t bytes = count_in(to.sizes, ~DimSet{0}) * to.item_size;
  const int64_t turn = to.sizes[dim] * to.strides[dim] * to.item_size;  // In which each has a run.
  const bool alternate = turn < bytes && turn < count * kLeastBytes;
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
