#include "mylib/ops/reduce/arrays.h"

#include <algorithm>

#include "mylib/ops/tensors.h"

namespace mylib::ops {

Arrays::Arrays(at::IntArrayRef sizes, DimSet reduced, const kernels::Options& options) {
  call.sizes = sizes;
  call.reduced = reduced;
  call.options = options;
}

// Aligns the tensor's dimensions with the call's from the right, passing over those in `missing`.
// The drivers trust what this returns, so it raises unless the tensor broadcasts to the call.
drivers::Array Arrays::describe(const at::Tensor& tensor, const char* data, DimSet missing) {
  at::DimVector& strides = strides_.at(described_++);
  strides.assign(call.sizes.size(), 0);
  const at::IntArrayRef own_sizes = tensor.sizes();
  const at::IntArrayRef own_strides = tensor.strides();
  size_t own = own_sizes.size();
  for (size_t d = strides.size(); d-- > 0 && own > 0;) {
    if (contains(missing, d)) continue;
    if (own_sizes[own - 1] != 1 && own_sizes[own - 1] != call.sizes[d]) break;
    if (own_sizes[--own] != 1) strides[d] = own_strides[own];
  }
  TORCH_CHECK(own == 0, "mylib: a tensor of shape ", own_sizes,
              " does not fit a reduction of shape ",
              at::IntArrayRef(call.sizes.data(), call.sizes.size()));

  // The drivers write only to results and outputs.
  return {const_cast<char*>(data), type_of(tensor), {strides.data(), strides.size()}, true};
}

DimSet Arrays::missing_from_result(const at::Tensor& tensor) const {
  return tensor.dim() == std::ssize(call.sizes) ? 0 : call.reduced;
}

void Arrays::add_input(const at::Tensor& tensor) {
  if (tensor.defined()) call.inputs.at(inputs_++) = describe(tensor, readable(tensor), 0);
}

void Arrays::set_result(size_t index, const at::Tensor& tensor) {
  if (tensor.defined())
    call.per_result.at(index) = describe(tensor, writable(tensor), missing_from_result(tensor));
}

void Arrays::set_gradient(size_t index, const at::Tensor& tensor) {
  if (tensor.defined())
    call.per_result.at(index) = describe(tensor, readable(tensor), missing_from_result(tensor));
}

void Arrays::set_output(size_t index, const at::Tensor& tensor) {
  if (tensor.defined()) call.per_element.at(index) = describe(tensor, writable(tensor), 0);
}

}  // namespace mylib::ops
