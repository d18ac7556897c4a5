#include "mylib/override/attempt.h"

#include <ATen/Version.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>

#include "mylib/ops/tensors.h"
#include "mylib/simd/isa.h"
#include "mylib/simd/short_call.h"

namespace mylib::override {
namespace {

bool is_among(at::ScalarType dtype, Dtypes dtypes) {
  using enum at::ScalarType;
  if (dtype == Float || dtype == Double || dtype == BFloat16 || dtype == Half) return true;
  if (dtype == Byte || dtype == Char || dtype == Short || dtype == Int || dtype == Long)
    return dtypes >= Dtypes::kNumbers;
  if (dtype == Bool) return dtypes >= Dtypes::kNumbersAndBool;
  if (dtype == ComplexFloat || dtype == ComplexDouble) return dtypes >= Dtypes::kAnyStandard;
  const bool is_rare = dtype == UInt16 || dtype == UInt32 || dtype == UInt64 ||
                       dtype == ComplexHalf || c10::isFloat8Type(dtype);
  return is_rare && dtypes == Dtypes::kAny;
}

// Whether casting the input first, as torch does, loses nothing and gains nothing.
bool is_harmless(at::ScalarType input, at::ScalarType dtype) {
  if (at::isIntegralType(input, true)) return dtype == at::kLong;
  if (input == at::kDouble) return dtype == input;
  return dtype == input || dtype == (input == at::kFloat ? at::kDouble : at::kFloat);
}

// Stock has ways of its own with a NaN, and raises for a number that the inputs' dtype cannot hold.
bool is_odd(const ops::Parameter& parameter) {
  constexpr double kGreatestFloat16 = 65504;
  if (!parameter.value.isDouble()) return false;
  const double size = std::abs(parameter.value.toDouble());
  return !(size <= kGreatestFloat16) && !(parameter.name == kOrd.name && std::isinf(size));
}

// kTaken if the call's tensors, numbers and `dtype` are such that we may take it.
Outcome screen(const ops::Call& call, Dtypes dtypes) {
  const at::ScalarType dtype = call.self.scalar_type();
  for (const Tensor* input : {&call.self, &call.other}) {
    if (!input->defined()) continue;
    if (!ops::is_plain(*input)) return Outcome::kNotPlain;
    if (!is_among(input->scalar_type(), dtypes)) return Outcome::kDtype;
    if (input->scalar_type() != dtype) return Outcome::kMixedDtypes;
    if (input->numel() == 0) return Outcome::kEmpty;
  }
  if (call.dtype && !is_harmless(dtype, *call.dtype)) return Outcome::kConversion;
  return std::ranges::any_of(call.parameters, is_odd) ? Outcome::kBadArgument : Outcome::kTaken;
}

bool refuses(const ops::Operator& op, const ops::Call& call) {
  try {
    op.validate(call);
    return false;
  } catch (const c10::Error&) {
    return true;
  }
}

Outcome screen_above_autograd(Level level, const ops::Call& call, const Rules& rules) {
  // A tracer must record ATen's operators, or its graph would need this library.
  if (c10::impl::TorchDispatchModeTLS::any_modes_set()) return Outcome::kTraced;
  const Outcome outcome = screen(call, rules.dtypes);
  if (outcome != Outcome::kTaken || !is_differentiated(call)) return outcome;
  if (!rules.differentiates) return Outcome::kDifferentiated;
  // Our graph would save an inference tensor, which autograd forbids, where stock's may not.
  const bool cannot_save = ops::any_input(call, [](const Tensor& x) { return x.is_inference(); });
  return level == Level::kWhereFaster || cannot_save ? Outcome::kDifferentiated : Outcome::kTaken;
}

// Our baseline kernels are up to three times slower than ATen's for AVX2.
bool has_narrower_vectors_than_stock() {
  if (!detail::fell_back_to_baseline()) return false;
  // No sooner than this, since asking settles ATen's choice.
  static const bool stock_has_avx = at::get_cpu_capability().starts_with("AVX");
  return stock_has_avx;
}

// After torch.set_flush_denormal(True). Float16's are normal numbers once they are widened.
bool flushes_denormals_of(at::ScalarType dtype) {
  const volatile float denormal = std::numeric_limits<float>::denorm_min();
  return c10::isFloatingType(dtype) && dtype != at::kHalf && denormal == 0;
}

}  // namespace

Attempt attempt(c10::DispatchKey key, const Rules& rules, Level level, Request&& request) {
  if (request.outcome != Outcome::kTaken) return request.outcome;
  const ops::Call& call = request.call;
  const bool above = key == kAboveAutograd;
  const Outcome outcome =
      above ? screen_above_autograd(level, call, rules) : screen(call, rules.dtypes);
  if (outcome != Outcome::kTaken) return outcome;
  if (rules.reads_bits && flushes_denormals_of(call.self.scalar_type())) return Outcome::kFlushing;
  if (level == Level::kWhereFaster &&
      (has_narrower_vectors_than_stock() || !rules.by_default(request)))
    return Outcome::kStockIsAsFast;
  request.with_derivative = above && is_differentiated(call);
  request.call.halves_as_float32 = call.dtype == at::kFloat;
  constexpr int64_t kShortCall = int64_t{1} << 16;  // In elements.
  std::optional<detail::ShortCall> narrow;
  if (level == Level::kWhereFaster && call.self.numel() < kShortCall && request.work < kShortCall)
    narrow.emplace();
  return rules.run(level, request);
}

// Asking whether the arguments are wrong only after a failure spares a good call a second check.
Attempt run_ours(Level /*level*/, const Request& request) {
  const ops::Operator& op = *request.op;
  try {
    return request.with_derivative ? op(request.call) : op.run(request.call, true);
  } catch (const c10::Error&) {
    if (!refuses(op, request.call)) throw;
    return Outcome::kBadArgument;
  }
}

bool is_differentiated(const ops::Call& call) {
  return ops::any_input(call, ops::is_differentiated);
}

}  // namespace mylib::override
