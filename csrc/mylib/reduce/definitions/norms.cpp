#include "mylib/reduce/definitions/norm.h"
#include "mylib/reduce/reduce.h"

namespace mylib::kernels {
namespace {

void map_normalized(Group& group) {
  const Reciprocals inverse(group, norms<Value>(group), group.options.eps);
  group.map(0, kMap<Scaled<Value>>, {inverse.most, inverse.rest});
}

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, normalize) = map_normalized;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, vector_norm) = write_norm<Value>;
MYLIB_DEFINE_CONSTANT_PER_ISA(Recipe, vector_norm_gradient) = map_norm_gradient<Value>;

}  // namespace mylib::kernels
