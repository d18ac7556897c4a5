#include "mylib/kernels/recipes.h"
#include "mylib/kernels/reductions/norm.h"

namespace mylib::kernels {

MYLIB_DEFINE_PER_ISA(Recipe, vector_norm) = write_norm<Value>;

}  // namespace mylib::kernels
