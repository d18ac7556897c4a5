#include "mylib/ops/reduce/shape.h"

#include <ATen/ExpandUtils.h>
#include <c10/util/safe_numerics.h>

#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

// Sizes of 0 are left out, so that no part of the product overflows either.
bool count_overflows(c10::SymIntArrayRef sizes) {
  int64_t count = 1;
  return std::ranges::any_of(sizes, [&](const c10::SymInt& size) {
    return c10::mul_overflows(count, std::max<int64_t>(size.maybe_as_int().value_or(1), 1), &count);
  });
}

}  // namespace

at::DimVector Shape::dims() const {
  at::DimVector list;
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (contains(reduced, d)) list.push_back(static_cast<int64_t>(d));
  }
  return list;
}

at::SymDimVector Shape::result_sizes(bool keepdim) const {
  at::SymDimVector result;
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (!contains(reduced, d)) {
      result.push_back(sizes[d]);
    } else if (keepdim) {
      result.emplace_back(1);
    }
  }
  return result;
}

c10::SymInt Shape::count() const {
  c10::SymInt product = 1;
  for (const int64_t d : dims()) product *= sizes[d];
  return product;
}

at::SymDimVector broadcast_inputs(const Operator& op, const Call& call) {
  at::SymDimVector sizes;
  for (size_t k = 0; k < kInputs.size(); ++k) {
    const at::Tensor& input = call.*kInputs[k];
    if (!input.defined()) continue;
    op.check_strided(input, kInputNames[k]);
    TORCH_CHECK_NOT_IMPLEMENTED(input.is_complex() || engine_type(input.scalar_type()), op.name(),
                                ": ", kInputNames[k], " has dtype ", input.scalar_type(),
                                ", which is not supported; convert it first");
    const bool is_cpu_scalar = input.is_cpu() && input.dim() == 0;
    TORCH_CHECK(input.device() == call.self.device() || is_cpu_scalar, op.name(), ": ",
                kInputNames[k], " is on ", input.device(), ", but self is on ", call.self.device());
    const at::SymDimVector before = sizes;
    if (k == 0) {
      sizes.assign(input.sym_sizes().begin(), input.sym_sizes().end());
      continue;
    }
    try {
      sizes = at::infer_size_symdimvector(before, input.sym_sizes());
    } catch (const c10::Error&) {
      TORCH_CHECK(false, op.name(), ": ", kInputNames[k], " has shape ", input.sym_sizes(),
                  ", which does not broadcast with ", c10::SymIntArrayRef(before));
    }
  }
  TORCH_CHECK(!count_overflows(sizes), op.name(), ": the inputs broadcast to shape ",
              c10::SymIntArrayRef(sizes), ", whose number of elements overflows 64 bits");
  return sizes;
}

bool is_full(const at::Tensor& tensor, const Shape& shape) {
  return std::ranges::equal(tensor.sym_sizes(), shape.sizes,
                            [](const c10::SymInt& a, const c10::SymInt& b) {
                              return TORCH_STATICALLY_KNOWN_TRUE(a.sym_eq(b));
                            });
}

at::Tensor to_full(const at::Tensor& tensor, const Shape& shape) {
  return is_full(tensor, shape) ? tensor : tensor.expand_symint(shape.sizes);
}

at::Tensor with_reduced_dims(at::Tensor result, const Shape& shape, bool keepdim) {
  for (const int64_t d : keepdim ? at::DimVector() : shape.dims()) result = result.unsqueeze(d);
  return result;
}

Call spelled_out(const Call& call, const Shape& shape, std::optional<at::ScalarType> dtype) {
  Call full = call;
  for (const auto member : kInputs) {
    at::Tensor& input = full.*member;
    if (!input.defined()) continue;
    if (input.device() != call.self.device()) input = input.to(call.self.device());
    input = to_full(input.to(dtype.value_or(input.scalar_type())), shape);
  }
  full.dims = shape.dims();
  full.dtype.reset();
  return full;
}

}  // namespace mylib::ops
