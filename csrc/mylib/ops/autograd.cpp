// Derivatives, attached as ATen attaches its own: a kernel at the Autograd key that makes a Node.
// Unlike torch::autograd::Function, that works under torch.func.
#include <ATen/core/LegacyTypeDispatch.h>
#include <torch/csrc/autograd/VariableTypeUtils.h>

#include "mylib/ops/dispatch.h"

namespace mylib::ops {
namespace {

namespace autograd = torch::autograd;
using Keeps = Operator::Keeps;

// What is remembered of an input whose values are not needed.
struct StandIn {
  std::vector<c10::SymInt> sizes;
  at::ScalarType dtype;
};

class Backward final : public autograd::Node {
 public:
  Backward(const Operator& op, const Call& call)
      : Node(autograd::collect_next_edges(call.self, call.other, call.weight)),
        op_(op),
        call_(call) {
    for (size_t k = 0; k < kTensors.size(); ++k) {
      const at::Tensor tensor = std::exchange(call_.*kTensors[k], {});
      if (!tensor.defined()) continue;
      const Keeps keeps = k < kInputs.size() ? op.keeps(call, k) : Keeps::kValues;
      if (keeps == Keeps::kSizes) stand_ins_[k] = {tensor.sym_sizes().vec(), tensor.scalar_type()};
      if (keeps == Keeps::kValues)
        saved_[k] = {op.written() == kTensors[k] ? tensor.clone() : tensor, false};
    }
  }

  // mylib::vector_norm gives MylibVectorNormBackward.
  std::string name() const override {
    std::string name;
    bool starts_word = true;
    for (const char letter : op_.name() + "_backward") {
      const bool is_letter = std::isalpha(letter) != 0;
      if (is_letter) name += starts_word ? static_cast<char>(std::toupper(letter)) : letter;
      starts_word = !is_letter;
    }
    return name;
  }

  void release_variables() override {
    const std::scoped_lock lock(mutex_);
    for (autograd::SavedVariable& saved : saved_) saved.reset_data();
  }

 protected:
  autograd::variable_list apply(autograd::variable_list&& gradients) override {
    const std::scoped_lock lock(mutex_);
    Call call = call_;
    for (size_t k = 0; k < kTensors.size(); ++k) call.*kTensors[k] = saved_[k].unpack();
    const auto given = std::ranges::find_if(gradients, &at::Tensor::defined);
    if (given == gradients.end()) return autograd::variable_list(kInputs.size());
    for (size_t k = 0; k < kInputs.size(); ++k) {
      if (const auto& like = stand_ins_[k])
        call.*kInputs[k] = given->new_zeros({}, like->dtype).expand_symint(like->sizes);
    }
    Needed needed;
    for (size_t k = 0; k < needed.size(); ++k) needed[k] = task_should_compute_output(k);
    const PerInput result = op_.backward(call, Results(gradients.begin(), gradients.end()), needed);
    return {result.begin(), result.end()};
  }

 private:
  const Operator& op_;
  Call call_;  // Without its tensors.

  std::array<autograd::SavedVariable, kTensors.size()> saved_;
  std::array<std::optional<StandIn>, kTensors.size()> stand_ins_;
};

void run_below_autograd(const Operator& op, c10::DispatchKeySet keys, Stack& stack) {
  const at::AutoDispatchBelowAutograd guard;
  op.handle().redispatchBoxed(keys & c10::after_autograd_keyset, &stack);
}

bool has_tangent(const at::Tensor& tensor) {
  return tensor.defined() && tensor._fw_grad(0).defined();
}

Results forward_mode(const Operator& op, Call call) {
  PerInput tangents;
  for (size_t k = 0; k < kInputs.size(); ++k) {
    at::Tensor& input = call.*kInputs[k];
    if (!has_tangent(input)) continue;
    tangents[k] = input._fw_grad(0);
    input = input._fw_primal(0);
  }
  // The formula may save the primal, which is about to be overwritten.
  if (op.written() != nullptr && op.keeps(call, 0) == Keeps::kValues) call.self = call.self.clone();
  return op.forward(call, tangents);
}

Results differentiate(const Operator& op, c10::DispatchKeySet keys, const Call& call) {
  const bool reverse =
      autograd::compute_requires_grad(call.self, call.other, call.weight, call.out);
  const bool forward =
      std::ranges::any_of(kTensors, [&](auto tensor) { return has_tangent(call.*tensor); });
  const bool in_place = op.written() == &Call::self;
  TORCH_CHECK(op.written() != &Call::out || !(reverse || forward), op.name(),
              ": out does not support automatic differentiation, but an argument needs it");
  if (in_place) autograd::check_inplace(call.self, reverse);

  c10::intrusive_ptr<autograd::Node> node;
  if (reverse) node = c10::make_intrusive<Backward>(op, call);
  const Results tangents = forward ? forward_mode(op, call) : Results();
  Stack stack = op.signature().box(call);
  run_below_autograd(op, keys, stack);
  const Results results = in_place ? Results{call.self} : to_results(stack);

  for (size_t i = 0; i < results.size(); ++i) {
    if (!autograd::isDifferentiableType(results[i].scalar_type())) continue;
    if (reverse && in_place) autograd::rebase_history(results[i], node);
    if (reverse && !in_place) autograd::set_history(results[i], node);
    if (forward)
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
    involved =
        involved || (tensor.requires_grad() && c10::GradMode::is_enabled()) || has_tangent(tensor);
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
