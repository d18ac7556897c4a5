// What a call leaves in the autograd graph, and how the engine or compiled autograd runs it.
#include "mylib/ops/backward_node.h"

#include <torch/csrc/dynamo/compiled_autograd.h>

#include "mylib/ops/releases.h"

namespace mylib::ops {
namespace {

namespace autograd = torch::autograd;
namespace compiled = torch::dynamo::autograd;
using autograd::variable_list;
using Saves = Operator::Saves;
using Sizes = std::vector<c10::SymInt>;

// A tensor argument at the time of the backward pass.
struct Saved {
  at::Tensor value;  // Only for Saves::kValues.
  Sizes sizes;       // As the forward pass saw them.
};
using AllSaved = std::array<Saved, kTensors.size()>;

// A backward pass, apart from the tensors and sizes that compiled autograd replaces with proxies.
struct Derivative {
  const Operator* op;
  Call without_tensors;
  std::array<Saves, kTensors.size()> saves{};
  std::array<at::ScalarType, kTensors.size()> dtypes{};

  variable_list operator()(const variable_list& gradients, const AllSaved& saved,
                           Needed needed) const {
    const auto given = std::ranges::find_if(gradients, &at::Tensor::defined);
    if (given == gradients.end()) return variable_list(kInputs.size());
    Call call = without_tensors;
    for (size_t k = 0; k < kTensors.size(); ++k) {
      if (saves[k] == Saves::kValues) call.*kTensors[k] = checked(saved[k]);
      if (saves[k] == Saves::kSizes)
        call.*kTensors[k] = given->new_zeros({}, dtypes[k]).expand_symint(saved[k].sizes);
    }
    const PerInput result = op->backward(call, Results(gradients.begin(), gradients.end()), needed);
    return {result.begin(), result.end()};
  }

  // Autograd's version counter sees neither `x.data = ...` nor what an unpack hook returns.
  const at::Tensor& checked(const Saved& saved) const {
    const auto may_be_equal = [](const c10::SymInt& a, const c10::SymInt& b) {
      return TORCH_GUARD_OR_TRUE(a.sym_eq(b));
    };
    TORCH_CHECK(std::ranges::equal(saved.value.sym_sizes(), saved.sizes, may_be_equal), op->name(),
                ": a tensor that was saved for the backward pass had shape ",
                c10::SymIntArrayRef(saved.sizes), ", but now has ", saved.value.sym_sizes(),
                "; was its .data replaced, or did an unpack hook change it?");
    return saved.value;
  }
};

class BackwardNode final : public autograd::Node {
 public:
  BackwardNode(const Operator& op, const Call& call)
      : Node(autograd::collect_next_edges(call.self, call.other, call.weight)),
        derivative_{&op, call} {
    // TorchScript may go on to change a list that it has passed.
    for (Parameter& parameter : derivative_.without_tensors.parameters)
      parameter.value = parameter.value.deepcopy();
    // ATen's products save `other` before `self`. A checkpoint matches saved tensors by their
    // order, and may run one of our operators in its first pass and ATen's in its second.
    for (size_t k = kTensors.size(); k-- > 0;) {
      const at::Tensor tensor = std::exchange(derivative_.without_tensors.*kTensors[k], {});
      if (!tensor.defined()) continue;
      const Saves saves = k < kInputs.size() ? op.saves(call, k) : Saves::kValues;
      if (saves == Saves::kNothing) continue;
      derivative_.saves[k] = saves;
      derivative_.dtypes[k] = tensor.scalar_type();
      sizes_[k] = tensor.sym_sizes().vec();
      if (saves == Saves::kValues)
        saved_[k] = {op.written() == kTensors[k] ? tensor.clone() : tensor, false};
    }
  }

  // mylib::vector_norm gives MylibVectorNormBackward.
  std::string name() const override {
    std::string name;
    bool starts_word = true;
    for (const char letter : derivative_.op->name() + "_backward") {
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

  // The key of compiled autograd's cache, which must tell apart any two Derivatives that differ.
  void compiled_args(compiled::CompiledNodeArgs& key) const override {
    const Operator& op = *derivative_.op;
    key.collect(c10::toString(op.schema().operator_name()));
    for (const c10::IValue& argument : op.signature().box(derivative_.without_tensors)) {
      if (!key.cond(argument.isNone()))
        key.collect(argument, /*nested=*/true);  // That is, by value.
    }
    for (size_t k = 0; k < kTensors.size(); ++k) {
      key.collect(static_cast<uint8_t>(derivative_.saves[k]));
      key.collect(derivative_.dtypes[k]);
      key.collect(saved_[k], /*is_output=*/false);
      key.collect(sizes_[k]);
    }
  }

  // Puts a call of the derivative into compiled autograd's graph.
  variable_list apply_with_saved(const variable_list& gradients,
                                 compiled::SwapSavedVariables& proxies) override {
    compiled::PackedArgs arguments;
    std::vector<at::TypePtr> types;
    for (size_t k = 0; k < kTensors.size(); ++k) {
      proxies.before(saved_[k]);
      proxies.before(sizes_[k]);
      arguments.pack(saved_[k].unpack());
      arguments.pack(sizes_[k]);
      types.insert(types.end(), {compiled::IValuePacker<at::Tensor>::packed_type(),
                                 compiled::IValuePacker<Sizes>::packed_type()});
      proxies.after(saved_[k]);
      proxies.after(sizes_[k]);
    }
    const auto function = [derivative = derivative_, needed = needed()](
                              const variable_list& given, const std::vector<c10::IValue>& values) {
      compiled::PackedArgs packed(values);
      AllSaved saved;
      for (Saved& each : saved) each = {packed.unpack<at::Tensor>(), packed.unpack<Sizes>()};
      return derivative(given, saved, needed);
    };
    const auto& compiler = compiled::getPyCompilerInterface();
    const std::string bound = compiler->bind_function(proxies.get_py_compiler(), name(), function,
                                                      types, /*is_custom_function=*/true);
    using Metadata = std::vector<std::optional<autograd::InputMetadata>>;
    return compiler->call_function(
        proxies.get_py_compiler(), "apply_functional", bound, gradients, arguments.vec(),
        compiled::IValuePacker<Metadata>::pack(compiled::get_input_metadata(next_edges())));
  }

 protected:
  variable_list apply(variable_list&& gradients) override {
    const std::scoped_lock lock(mutex_);
    AllSaved saved;
    for (size_t k = 0; k < saved.size(); ++k) saved[k] = {saved_[k].unpack(), sizes_[k]};
    return derivative_(gradients, saved, needed());
  }

 private:
  Needed needed() const {
    Needed needed;
    for (size_t k = 0; k < needed.size(); ++k) needed[k] = task_should_compute_output(k);
    return needed;
  }

  Derivative derivative_;
  std::array<autograd::SavedVariable, kTensors.size()> saved_;
  std::array<Sizes, kTensors.size()> sizes_;
};

}  // namespace

NodePointer make_backward_node(const Operator& op, const Call& call) {
  return make_node<NodePointer, BackwardNode>(op, call);
}

}  // namespace mylib::ops
