#include "mylib/ops/tensors.h"

#include <ATen/Dispatch.h>
#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>
#include <ATen/SavedTensorHooks.h>
#include <ATen/TensorIterator.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/stack.h>
#include <c10/core/AutogradState.h>
#include <c10/core/GradMode.h>
#include <c10/util/strides.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "mylib/memory/pool.h"

namespace mylib::ops {
namespace {

at::Tensor with_huge_pages(at::Tensor tensor) {
  memory::will_be_written(tensor.mutable_data_ptr(), static_cast<int64_t>(tensor.nbytes()));
  return tensor;
}

Array array_at(const void* data, const at::Tensor& tensor) {
  if (const std::optional<Type> type = engine_type(tensor.scalar_type()))
    return {data, *type, tensor.sizes(), tensor.strides()};
  return Array::of_width(data, tensor.element_size(), tensor.sizes(), tensor.strides());
}

}  // namespace

at::Tensor result_like(const at::Tensor& like, at::ScalarType dtype, bool compute,
                       std::optional<at::MemoryFormat> format) {
  if (compute && !format && !like.is_quantized() && like.is_non_overlapping_and_dense()) {
    return with_huge_pages(at::detail::empty_strided_cpu(like.sizes(), like.strides(), dtype));
  }
  at::Tensor result = at::empty_like(like, like.options().dtype(dtype), format);
  return compute ? with_huge_pages(std::move(result)) : result;
}

at::Tensor new_result(const at::Tensor& sibling, c10::SymIntArrayRef sizes, at::ScalarType dtype,
                      bool compute) {
  if (!compute) return at::empty_symint(sizes, sibling.options().dtype(dtype));
  return new_result(c10::asIntArrayRefUnchecked(sizes), {}, dtype);
}

at::Tensor new_result(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType dtype) {
  return with_huge_pages(strides.empty() ? at::detail::empty_cpu(sizes, dtype)
                                         : at::detail::empty_strided_cpu(sizes, strides, dtype));
}

at::Tensor new_result_like(const at::Tensor& sibling, c10::SymIntArrayRef sizes,
                           c10::SymIntArrayRef strides, bool compute) {
  if (!compute) return at::empty_strided_symint(sizes, strides, sibling.options());
  return new_result(c10::asIntArrayRefUnchecked(sizes), c10::asIntArrayRefUnchecked(strides),
                    sibling.scalar_type());
}

at::MemoryFormat format_of(at::IntArrayRef sizes, at::IntArrayRef strides) {
  if (c10::is_channels_last_strides_2d(sizes, strides)) return at::MemoryFormat::ChannelsLast;
  if (c10::is_channels_last_strides_3d(sizes, strides)) return at::MemoryFormat::ChannelsLast3d;
  return at::MemoryFormat::Contiguous;
}

at::DimVector dense_strides(at::IntArrayRef sizes, at::MemoryFormat format) {
  if (format == at::MemoryFormat::Contiguous) return c10::contiguous_strides(sizes);
  return at::DimVector(at::IntArrayRef(sizes.size() == 4
                                           ? c10::get_channels_last_strides_2d(sizes)
                                           : c10::get_channels_last_strides_3d(sizes)));
}

at::DimVector memory_order(const at::Tensor& tensor) {
  at::DimVector order(tensor.dim());
  std::iota(order.begin(), order.end(), 0);
  if (tensor.is_contiguous_or_false()) return order;
  const auto stride = [&](int64_t dim) { return tensor.sym_stride(dim); };
  at::DimVector moving;
  std::ranges::copy_if(order, std::back_inserter(moving),
                       [&](int64_t d) { return stride(d) != 0; });
  at::DimVector sorted = moving;
  // Equal strides keep their order. One comparison decides, since symbolic ones each add a guard.
  std::ranges::sort(sorted, [&](int64_t a, int64_t b) {
    return a < b ? stride(a) >= stride(b) : a > b && stride(a) > stride(b);
  });
  for (size_t i = 0; i < moving.size(); ++i) order[moving[i]] = sorted[i];
  return order;
}

at::Tensor dense_in_order(const at::Tensor& values, at::IntArrayRef order) {
  if (std::ranges::is_sorted(order)) return values.contiguous();
  std::vector<int64_t> back(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) back[order[i]] = i;
  return values.permute(order).contiguous().permute(back);
}

at::Tensor laid_out_like(const at::Tensor& result, const at::Tensor& values) {
  return dense_in_order(values.to(result.scalar_type()), memory_order(result));
}

at::Tensor traceable_list(const at::Tensor& sibling, at::ArrayRef<double> values,
                          at::ScalarType dtype) {
  std::vector<at::Tensor> each{sibling.new_zeros({}, dtype)};  // There must be one to stack.
  for (const double value : values) {
    // new_full would refuse a value that rounds to infinity.
    each.push_back(
        sibling.new_full({}, dtype == at::kFloat ? static_cast<float>(value) : value, dtype));
  }
  return at::stack(each).slice(0, 1);
}

at::Tensor elementwise_result(at::ScalarType dtype, at::TensorList inputs, const at::Tensor& out) {
  at::DimVector sizes(inputs[0].sizes());
  for (const at::Tensor& x : inputs.slice(1)) sizes = at::infer_size_dimvector(sizes, x.sizes());
  if (out.defined()) {
    TORCH_CHECK(out.dtype() == dtype &&
                (out.numel() == 0 || out.sizes() == at::IntArrayRef(sizes)));
    if (out.numel() > 0) return out;
  }
  // Beside a lone number, ATen may give a dimension of size 1 another stride.
  const auto is_contiguous = [&](const at::Tensor& x) {
    return x.sizes() == at::IntArrayRef(sizes) ? x.is_contiguous()
                                               : x.dim() == 0 && std::ranges::count(sizes, 1) == 0;
  };
  if (!out.defined() && std::ranges::all_of(inputs, is_contiguous))
    return new_result(sizes, {}, dtype);
  at::TensorIteratorConfig config;
  config.check_all_same_dtype(false).declare_static_dtype_and_device(dtype, at::kCPU);
  config.add_output(out);
  for (const at::Tensor& input : inputs) config.add_const_input(input);
  at::Tensor result = config.build().output();
  return out.defined() ? result : with_huge_pages(std::move(result));
}

std::vector<double> as_doubles(const at::Tensor& tensor) {
  return copy::as_doubles(to_read(tensor));
}

at::Tensor new_truth(bool value) {
  at::Tensor truth = at::detail::empty_cpu({}, at::kBool);
  *truth.mutable_data_ptr<bool>() = value;
  return truth;
}

void check_storage(const at::Tensor& tensor) {
  if (tensor.numel() == 0) return;
  const size_t needed = at::detail::computeStorageNbytes(
      tensor.sizes(), tensor.strides(), tensor.itemsize(), tensor.storage_offset());
  const size_t held = tensor.storage().data() == nullptr ? 0 : tensor.storage().nbytes();
  TORCH_CHECK(held >= needed, "mylib: a tensor of shape ", tensor.sizes(), " needs ", needed,
              " bytes, but its storage holds ", held);
}

Array to_read(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  check_storage(tensor);
  return array_at(tensor.const_data_ptr(), tensor);
}

Array to_write(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  check_storage(tensor);
  return array_at(tensor.mutable_data_ptr(), tensor);
}

Array footprint(const at::Tensor& tensor) {
  const auto* storage = static_cast<const char*>(tensor.storage().data());
  return array_at(
      storage == nullptr ? nullptr : storage + (tensor.storage_offset() * tensor.element_size()),
      tensor);
}

std::optional<Type> engine_type(at::ScalarType dtype) {
  using enum at::ScalarType;
  static constexpr std::array<at::ScalarType, kTypes> kInOrder{
      Double, Float, BFloat16, Half, Byte, Char, Bool, Short, UInt16, Int, UInt32, Long, UInt64};
  const auto* found = std::ranges::find(kInOrder, dtype);
  if (found == kInOrder.end()) return std::nullopt;
  return static_cast<Type>(found - kInOrder.begin());
}

Type type_of(const at::Tensor& tensor) {
  const std::optional<Type> type = engine_type(tensor.scalar_type());
  TORCH_CHECK_NOT_IMPLEMENTED(type, "mylib: dtype ", tensor.scalar_type(), " is not supported");
  return *type;  // NOLINT(bugprone-unchecked-optional-access): the macro has checked.
}

double epsilon_of(at::ScalarType dtype) {
  return AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "", [] {
    return static_cast<double>(std::numeric_limits<scalar_t>::epsilon());
  });
}

bool can_copy(at::ScalarType to, at::ScalarType from) {
  return to == from || (engine_type(to) && engine_type(from) &&
                        !(c10::isBarebonesUnsignedType(to) && at::isFloatingType(from)));
}

bool has_tangent(const at::Tensor& tensor) {
  return tensor.defined() && tensor._fw_grad(0).defined();
}

bool is_differentiated(const at::Tensor& tensor) {
  return (tensor.defined() && tensor.requires_grad() && c10::GradMode::is_enabled()) ||
         has_tangent(tensor);
}

bool may_be_differentiated(const at::Tensor& a, const at::Tensor& b) {
  const c10::AutogradState& state = c10::AutogradState::get_tls_state();
  if (state.get_inference_mode()) return false;
  // Torch has no flag for any of these, but each leaves a sign. A compiled graph is the forward
  // pass of an autograd.Function.
  const bool in_torch_func = !at::SavedTensorDefaultHooks::is_enabled();
  const bool in_a_function = !state.get_fw_grad_mode();
  const bool in_a_subclass =
      c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::FuncTorchGradWrapper);
  return in_torch_func || in_a_function || in_a_subclass || is_differentiated(a) ||
         is_differentiated(b);
}

}  // namespace mylib::ops
