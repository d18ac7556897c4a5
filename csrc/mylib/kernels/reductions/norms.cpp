#include "mylib/kernels/recipes.h"
#include "mylib/kernels/reductions/norm.h"

namespace mylib::kernels {
namespace {

void map_normalized(Group& group) {
  const Norms norm = norms<Value>(group);
  const double* scale = norm.scales(group);
  const double eps = group.options.eps;
  group.map(
      0, kMap<Scaled<Value>>,
      {scale, group.each([&](int64_t i) { return 1 / std::max(norm.scaled[i], eps * scale[i]); })});
}

}  // namespace

MYLIB_DEFINE_PER_ISA(Recipe, normalize) = map_normalized;
MYLIB_DEFINE_PER_ISA(Recipe, vector_norm) = write_norm<Value>;
MYLIB_DEFINE_PER_ISA(Recipe, vector_norm_gradient) = map_norm_gradient<Value>;

}  // namespace mylib::kernels
