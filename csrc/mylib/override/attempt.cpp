#include "mylib/override/attempt.h"

#include <c10/core/impl/TorchDispatchModeTLS.h>

#include "mylib/ops/memory.h"

namespace mylib::override {
namespace {

bool is_among(at::ScalarType dtype, Dtypes dtypes) {
  using enum at::ScalarType;
  if (dtype == Float || dtype == Double || dtype == BFloat16 || dtype == Half) return true;
  if (dtype == Byte || dtype == Char || dtype == Short || dtype == Int || dtype == Long)
    return dtypes >= Dtypes::kNumbers;
  if (dtype == Bool) return dtypes >= Dtypes::kNumbersAndBool;
  return (dtype == ComplexFloat || dtype == ComplexDouble) && dtypes == Dtypes::kAnyStandard;
}

// Whether casting the input first, as torch does, loses nothing and gains nothing.
bool is_harmless(at::ScalarType input, at::ScalarType dtype) {
  if (at::isIntegralType(input, true)) return dtype == at::kLong;
  if (input == at::kDouble) return dtype == input;
  return dtype == input || dtype == (input == at::kFloat ? at::kDouble : at::kFloat);
}

template <class F>
Attempt unless_refused(F compute) {
  try {
    return compute();
  } catch (const c10::Error&) {
    return Outcome::kBadArgument;
  }
}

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

}  // namespace

Outcome screen(const ops::Call& call, Dtypes dtypes) {
  const at::ScalarType dtype = call.self.scalar_type();
  for (const Tensor* input : {&call.self, &call.other}) {
    if (!input->defined()) continue;
    if (!ops::is_plain(*input)) return Outcome::kNotPlain;
    if (!is_among(input->scalar_type(), dtypes)) return Outcome::kDtype;
    if (input->scalar_type() != dtype) return Outcome::kMixedDtypes;
    if (input->numel() == 0) return Outcome::kEmpty;
  }
  return call.dtype && !is_harmless(dtype, *call.dtype) ? Outcome::kConversion : Outcome::kTaken;
}

Attempt run(const ops::Operator& op, const ops::Call& call, Dtypes dtypes) {
  const Outcome outcome = screen(call, dtypes);
  return outcome == Outcome::kTaken ? unless_refused([&] { return op.run(call, true); }) : outcome;
}

Outcome screen_composite(const ops::Call& call) {
  // A tracer must record ATen's operators, or its graph would need this library.
  if (c10::impl::TorchDispatchModeTLS::any_modes_set()) return Outcome::kTraced;
  return screen(call, Dtypes::kFloating);
}

Attempt dispatch(const ops::Operator& op, const ops::Call& call) {
  const Outcome outcome = screen_composite(call);
  return outcome == Outcome::kTaken ? unless_refused([&] { return op(call); }) : outcome;
}

bool is_active(const Takeover& takeover) {
  return takeover.level != Level::kOff && !ops::StockScope::is_open();
}

bool leaves_pow_to_stock(const Takeover& takeover, double ord) {
  const bool needs_pow = std::isfinite(ord) && (ord < 0 || ord > 16 || ord != std::floor(ord));
  return needs_pow && takeover.level == Level::kWhereFaster;
}

void install_kernels() {
  QuietOverriding handler;
  const c10::WarningUtils::WarningHandlerGuard quiet(&handler);
  // torch gives that notice once a process. This leaves the one time for the user's own overrides.
  const c10::WarningUtils::WarnAlways always(true);
  const auto library = [](c10::DispatchKey key) -> torch::Library& {
    return *new torch::Library(torch::Library::IMPL, "aten", key, __FILE__, __LINE__);
  };
  register_cpu_kernels(library(c10::DispatchKey::CPU));
  register_composite_kernels(library(c10::DispatchKey::CompositeImplicitAutograd));
}

}  // namespace mylib::override
