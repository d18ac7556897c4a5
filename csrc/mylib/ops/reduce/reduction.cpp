#include "mylib/ops/reduce/reduction.h"

#include <ATen/TensorOperators.h>

#include "mylib/ops/tensors.h"

namespace mylib::ops {
reduce::Problem problem_of(const Call& call, const Shape& shape, const Results& results) {
  reduce::Problem problem;
  problem.sizes = c10::asIntArrayRefUnchecked(shape.sizes);
  problem.reduced = shape.reduced;
  for (size_t given = 0; const auto input : kInputs) {
    if ((call.*input).defined()) problem.inputs[given++] = to_read(call.*input);
  }
  for (size_t i = 0; i < results.size(); ++i) problem.per_result.at(i) = to_write(results[i]);
  return problem;
}

Results Reduction::run(const Call& call, bool compute) const {
  const Shape shape = shape_of(call);
  Results results = new_results(call, shape, compute);
  if (!compute) return results;
  warn_if_odd(call, shape);
  traits_.definition(problem_of(call, shape, results), call);
  return results;
}

Shape Reduction::shape_of(const Call& call) const {
  Shape shape{broadcast_inputs(*this, call)};
  const DimSet named = parse_dims(call.dims, std::ssize(shape.sizes), "dim");
  shape.reduced = call.dims.empty() ? ~DimSet{0} : named;
  shape.dtype = traits_.dtypes.result_type(*this, call);
  check(call, shape);
  return shape;
}

Results Reduction::new_results(const Call& call, const Shape& shape, bool compute) const {
  Results results(schema().returns().size());
  for (at::Tensor& result : results)
    result = new_result(call.self, shape.result_sizes(call.keepdim), shape.dtype, compute);
  return results;
}

void Reduction::check_norm_exists(double ord, const Shape& shape) const {
  if (ord >= 0 && !std::isinf(ord)) return;
  TORCH_SYM_CHECK(shape.count().sym_ne(0), name(), ": ord ", ord,
                  " has no value over an empty dimension, and the input has shape ",
                  c10::SymIntArrayRef(shape.sizes));
}

bool Reduction::has_kernels_for(const Call& call) const {
  return !any_input(call, [](const at::Tensor& x) { return x.is_complex(); }) &&
         !(call.dtype && at::isComplexType(*call.dtype));
}

Results Reduction::decompose(const Call& call) const {
  const Shape shape = shape_of(call);
  const at::ScalarType working = traits_.dtypes.formula_type(call, shape.dtype);
  Results results = formula(spelled_out(call, shape, working));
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
  // A batch of 0-dim tensors has a dimension, and would promote differently.
  if (has_kernels_for(call)) stacked.dtype = shape.dtype;
  return (*this)(stacked);
}

at::Tensor mean_of(const at::Tensor& terms, const Call& call) {
  if (!call.weight.defined()) return terms.mean(call.dims, call.keepdim);
  return (terms * call.weight).sum(call.dims, call.keepdim) /
         call.weight.sum(call.dims, call.keepdim);
}

}  // namespace mylib::ops
