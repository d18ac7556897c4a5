#include "mylib/reduce/definitions/norm.h"
#include "mylib/reduce/reduce.h"

namespace mylib::reduce {
namespace {

void map_normalized(const Problem& problem, double ord, double eps) {
  for_each_group(problem, [=](Passes& passes) {
    const Reciprocals inverse(passes, norms<Value>(passes, ord), eps);
    passes.map(0, kMap<Scaled<Value>>, {inverse.most, inverse.rest});
  });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(normalize) = map_normalized;
MYLIB_DEFINE_PER_ISA(vector_norm) = write_norm<Value>;
MYLIB_DEFINE_PER_ISA(vector_norm_gradient) = map_norm_gradient<Value>;

}  // namespace mylib::reduce
