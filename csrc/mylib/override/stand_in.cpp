#include "mylib/override/stand_in.h"

#include <torch/csrc/jit/frontend/function_schema_parser.h>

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

c10::OperatorHandle aten_operator(const char* name) {
  const c10::OperatorName parsed = torch::jit::parseName(std::string("aten::") + name);
  return c10::Dispatcher::singleton().findSchemaOrThrow(parsed.name.c_str(),
                                                        parsed.overload_name.c_str());
}

}  // namespace

bool ForeignKernel::hides_another(const char* name, c10::DispatchKey key) {
  // Only this text lists the displaced kernels, as "CPU (inactive): registered at ...".
  std::istringstream lines(aten_operator(name).dumpState());
  const std::string start =
      c10::str(key, c10::isAliasDispatchKey(key) ? "[alias]" : "", " (inactive)");
  int displaced = 0;
  for (std::string line; std::getline(lines, line);) displaced += line.starts_with(start) ? 1 : 0;
  return displaced > 1;  // The oldest is ATen's own.
}

std::shared_ptr<ForeignKernel> ForeignKernel::find(const char* name, c10::DispatchKey key) {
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

std::deque<Takeover>& takeovers() {
  // Never destroyed: other threads may still call while the process exits.
  static auto& all = *[] {
    auto* made = new std::deque<Takeover>;
    for (const Row& row : make_table()) {
      if (std::ranges::find(*made, row.name, &Takeover::name) == made->end())
        made->emplace_back().name = row.name;
    }
    return made;
  }();
  return all;
}

void install_kernels() {
  QuietOverriding handler;
  const c10::WarningUtils::WarningHandlerGuard quiet(&handler);
  // torch gives that notice once a process. This leaves the one time for the user's own overrides.
  const c10::WarningUtils::WarnAlways always(true);
  auto& aten = *new torch::Library(torch::Library::IMPL, "aten", std::nullopt, __FILE__, __LINE__);
  for (const Row& row : make_table())
    row.install(aten, *std::ranges::find(takeovers(), row.name, &Takeover::name));
}

}  // namespace mylib::override
