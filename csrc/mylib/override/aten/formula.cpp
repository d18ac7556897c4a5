#include "mylib/override/aten/formula.h"

#include <ATen/ops/from_blob.h>

namespace mylib::override {

Tensor as_if_converted(const Tensor& x, at::ScalarType common) {
  if (x.scalar_type() == common || x.is_non_overlapping_and_dense()) return x;
  return at::from_blob(const_cast<void*>(x.const_data_ptr()), x.sizes(),
                       at::infer_dense_strides(x.sizes(), x.strides()), x.options());
}

const Tensor& make_result(Attempt& call, at::TensorList inputs, at::ScalarType dtype) {
  Tensor& result = call.results[0];
  if (result.defined() && result.scalar_type() != dtype) {
    TORCH_CHECK(result.numel() > 0 && promoted(result, result) &&
                at::canCast(dtype, result.scalar_type()));
    dtype = result.scalar_type();
  }
  result = ops::elementwise_result(dtype, inputs, result);
  call.commit();
  to_write(result);  // Gives a copy-on-write storage its own memory, before any input is read.
  return result;
}

const Tensor& make_like(Attempt& call, at::TensorList inputs, at::ScalarType common) {
  TORCH_CHECK(!call.results[0].defined() || call.results[0].scalar_type() == common);
  c10::SmallVector<Tensor, 2> converted;
  for (const Tensor& x : inputs) converted.push_back(as_if_converted(x, common));
  return make_result(call, converted, common);
}

}  // namespace mylib::override
