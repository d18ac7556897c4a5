// Making results, describing tensors to the lower layers, and asking what a tensor is.
#pragma once

#include <ATen/core/Tensor.h>

#include "mylib/base/type.h"
#include "mylib/copy/copy.h"
#include "mylib/loop/overlap.h"

namespace mylib::ops {

// As at::empty_like and at::empty. With `compute` the result is on the CPU and about to be filled:
// the dispatcher is bypassed, and a large one is offered huge pages.
at::Tensor result_like(const at::Tensor& like, at::ScalarType dtype, bool compute,
                       std::optional<at::MemoryFormat> format = std::nullopt);
at::Tensor new_result(const at::Tensor& sibling, c10::SymIntArrayRef sizes, at::ScalarType dtype,
                      bool compute);
// As at::empty_strided, with the sibling's dtype.
at::Tensor new_result_like(const at::Tensor& sibling, c10::SymIntArrayRef sizes,
                           c10::SymIntArrayRef strides, bool compute);

// The dimensions as they lie in memory, outermost first. An expanded one keeps its place.
at::DimVector memory_order(const at::Tensor& tensor);
// For decompositions, in ATen's terms: `values` with its dimensions in that order, or with the
// dtype and the order of a `result` that was not computed. Neither copies what is right already.
at::Tensor dense_in_order(const at::Tensor& values, at::IntArrayRef order);
at::Tensor laid_out_like(const at::Tensor& result, const at::Tensor& values);
// A 1-D tensor on the sibling's device, made by operators alone, so that a tracer can record it.
at::Tensor traceable_list(const at::Tensor& sibling, at::ArrayRef<double> values,
                          at::ScalarType dtype);

// A bool result for an elementwise operator on CPU tensors, with the sizes and strides that ATen
// would give it. The second input may be undefined.
at::Tensor new_mask(const at::Tensor& first, const at::Tensor& second = {});

// A 0-dim bool on the CPU.
at::Tensor new_truth(bool value);

// The first element. Raises for a tensor whose storage is missing or too small, as after
// untyped_storage().resize_(0).
const char* readable(const at::Tensor& tensor);
char* writable(const at::Tensor& tensor);

// Empty for the types that no kernel reads: complex, quantized and 8-bit floats.
std::optional<Type> engine_type(at::ScalarType dtype);

Type type_of(const at::Tensor& tensor);

// For a destination and a source of the same sizes.
copy::Problem copy_problem(const at::Tensor& to, const at::Tensor& from);
// The same for views of them, which must lie within each. The lists are borrowed.
copy::Problem copy_problem(const at::Tensor& to, at::IntArrayRef sizes, at::IntArrayRef to_strides,
                           const at::Tensor& from, at::IntArrayRef from_strides);

// Whether copy_elements has torch's values for these dtypes. From floating to integer it has not,
// where a value is out of range.
bool can_copy(at::ScalarType to, at::ScalarType from);
// As torch's copy_, which also makes the byte of a true bool 1.
void copy_elements(const copy::Problem& problem, at::ScalarType to, at::ScalarType from);

loop::Footprint footprint(const at::Tensor& tensor);

// Whether this is a dense CPU tensor and nothing more: no subclass, wrapper or lazy sign.
inline bool is_plain(const at::Tensor& tensor) {
  using enum c10::DispatchKey;
  constexpr c10::DispatchKeySet kUsual({CPU, ADInplaceOrView, AutogradCPU, AutocastCPU});
  return tensor.is_cpu() && (tensor.key_set() | kUsual) == kUsual;
}

// Whether it has a tangent, for forward-mode differentiation.
bool has_tangent(const at::Tensor& tensor);
// Whether an operator on it, called now, has a derivative to record in either mode.
bool is_differentiated(const at::Tensor& tensor);

}  // namespace mylib::ops
