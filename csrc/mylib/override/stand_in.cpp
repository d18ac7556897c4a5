#include "mylib/override/stand_in.h"

#include <torch/csrc/jit/frontend/function_schema_parser.h>
#include <torch/csrc/jit/runtime/operator.h>

#include <ranges>
#include <sstream>

namespace mylib::override {
namespace {

// Drops the notice that a kernel was overridden, and passes on any other.
class QuietOverriding final : public c10::WarningHandler {
 public:
  void process(const c10::Warning& warning) override {
    if (warning.msg().find("Overriding a previously registered") == std::string::npos)
      outer_->process(warning);
  }

 private:
  c10::WarningHandler* outer_ = c10::WarningUtils::get_warning_handler();
};

c10::OperatorHandle aten_operator(const std::string& name) {
  const c10::OperatorName parsed = torch::jit::parseName(name);
  return c10::Dispatcher::singleton().findSchemaOrThrow(parsed.name.c_str(),
                                                        parsed.overload_name.c_str());
}

// The overload that reads the same arguments and writes to one, with this suffix to its name.
std::string other_form_of(const std::string& overload, const char* suffix) {
  const c10::FunctionSchema& schema = aten_operator(overload).schema();
  for (const auto& other :
       torch::jit::getAllOperatorsFor(c10::Symbol::fromQualString(schema.name() + suffix))) {
    const auto& arguments = other->schema().arguments();
    const auto out = std::ranges::find_if(arguments, &c10::Argument::is_out);
    const auto type = [](const c10::Argument& argument) { return argument.type()->str(); };
    if (other->schema().is_mutable() &&
        std::ranges::equal(std::span(arguments.begin(), out), schema.arguments(), {}, type, type))
      return c10::toString(other->schema().operator_name());
  }
  TORCH_INTERNAL_ASSERT(false, overload, " has no such form");
}

}  // namespace

bool ForeignKernel::hides_another(const std::string& name, c10::DispatchKey key) {
  // Only this text lists the displaced kernels, as "CPU (inactive): registered at ...".
  std::istringstream lines(aten_operator(name).dumpState());
  const std::string start =
      c10::str(key, c10::isAliasDispatchKey(key) ? "[alias]" : "", " (inactive)");
  int displaced = 0;
  for (std::string line; std::getline(lines, line);) displaced += line.starts_with(start) ? 1 : 0;
  return displaced > 1;  // The oldest is ATen's own.
}

std::shared_ptr<ForeignKernel> ForeignKernel::find(const std::string& name, c10::DispatchKey key) {
  const c10::OperatorHandle op = aten_operator(name);
  // The dispatcher gives a composite kernel to Undefined, where no backend's kernel hides it.
  c10::SafeKernelFunction kernel = op.getComputedKernelForDispatchKey(
      c10::isAliasDispatchKey(key) ? c10::DispatchKey::Undefined : key);
  // Taking ATen's kernel for a foreign one would only cost the boxing of its arguments.
  if (kernel.debug().find("aten/src/ATen/Register") != std::string::npos) return nullptr;
  return std::make_shared<ForeignKernel>(std::move(kernel));
}

bool ForeignKernel::call(c10::DispatchKeySet keys, torch::jit::Stack& stack) {
  if (withdrawn_) return false;
  try {
    kernel_.callBoxed(kernel_.opHandle(), keys, &stack);
    return true;
  } catch (const c10::Error& error) {
    // torch has no other way to tell that a kernel is gone.
    if (error.msg() != "SafeKernelFunction has been invalidated " + kernel_.debug()) throw;
    withdrawn_ = true;
    return false;
  }
}

Takeovers& takeovers() {
  static auto& all = *new Takeovers;  // Never destroyed: threads may call while the process exits.
  return all;
}

Takeovers::value_type& enlist(std::string_view overload, const Traits& traits) {
  std::string_view name = overload.substr(0, overload.find('.'));
  name.remove_prefix(name.starts_with("aten::linalg_") ? name.find('_') + 1 : name.rfind(':') + 1);
  name.remove_suffix(name.ends_with('_') ? 1 : 0);
  const auto [entry, is_new] =
      takeovers().try_emplace(std::string(traits.name != nullptr ? traits.name : name));
  if (is_new) entry->second.index = takeovers().size() - 1;
  entry->second.traits = traits;
  return *entry;
}

std::string out_form_of(const std::string& overload) { return other_form_of(overload, ""); }
std::string in_place_form_of(const std::string& overload) { return other_form_of(overload, "_"); }

bool count(Takeovers::value_type& entry, c10::DispatchKey key, Outcome outcome) {
  entry.second.texts[outcome.index].store(outcome.text, std::memory_order_relaxed);
  entry.second.counts[outcome.index].fetch_add(1, std::memory_order_release);
  note_verdict(outcome.text, entry.first);
  // Above autograd, the parts have the promoted dtype, which may be one of ours.
  if (outcome == kDtype || outcome == kMixedDtypes) return key == kAboveAutograd;
  return outcome == kLeftToDot || outcome == kDifferentiated;
}

void install_kernels() {
  QuietOverriding handler;
  const c10::WarningUtils::WarningHandlerGuard quiet(&handler);
  // torch gives that notice once a process. This leaves the one time for the user's own overrides.
  const c10::WarningUtils::WarnAlways always(true);
  auto& aten = *new torch::Library(torch::Library::IMPL, "aten", std::nullopt, __FILE__, __LINE__);
  for (const Takeover& takeover : std::views::values(takeovers())) {
    for (const auto& install : std::views::values(takeover.installers)) install(aten);
  }
}

}  // namespace mylib::override
