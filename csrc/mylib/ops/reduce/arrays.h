// Tensors as the arrays that the drivers take.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

#include "mylib/reduce/problem.h"

namespace mylib::ops {

// Builds a drivers::ReduceCall, and owns the strides that it refers to.
class Arrays {
 public:
  Arrays(at::IntArrayRef sizes, DimSet reduced, const kernels::Options& options);
  Arrays(const Arrays&) = delete;
  Arrays& operator=(const Arrays&) = delete;

  // Each of these skips an undefined tensor.
  void add_input(const at::Tensor& tensor);
  void set_result(size_t index, const at::Tensor& tensor);
  void set_gradient(size_t index, const at::Tensor& tensor);  // Of a result, so it is only read.
  void set_output(size_t index, const at::Tensor& tensor);    // Of the full size.

  drivers::ReduceCall call;

 private:
  drivers::Array describe(const at::Tensor& tensor, const char* data, DimSet missing);
  DimSet missing_from_result(const at::Tensor& tensor) const;

  std::array<at::DimVector, 7> strides_;
  size_t inputs_ = 0;
  size_t described_ = 0;
};

}  // namespace mylib::ops
