// Each rolled dimension has two parts that change places, so a roll is a copy for each corner of
// the array. Those take turns, a slice at a time, so that a cache line which several of them share
// comes from memory once.
#include <algorithm>
#include <vector>

#include "mylib/copy/plan.h"
#include "mylib/parallel/parallel.h"

namespace mylib::copy {
namespace {

struct Corner {
  loop::Dims<2> dims;
  loop::Offsets<2> origin{};
};

std::vector<Corner> corners_of(const Problem& problem, std::span<const int64_t> shifts) {
  std::vector<Corner> corners(1);
  for (size_t d = problem.to.sizes.size(); d-- > 0;) {
    const loop::Dim<2> dim{problem.to.sizes[d], byte_strides(problem, d)};
    const int64_t shift = shifts[d];
    for (size_t i = corners.size(); i-- > 0;) {
      Corner& corner = corners[i];
      corner.dims.push_back(dim);
      if (shift == 0) continue;
      if (dim.size == 2) {  // This is a flip, which needs no corners.
        corner.origin[1] += dim.stride[1];
        corner.dims.back().stride[1] *= -1;
        continue;
      }
      Corner wrapped = corner;
      wrapped.dims.back().size = shift;
      wrapped.origin[1] += (dim.size - shift) * dim.stride[1];
      corner.dims.back().size -= shift;
      corner.origin[0] += shift * dim.stride[0];
      corners.push_back(std::move(wrapped));
    }
  }
  return corners;
}

}  // namespace

void roll(const Problem& problem, std::span<const int64_t> shifts) {
  int64_t bytes = problem.from.item_size;
  for (const int64_t size : problem.to.sizes) bytes *= size;
  std::vector<std::pair<CopyPlan, char*>> copies;
  for (Corner& corner : corners_of(problem, shifts)) {
    copies.emplace_back(
        CopyPlan(std::move(corner.dims), problem.from.item_size, corner.origin[1], bytes),
        problem.to.data + corner.origin[0]);
  }
  // A slice stays in L2, unless a corner's share of it would not repay the kernel calls.
  constexpr int64_t kLeastShare = int64_t{16} << 10;
  const int64_t slice = std::max(CopyPlan::kGrainBytes, kLeastShare * std::ssize(copies));
  const int64_t slices = detail::ceil_div(bytes, slice);
  // Elements count, and not bytes: ATen's operators around a call with few stay on one thread, so
  // the others would have to be woken.
  parallel_for(0, slices, detail::Work(bytes / problem.from.item_size),
               [&](int64_t first, int64_t last) {
                 for (int64_t part = first; part < last; ++part) {
                   for (const auto& [plan, to] : copies)
                     plan.run_part(to, problem.from.data, part, slices);
                 }
               });
}

}  // namespace mylib::copy
