#include "mylib/kernels/recipes.h"
#include "mylib/kernels/reductions/norm.h"

namespace mylib::kernels {

MYLIB_DEFINE_PER_ISA(Recipe, vector_norm) = write_norm<Value>;
MYLIB_DEFINE_PER_ISA(Recipe, vector_norm_gradient) = map_norm_gradient<Value>;

}  // namespace mylib::kernels
