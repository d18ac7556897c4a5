// Derivatives, attached as ATen attaches its own: a kernel at the Autograd key that makes a Node.
// Unlike torch::autograd::Function, that works under torch.func.
#include <ATen/core/LegacyTypeDispatch.h>
#include <torch/csrc/autograd/VariableTypeUtils.h>

#include "mylib/ops/backward_node.h"
#include "mylib/ops/dispatch.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

namespace autograd = torch::autograd;
using Saves = Operator::Saves;

void run_below_autograd(const Operator& op, c10::DispatchKeySet keys, Stack& stack) {
  const at::AutoDispatchBelowAutograd guard;
  op.handle().redispatchBoxed(keys & c10::after_autograd_keyset, &stack);
}

Results propagate_tangents(const Operator& op, Call call) {
  PerInput tangents;
  for (size_t k = 0; k < kInputs.size(); ++k) {
    at::Tensor& input = call.*kInputs[k];
    if (!has_tangent(input)) continue;
    tangents[k] = input._fw_grad(0);
    input = input._fw_primal(0);
  }
  // The formula may save the primal, which is about to be overwritten.
  if (op.written() != nullptr && op.saves(call, 0) == Saves::kValues) call.self = call.self.clone();
  return op.result_tangents(call, tangents);
}

Results differentiate(const Operator& op, c10::DispatchKeySet keys, const Call& call) {
  const bool reverse_mode =
      autograd::compute_requires_grad(call.self, call.other, call.weight, call.out);
  const bool forward_mode =
      std::ranges::any_of(kTensors, [&](auto tensor) { return has_tangent(call.*tensor); });
  const bool in_place = op.written() == &Call::self;
  TORCH_CHECK(op.written() != &Call::out || !(reverse_mode || forward_mode), op.name(),
              ": out does not support automatic differentiation, but an argument needs it");
  if (in_place) autograd::check_inplace(call.self, reverse_mode);

  NodePointer node;
  Results tangents;
  const auto prepare = [&](const Call& seen) {
    if (reverse_mode) node = make_backward_node(op, seen);
    if (forward_mode) tangents = propagate_tangents(op, seen);
  };
  if (!op.keeps_indices()) prepare(call);  // While an input that is written has its old values.
  Stack stack = op.signature().box(call);
  run_below_autograd(op, keys, stack);
  const Results results = in_place ? Results{call.self} : to_results(stack);
  if (op.keeps_indices()) {
    Call with_indices = call;
    with_indices.per_sample = results.back();
    prepare(with_indices);
  }

  for (size_t i = 0; i < results.size(); ++i) {
    if (!autograd::isDifferentiableType(results[i].scalar_type())) continue;
    if (reverse_mode && in_place) autograd::rebase_history(results[i], node);
    if (reverse_mode && !in_place) autograd::set_history(results[i], node);
    if (forward_mode)
      results[i]._set_fw_grad(in_place ? call.self._fw_grad(0).copy_(tangents[i]) : tangents[i], 0,
                              in_place);
  }
  return results;
}

}  // namespace

void on_autograd(const Operator& op, c10::DispatchKeySet keys, Stack& stack) {
  bool involved = false;
  bool elsewhere = false;
  for (const c10::IValue& argument : torch::jit::last(stack, op.schema().arguments().size())) {
    if (!argument.isTensor() || !argument.toTensor().defined()) continue;
    const at::Tensor& tensor = argument.toTensor();
    involved = involved || is_differentiated(tensor);
    elsewhere = elsewhere || !(tensor.is_cpu() || tensor.is_meta());
  }
  if (!involved) return run_below_autograd(op, keys, stack);
  const Call call = op.signature().pop(stack);
  // Where ATen does the work, it also supplies the derivatives.
  push_results(stack, elsewhere || !op.has_kernels_for(call) ? op.via_aten(call)
                                                             : differentiate(op, keys, call));
}

void on_write(const Operator& op, c10::DispatchKeySet keys, Stack& stack) {
  const size_t count = op.schema().arguments().size();
  const at::Tensor target =
      torch::jit::peek(stack, op.written() == &Call::self ? 0 : count - 1, count).toTensor();
  TORCH_CHECK(!target.is_inference() || c10::InferenceMode::is_enabled(), op.name(),
              ": cannot write to an inference tensor outside inference mode; clone() it first");
  {
    const at::AutoDispatchBelowADInplaceOrView guard;
    op.handle().redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, &stack);
  }
  autograd::increment_version(target);
}

}  // namespace mylib::ops
