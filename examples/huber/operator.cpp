#include <torch/library.h>

#include "mylib/ops/map_reduce.h"

MYLIB_DECLARE_REDUCTION(huber);

namespace {

at::Tensor loss(const at::Tensor& input, const at::Tensor& target, double delta,
                at::IntArrayRef dim) {
  TORCH_CHECK(delta > 0, "huber::loss: delta must be positive, got ", delta);
  return mylib::map_reduce(huber(), {input, target}, {.dims = dim.vec(), .parameter = delta});
}

}  // namespace

TORCH_LIBRARY(huber, library) {
  library.def("loss(Tensor input, Tensor target, float delta=1.0, int[1] dim=[]) -> Tensor");
  library.impl("loss", c10::DispatchKey::CPU, loss);
}
