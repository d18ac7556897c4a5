#include "mylib/ops/reduce/reduction.h"

#include <ATen/ExpandUtils.h>
#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>
#include <c10/util/safe_numerics.h>

#include "mylib/ops/reduce/arrays.h"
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

Shape Reduction::shape_of(const Call& call) const {
  Shape shape;
  for (size_t k = 0; k < kInputs.size(); ++k) {
    const at::Tensor& input = call.*kInputs[k];
    if (!input.defined()) continue;
    check_strided(input, kInputNames[k]);
    TORCH_CHECK_NOT_IMPLEMENTED(input.is_complex() || engine_type(input.scalar_type()), name(),
                                ": ", kInputNames[k], " has dtype ", input.scalar_type(),
                                ", which is not supported; convert it first");
    const bool is_cpu_scalar = input.is_cpu() && input.dim() == 0;
    TORCH_CHECK(input.device() == call.self.device() || is_cpu_scalar, name(), ": ", kInputNames[k],
                " is on ", input.device(), ", but self is on ", call.self.device());
    const at::SymDimVector before = shape.sizes;
    if (k == 0) {
      shape.sizes.assign(input.sym_sizes().begin(), input.sym_sizes().end());
      continue;
    }
    try {
      shape.sizes = at::infer_size_symdimvector(before, input.sym_sizes());
    } catch (const c10::Error&) {
      TORCH_CHECK(false, name(), ": ", kInputNames[k], " has shape ", input.sym_sizes(),
                  ", which does not broadcast with ", c10::SymIntArrayRef(before));
    }
  }
  TORCH_CHECK(!count_overflows(shape.sizes), name(), ": the inputs broadcast to shape ",
              c10::SymIntArrayRef(shape.sizes), ", whose number of elements overflows 64 bits");
  const DimSet named = parse_dims(call.dims, std::ssize(shape.sizes), "dim");
  shape.reduced = call.dims.empty() ? ~DimSet{0} : named;
  shape.dtype = result_type(call);
  check(call, shape);
  return shape;
}

at::ScalarType Reduction::result_type(const Call& call) const {
  if (traits_.integers == Integers::kAlwaysInt64) return at::kLong;
  // The promoted type of the inputs that are no integers: of those with dimensions, and of the
  // rest.
  std::array<std::optional<at::ScalarType>, 2> promoted;
  for (const auto member : kInputs) {
    const at::Tensor& input = call.*member;
    if (!input.defined() || at::isIntegralType(input.scalar_type(), true)) continue;
    const bool counts_less = input.dim() == 0 && !traits_.scalars_promote && !input.is_complex();
    std::optional<at::ScalarType>& type = promoted[counts_less ? 1 : 0];
    type = type ? at::promoteTypes(*type, input.scalar_type()) : input.scalar_type();
  }
  const std::optional<at::ScalarType> inexact = promoted[0] ? promoted[0] : promoted[1];
  if (!call.dtype) {
    if (inexact) return *inexact;
    if (traits_.integers == Integers::kKept) return call.self.scalar_type();
    return traits_.integers == Integers::kToInt64 ? at::kLong : at::kFloat;
  }
  const at::ScalarType dtype = *call.dtype;
  TORCH_CHECK(at::isComplexType(dtype) || engine_type(dtype), name(), ": dtype ", dtype,
              " is not supported");
  TORCH_CHECK(
      !at::isIntegralType(dtype, true) || (!inexact && traits_.integers == Integers::kToInt64),
      name(), ": dtype must be a floating type for this input, got ", dtype);
  return dtype;
}

void Reduction::check_norm_exists(const Call& call, const Shape& shape) const {
  if (call.ord >= 0 && !std::isinf(call.ord)) return;
  TORCH_SYM_CHECK(shape.count().sym_ne(0), name(), ": ord ", call.ord,
                  " has no value over an empty dimension, and the input has shape ",
                  c10::SymIntArrayRef(shape.sizes));
}

kernels::Options Reduction::options_of(const Call& call) {
  return {
      .ord = call.ord, .eps = call.eps, .correction = call.correction, .constant = call.constant};
}

bool Reduction::has_kernels_for(const Call& call) const {
  const auto is_complex = [&](auto input) {
    return (call.*input).defined() && (call.*input).is_complex();
  };
  return std::ranges::none_of(kInputs, is_complex) &&
         !(call.dtype && at::isComplexType(*call.dtype));
}

Results Reduction::run(const Call& call, bool compute) const {
  const RecipeOf recipe = call.weight.defined() ? traits_.weighted : traits_.recipe;
  return run_recipe(call, compute ? recipe() : nullptr);
}

Results Reduction::run_recipe(const Call& call, kernels::Recipe recipe) const {
  const bool compute = recipe != nullptr;
  const Shape shape = shape_of(call);
  Results results;
  for (size_t i = 0; i < schema().returns().size(); ++i) {
    results.push_back(
        new_result(call.self, shape.result_sizes(call.keepdim), shape.dtype, compute));
  }
  if (!compute) return results;
  warn_if_odd(call, shape);
  Arrays arrays(c10::asIntArrayRefUnchecked(shape.sizes), shape.reduced, options_of(call));
  for (const auto input : kInputs) arrays.add_input(call.*input);
  for (size_t i = 0; i < results.size(); ++i) arrays.set_result(i, results[i]);
  arrays.call.indexed = traits_.integers == Integers::kAlwaysInt64;
  drivers::reduce(arrays.call, recipe);
  return results;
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

Results Reduction::decompose(const Call& call) const {
  const Shape shape = shape_of(call);
  // Wide enough for the inputs and the result. Half types work in float32, so as to round once.
  const bool compares =
      traits_.integers == Integers::kKept || traits_.integers == Integers::kAlwaysInt64;
  at::ScalarType working =
      at::isIntegralType(shape.dtype, true) ? at::kLong : at::toOpMathType(shape.dtype);
  for (const auto member : kInputs) {
    const at::Tensor& input = call.*member;
    if (input.defined() && !at::isIntegralType(input.scalar_type(), true)) {
      working = at::promoteTypes(working, input.scalar_type());
    }
  }
  Results results = formula(spelled_out(call, shape, compares ? call.self.scalar_type() : working));
  for (at::Tensor& result : results) {
    const bool stays_real = !result.is_complex() && at::isComplexType(working);
    result = result.to(stays_real ? c10::toRealValueType(shape.dtype) : shape.dtype).contiguous();
  }
  return results;
}

Results Reduction::batched(const Call& call, Call stacked) const {
  const Shape shape = shape_of(call);
  // Scalars get a dimension to reduce, and the inputs of lower rank line up behind the batch.
  const int64_t rank = std::max<int64_t>(std::ssize(shape.sizes), 1);
  for (const auto member : kInputs) {
    at::Tensor& input = stacked.*member;
    while (input.defined() && input.dim() <= rank) input = input.unsqueeze(1);
  }
  stacked.dims = behind_batch(shape.sizes.empty() ? at::DimVector{0} : shape.dims(), rank, "dim");
  stacked.keepdim = call.keepdim && !shape.sizes.empty();
  if (has_kernels_for(call))
    stacked.dtype = shape.dtype;  // Scalars promote less than a batch of them.
  return (*this)(stacked);
}

at::Tensor mean_of(const at::Tensor& terms, const Call& call) {
  if (!call.weight.defined()) return terms.mean(call.dims, call.keepdim);
  return (terms * call.weight).sum(call.dims, call.keepdim) /
         call.weight.sum(call.dims, call.keepdim);
}

}  // namespace mylib::ops
