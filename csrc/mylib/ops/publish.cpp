// Connects an Operator to the dispatcher: one boxed kernel for each dispatch key.
#include <torch/library.h>

#include "mylib/ops/operator.h"

namespace mylib::ops {
namespace {

using c10::DispatchKey;
using Step = Results (*)(const Operator&, Call&, c10::DispatchKeySet);

class Kernel final : public c10::OperatorKernel {
 public:
  Kernel(const Operator& op, Step step) : op_(op), step_(step) {}

  void operator()(const c10::OperatorHandle& /*handle*/, c10::DispatchKeySet keys,
                  torch::jit::Stack* stack) {
    Call call = op_.signature().pop(*stack);
    for (at::Tensor& result : step_(op_, call, keys)) stack->emplace_back(std::move(result));
  }

 private:
  const Operator& op_;
  Step step_;
};

Results on_cpu(const Operator& op, Call& call, c10::DispatchKeySet /*keys*/) {
  return op.has_kernels_for(call) ? op.run(call, true) : op.via_aten(call);
}

Results on_meta(const Operator& op, Call& call, c10::DispatchKeySet /*keys*/) {
  return op.has_kernels_for(call) ? op.run(call, false) : op.via_aten(call);
}

Results elsewhere(const Operator& op, Call& call, c10::DispatchKeySet /*keys*/) {
  return op.via_aten(call);
}

}  // namespace

void publish(const Operator& op) {
  auto& library =
      *new torch::Library(torch::Library::FRAGMENT, op.name().substr(0, op.name().find(':')),
                          std::nullopt, __FILE__, __LINE__);
  library.def(c10::FunctionSchema(op.schema()));
  const std::string name = c10::toString(op.schema().operator_name());
  const auto add = [&](DispatchKey key, Step step) {
    auto kernel = torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(op, step));
    library.impl(name.c_str(), torch::dispatch(key, std::move(kernel)));
  };
  add(DispatchKey::CPU, on_cpu);
  add(DispatchKey::QuantizedCPU, on_cpu);
  add(DispatchKey::Meta, on_meta);
  add(DispatchKey::CompositeExplicitAutograd, elsewhere);
}

}  // namespace mylib::ops
