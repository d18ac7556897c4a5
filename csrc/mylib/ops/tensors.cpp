#include "mylib/ops/tensors.h"

#include <ATen/EmptyTensor.h>
#include <ATen/TensorIterator.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/stack.h>
#include <c10/core/GradMode.h>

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

void check_storage(const at::Tensor& tensor) {
  if (tensor.numel() == 0) return;
  const size_t needed = at::detail::computeStorageNbytes(
      tensor.sizes(), tensor.strides(), tensor.itemsize(), tensor.storage_offset());
  const size_t held = tensor.storage().data() == nullptr ? 0 : tensor.storage().nbytes();
  TORCH_CHECK(held >= needed, "mylib: a tensor of shape ", tensor.sizes(), " needs ", needed,
              " bytes, but its storage holds ", held);
}

Type known_type(at::ScalarType dtype) {
  const std::optional<Type> type = engine_type(dtype);
  if (!type)
    C10_THROW_ERROR(NotImplementedError, c10::str("mylib: dtype ", dtype, " is not supported"));
  return *type;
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
  return with_huge_pages(at::detail::empty_cpu(c10::asIntArrayRefUnchecked(sizes), dtype));
}

at::Tensor new_result_like(const at::Tensor& sibling, c10::SymIntArrayRef sizes,
                           c10::SymIntArrayRef strides, bool compute) {
  if (!compute) return at::empty_strided_symint(sizes, strides, sibling.options());
  return with_huge_pages(at::detail::empty_strided_cpu(c10::asIntArrayRefUnchecked(sizes),
                                                       c10::asIntArrayRefUnchecked(strides),
                                                       sibling.scalar_type()));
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

at::Tensor new_mask(const at::Tensor& first, const at::Tensor& second) {
  const bool alike =
      !second.defined() || (second.is_contiguous() && second.sizes() == first.sizes());
  if (alike && first.is_contiguous()) return new_result(first, first.sym_sizes(), at::kBool, true);
  at::TensorIteratorConfig config;
  config.check_all_same_dtype(false).declare_static_dtype_and_device(at::kBool, at::kCPU);
  config.add_owned_output({}).add_const_input(first);
  if (second.defined()) config.add_const_input(second);
  return with_huge_pages(config.build().output());
}

at::Tensor new_truth(bool value) {
  at::Tensor truth = at::detail::empty_cpu({}, at::kBool);
  *truth.mutable_data_ptr<bool>() = value;
  return truth;
}

const char* readable(const at::Tensor& tensor) {
  check_storage(tensor);
  return static_cast<const char*>(tensor.const_data_ptr());
}

char* writable(const at::Tensor& tensor) {
  check_storage(tensor);
  return static_cast<char*>(tensor.mutable_data_ptr());
}

std::optional<Type> engine_type(at::ScalarType dtype) {
  using enum at::ScalarType;
  static constexpr std::array<at::ScalarType, kTypes> kInOrder{
      Double, Float, BFloat16, Half, Byte, Char, Bool, Short, UInt16, Int, UInt32, Long, UInt64};
  const auto* found = std::ranges::find(kInOrder, dtype);
  if (found == kInOrder.end()) return std::nullopt;
  return static_cast<Type>(found - kInOrder.begin());
}

Type type_of(const at::Tensor& tensor) { return known_type(tensor.scalar_type()); }

copy::Problem copy_problem(const at::Tensor& to, const at::Tensor& from) {
  return copy_problem(to, from.sizes(), to.strides(), from, from.strides());
}

copy::Problem copy_problem(const at::Tensor& to, at::IntArrayRef sizes, at::IntArrayRef to_strides,
                           const at::Tensor& from, at::IntArrayRef from_strides) {
  return {sizes, from.element_size(), writable(to), to_strides, readable(from), from_strides};
}

bool can_copy(at::ScalarType to, at::ScalarType from) {
  return to == from || (engine_type(to) && engine_type(from) &&
                        (at::isFloatingType(to) || !at::isFloatingType(from)));
}

void copy_elements(const copy::Problem& problem, at::ScalarType to, at::ScalarType from) {
  if (to == from && to != at::kBool) return copy::flip(problem, 0);
  copy::copy_as(problem, known_type(to == at::kBool && from == to ? at::kByte : to),
                known_type(from));
}

loop::Footprint footprint(const at::Tensor& tensor) {
  return {reinterpret_cast<int64_t>(tensor.storage().data()) +
              (tensor.storage_offset() * tensor.element_size()),
          tensor.element_size(), tensor.sizes(), tensor.strides()};
}

bool has_tangent(const at::Tensor& tensor) {
  return tensor.defined() && tensor._fw_grad(0).defined();
}

bool is_differentiated(const at::Tensor& tensor) {
  return (tensor.defined() && tensor.requires_grad() && c10::GradMode::is_enabled()) ||
         has_tangent(tensor);
}

}  // namespace mylib::ops
