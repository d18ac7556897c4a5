// Copies of whole arrays, shared among threads.
#include "mylib/copy/kernels/convert.h"
#include "mylib/copy/plan.h"
#include "mylib/copy/runs.h"
#include "mylib/parallel/parallel.h"

namespace mylib::copy {

void flip(const Problem& problem, DimSet flipped) {
  const CopyPlan plan = CopyPlan::of_flip(problem, flipped);
  parallel_for(0, plan.pixels(), plan.work(plan.pixels()), [&](int64_t begin, int64_t end) {
    plan.run(problem.to.data, problem.from.data, begin, end);
  });
}

void copy_as(const Problem& problem) {
  const Runs runs(CopyPlan::of_flip(problem, 0), problem.from.item_size);
  const detail::Work work(runs.plan().pixels(),
                          runs.plan().tile.pixel.size / problem.from.item_size);
  parallel_for(0, runs.plan().pixels(), work, [&](int64_t begin, int64_t end) {
    runs.for_each(problem.from.data, begin, end,
                  [&](int64_t first, const char* run, int64_t count) {
                    convert(problem.to.data + (first * problem.to.item_size), problem.to.type, run,
                            problem.from.type, count);
                  });
  });
}

void copy_values(Problem problem) {
  const bool alike = problem.to.type == problem.from.type;
  if (alike && problem.to.type != Type::kBool) return flip(problem, 0);
  if (alike) problem.to.type = Type::kU8;
  copy_as(problem);
}

std::vector<double> as_doubles(const Array& array) {
  std::vector<int64_t> strides(array.sizes.size());
  int64_t count = array.present() ? 1 : 0;
  for (size_t d = strides.size(); d-- > 0;)
    strides[d] = std::exchange(count, count * array.sizes[d]);
  std::vector<double> values(count);
  if (count > 0) copy_values({{values.data(), Type::kF64, array.sizes, strides}, array});
  return values;
}

// Both are taken as (..., C, H, W, row, column), where the last two are within one square.
void shuffle_pixels(const Problem& problem, int64_t factor) {
  const size_t c = problem.to.sizes.size() - 3;
  const bool to_plane = problem.to.sizes[c] < problem.from.sizes[c];
  const auto split = [&](const Array& array, bool in_plane) {
    std::vector strides(array.strides.begin(), array.strides.end());
    strides.insert(strides.end(), {in_plane ? strides[c + 1] : strides[c] * factor,
                                   strides[in_plane ? c + 2 : c]});
    for (const size_t d : {c + 1, c + 2}) strides[in_plane ? d : c] *= factor;
    return strides;
  };
  std::vector<int64_t> sizes{factor, factor};
  for (size_t d = c + 3; d-- > 0;)
    sizes.insert(sizes.begin(), std::min(problem.to.sizes[d], problem.from.sizes[d]));
  copy_values({problem.to.viewed(sizes, split(problem.to, to_plane)),
               problem.from.viewed(sizes, split(problem.from, !to_plane))});
}

}  // namespace mylib::copy
