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
// On the CPU, and about to be filled. Dense if there are no strides.
at::Tensor new_result(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType dtype);
// As at::empty_strided, with the sibling's dtype.
at::Tensor new_result_like(const at::Tensor& sibling, c10::SymIntArrayRef sizes,
                           c10::SymIntArrayRef strides, bool compute);

// The format that torch would suggest for such a tensor, and the strides of a new one in a format.
at::MemoryFormat format_of(at::IntArrayRef sizes, at::IntArrayRef strides);
at::DimVector dense_strides(at::IntArrayRef sizes, at::MemoryFormat format);

// The dimensions as they lie in memory, outermost first. An expanded one keeps its place.
at::DimVector memory_order(const at::Tensor& tensor);
// For decompositions, in ATen's terms: `values` with its dimensions in that order, or with the
// dtype and the order of a `result` that was not computed. Neither copies what is right already.
at::Tensor dense_in_order(const at::Tensor& values, at::IntArrayRef order);
at::Tensor laid_out_like(const at::Tensor& result, const at::Tensor& values);
// A 1-D tensor on the sibling's device, made by operators alone, so that a tracer can record it.
at::Tensor traceable_list(const at::Tensor& sibling, at::ArrayRef<double> values,
                          at::ScalarType dtype);

// The result of an elementwise operator on CPU tensors, with the sizes and strides that ATen would
// give it. If `out` is defined it is that, which must have this dtype, and these sizes or none.
at::Tensor elementwise_result(at::ScalarType dtype, at::TensorList inputs,
                              const at::Tensor& out = {});

// Whether both are one dense row, in the same order.
inline bool lie_alike(const at::Tensor& a, const at::Tensor& b) {
  return a.sizes() == b.sizes() &&
         ((a.is_contiguous() && b.is_contiguous()) ||
          (a.strides() == b.strides() && a.is_non_overlapping_and_dense()));
}

// The elements of a CPU tensor, or one number.
std::vector<double> as_doubles(const at::Tensor& tensor);
inline std::vector<double> as_doubles(double number) { return {number}; }

// A 0-dim bool on the CPU.
at::Tensor new_truth(bool value);

// Raises for a tensor whose storage is missing or too small, as after untyped_storage().resize_(0).
void check_storage(const at::Tensor& tensor);

// The tensor as the lower layers take it, after that check. It borrows the tensor's lists. An
// undefined tensor gives an array that is absent.
Array to_read(const at::Tensor& tensor);
Array to_write(const at::Tensor& tensor);
// Only to ask about overlaps: with no check, and a copy-on-write tensor stays one.
Array footprint(const at::Tensor& tensor);

// Empty for the types that no kernel reads: complex, quantized and 8-bit floats.
std::optional<Type> engine_type(at::ScalarType dtype);

// Raises for those.
Type type_of(const at::Tensor& tensor);

// Of a floating dtype.
double epsilon_of(at::ScalarType dtype);

// Whether copy::copy_values has torch's values for these dtypes. From floating to the unsigned
// types beyond a byte it has not, where a value is out of range.
bool can_copy(at::ScalarType to, at::ScalarType from);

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

// As is_differentiated, and also wherever the tensors that reach a kernel would not show it:
// under torch.func, in a tensor subclass or in a compiled graph. `b` may be undefined.
bool may_be_differentiated(const at::Tensor& a, const at::Tensor& b = {});

}  // namespace mylib::ops
