// Connects an Operator to the dispatcher: one boxed kernel for each dispatch key.
#include <torch/library.h>

#include <map>

#include "mylib/ops/dispatch.h"
#include "mylib/ops/releases.h"

namespace mylib::ops {
namespace {

using c10::DispatchKey;
using Step = void (*)(const Operator&, c10::DispatchKeySet, Stack&);

class Kernel final : public c10::OperatorKernel {
 public:
  Kernel(const Operator& op, Step step) : op_(op), step_(step) {}

  void operator()(const c10::OperatorHandle& /*handle*/, c10::DispatchKeySet keys, Stack* stack) {
    step_(op_, keys, *stack);
  }

 private:
  const Operator& op_;
  Step step_;
};

template <bool Compute>
void on_cpu_or_meta(const Operator& op, c10::DispatchKeySet /*keys*/, Stack& stack) {
  const Call call = op.signature().pop(stack);
  push_results(stack, op.has_kernels_for(call) ? op.run(call, Compute) : op.via_aten(call));
}

void on_other_devices(const Operator& op, c10::DispatchKeySet /*keys*/, Stack& stack) {
  push_results(stack, op.via_aten(op.signature().pop(stack)));
}

// Tracers see the operator that writes nothing, and a copy. Left to itself, Inductor in torch 2.13
// does not know that the result is the written tensor, and hands that memory to another.
void on_functionalize(const Operator& op, c10::DispatchKeySet /*keys*/, Stack& stack) {
  const Call call = op.signature().pop(stack);
  const at::Tensor target = op.run(call, false)[0];
  c10::OperatorName functional = op.schema().operator_name();
  if (op.written() == &Call::self) functional.name.pop_back();
  if (op.written() == &Call::out) functional.overload_name.clear();
  push_results(stack, {target.copy_(find_operator(c10::toString(functional))(call)[0])});
}

// Where autocast would cast the inputs of torch's own operator, this sets the type of our result.
// Autocast leaves float64 alone.
void on_autocast(const Operator& op, c10::DispatchKeySet /*keys*/, Stack& stack) {
  const c10::impl::ExcludeDispatchKeyGuard guard(DispatchKey::AutocastCPU);
  Call call = op.signature().pop(stack);
  const auto is_floating = [](const at::Tensor& x) { return x.is_floating_point(); };
  const auto is_wider = [](const at::Tensor& x) {
    return x.is_complex() || x.scalar_type() == at::kDouble;
  };
  if (!call.dtype && any_input(call, is_floating) && !any_input(call, is_wider)) {
    call.dtype = op.autocast_type();
  }
  push_results(stack, op(call));
}

std::map<std::string, const Operator*, std::less<>>& enlisted() {
  static std::map<std::string, const Operator*, std::less<>> operators;
  return operators;
}

}  // namespace

const Operator& find_operator(std::string_view name) {
  const auto found = enlisted().find(name);
  TORCH_CHECK(found != enlisted().end(), "mylib: there is no operator ", name);
  return *found->second;
}

bool is_ours(std::string_view name) {
  if (!name.starts_with("mylib::")) return false;
  // An overload's name follows the plain one, after a dot.
  const auto next = enlisted().lower_bound(name);
  return next != enlisted().end() &&
         std::string_view(next->first).substr(0, next->first.find('.')) == name;
}

void publish(Operator& op) {
  const std::string name = c10::toString(op.schema().operator_name());
  // Never destroyed: other threads may still call while the process exits.
  auto& library = *new torch::Library(torch::Library::FRAGMENT, name.substr(0, name.find(':')),
                                      std::nullopt, __FILE__, __LINE__);
  std::vector<at::Tag> tags{at::Tag::pt2_compliant_tag};
  // No Tag::out: Inductor would call that form in place of the plain one, which in torch 2.13 fails
  // on dynamic shapes.
  if (op.written() == &Call::self) add_in_place_tag(tags);
  library.def(c10::FunctionSchema(op.schema()), std::as_const(tags));
  op.handle_ = c10::Dispatcher::singleton().findSchema(op.schema().operator_name());
  enlisted()[name] = &op;

  const auto add = [&](DispatchKey key, Step step) {
    auto kernel = torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(op, step));
    library.impl(name.c_str(), torch::dispatch(key, std::move(kernel)));
  };
  add(DispatchKey::CPU, on_cpu_or_meta<true>);
  add(DispatchKey::QuantizedCPU, on_cpu_or_meta<true>);
  add(DispatchKey::Meta, on_cpu_or_meta<false>);
  add(DispatchKey::CompositeExplicitAutograd, on_other_devices);
  add(DispatchKey::Autograd, on_autograd);
  add(DispatchKey::FuncTorchBatched, on_vmap);
  if (op.written() != nullptr) {
    add(DispatchKey::ADInplaceOrView, on_write);
    add(DispatchKey::Functionalize, on_functionalize);
  }
  if (op.autocast_type()) add(DispatchKey::AutocastCPU, on_autocast);
  for (const DispatchKey key : {DispatchKey::Conjugate, DispatchKey::Negative}) {
    if (op.ignores_signs())
      library.impl(name.c_str(), torch::dispatch(key, torch::CppFunction::makeFallthrough()));
  }
}

}  // namespace mylib::ops
