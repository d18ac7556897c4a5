// Tensors of chances, deviations or weights, which must be checked before anything is drawn.
#pragma once

#include <ATen/CPUFunctions.h>

#include "mylib/ops/tensors.h"
#include "mylib/reduce/reduce.h"

namespace mylib::override {

// Both are NaN if an element is.
struct Extremes {
  double least;
  double greatest;
};

// Of a floating tensor that has elements.
inline Extremes extremes_of(const at::Tensor& x) {
  Extremes extremes{};
  const auto scalar = [](double& number) { return Array(&number, Type::kF64, {}, {}); };
  reduce::aminmax({x.sizes(),
                   dims_among(x.dim(), at::IntArrayRef()),
                   {ops::to_read(x)},
                   {scalar(extremes.least), scalar(extremes.greatest)},
                   {}});
  return extremes;
}

// Chances or weights for a trial, from 0 to 1.
inline at::Tensor ramp(int64_t length, at::ScalarType dtype) {
  at::Tensor steps = ops::new_result(length, {}, dtype);
  return at::cpu::linspace_out(steps, 0, 1, length);
}

}  // namespace mylib::override
