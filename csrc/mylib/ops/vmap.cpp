#include <ATen/functorch/PlumbingHelper.h>

#include "mylib/ops/dispatch.h"

namespace mylib::ops {

void on_vmap(const Operator& op, c10::DispatchKeySet /*keys*/, Stack& stack) {
  const c10::impl::ExcludeDispatchKeyGuard guard(c10::DispatchKey::FuncTorchBatched);
  const auto layer = at::functorch::maybeCurrentDynamicLayer();
  TORCH_CHECK(layer.has_value(), op.name(), ": a tensor has escaped from the function under vmap");
  const int64_t level = layer->layerId();
  const Call call = op.signature().pop(stack);
  Call stacked = call;
  c10::SmallVector<at::Tensor*> tensors;
  for (const auto member : kTensors) {
    if ((stacked.*member).defined()) tensors.push_back(&(stacked.*member));
  }
  for (at::Tensor& listed : stacked.tensors) tensors.push_back(&listed);
  const auto is_batched = [&](const at::Tensor* tensor) {
    return at::functorch::isBatchedAtLevel(*tensor, level);
  };
  if (std::ranges::none_of(tensors, is_batched)) return push_results(stack, op(call));

  // Expanding costs nothing, and leaves each operator one case to handle.
  for (at::Tensor* each : tensors) {
    at::Tensor& tensor = *each;
    const auto [plain, dim] = at::functorch::unwrapTensorAtLevel(tensor, level);
    at::SymDimVector sizes{layer->batchSize()};
    sizes.append(tensor.sym_sizes().begin(), tensor.sym_sizes().end());
    tensor = dim ? plain.movedim(*dim, 0) : plain.expand_symint(sizes);
  }
  Results results = op.batched(call, stacked);
  for (at::Tensor& result : results) {
    result =
        op.written() == nullptr ? at::functorch::makeBatched(result, 0, level) : call.*op.written();
  }
  push_results(stack, results);
}

}  // namespace mylib::ops
