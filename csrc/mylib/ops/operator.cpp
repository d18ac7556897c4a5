#include "mylib/ops/operator.h"

#include <ATen/TensorOperators.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>

#include "mylib/ops/stock.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {

Operator::Operator(const std::string& schema)
    : schema_(torch::jit::parseSchema(schema)), signature_(schema_) {
  schema_.setAliasAnalysis(c10::AliasAnalysisKind::FROM_SCHEMA);
  if (schema_.is_mutable()) written_ = schema_.is_mutable("self") ? &Call::self : &Call::out;
}

const c10::OperatorHandle& Operator::handle() const {
  TORCH_INTERNAL_ASSERT(handle_.has_value());
  return *handle_;
}

Results Operator::via_aten(const Call& call) const {
  const StockScope stock;
  return decompose(call);
}

Results Operator::operator()(const Call& call) const {
  torch::jit::Stack stack = signature_.box(call);
  handle().callBoxed(stack);
  return to_results(stack);
}

int64_t Operator::parse_dim(int64_t dim, int64_t rank, const char* argument) const {
  const int64_t n = std::max<int64_t>(rank, 1);
  TORCH_CHECK_INDEX(-n <= dim && dim < n, name(), ": ", argument, " ", dim,
                    " is out of range for a tensor of ", rank, " dimensions (expected ", -n, " to ",
                    n - 1, ")");
  return dim < 0 ? dim + n : dim;
}

DimSet Operator::parse_dims(at::IntArrayRef dims, int64_t rank, const char* argument) const {
  TORCH_CHECK(rank <= kMaxDims, name(), ": self has ", rank, " dimensions, but at most ", kMaxDims,
              " are supported");
  DimSet set = 0;
  for (const int64_t dim : dims) {
    const int64_t d = parse_dim(dim, rank, argument);
    TORCH_CHECK(!contains(set, d), name(), ": dimension ", d, " appears multiple times in ",
                argument, " ", dims);
    set |= only(d);
  }
  return set;
}

at::DimVector Operator::behind_batch(at::IntArrayRef dims, int64_t rank,
                                     const char* argument) const {
  const DimSet set = parse_dims(dims, rank, argument);
  at::DimVector shifted;
  for (int64_t d = 0; d < rank; ++d) {
    if (contains(set, d)) shifted.push_back(d + 1);
  }
  return shifted;
}

void Operator::check_distinct_elements(const Array& target, const char* argument) const {
  TORCH_CHECK(!loop::overlaps_itself(target), name(), ": elements of ", argument,
              " overlap: more than one refers to a single memory location (sizes ",
              at::IntArrayRef(target.sizes.data(), target.sizes.size()), ", strides ",
              at::IntArrayRef(target.strides.data(), target.strides.size()), "); clone() it first");
}

void Operator::check_strided(const at::Tensor& tensor, const char* argument) const {
  TORCH_CHECK_NOT_IMPLEMENTED(!tensor.is_nested(), name(), ": ", argument,
                              " is a nested tensor; pad or unbind it first");
  TORCH_CHECK_NOT_IMPLEMENTED(tensor.layout() == at::kStrided, name(), ": ", argument,
                              " has layout ", tensor.layout(),
                              ", but sparse and opaque tensors are not supported; "
                              "call to_dense() first");
}

bool are_unobserved(const Call& call, const Results& gradients) {
  const auto is_unobserved = [](const at::Tensor& tensor) {
    return !tensor.defined() || (is_plain(tensor) && !is_differentiated(tensor));
  };
  return !c10::impl::TorchDispatchModeTLS::any_modes_set() &&
         std::ranges::all_of(gradients, is_unobserved) &&
         std::ranges::all_of(kInputs, [&](auto input) { return is_unobserved(call.*input); });
}

void accumulate(at::Tensor& sum, const at::Tensor& term) {
  sum = sum.defined() ? sum + term : term;
}

}  // namespace mylib::ops
