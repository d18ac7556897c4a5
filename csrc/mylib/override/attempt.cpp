#include "mylib/override/attempt.h"

#include "mylib/ops/tensors.h"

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

// Stock has ways of its own with a NaN, and raises for a number that the inputs' dtype cannot hold.
bool has_odd_number(const ops::Call& call) {
  constexpr double kGreatestFloat16 = 65504;
  const double ord = std::isinf(call.ord) ? 0 : call.ord;
  return !std::ranges::all_of(std::array{ord, call.eps, call.correction, call.constant},
                              [](double x) { return std::abs(x) <= kGreatestFloat16; });
}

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
  if (call.dtype && !is_harmless(dtype, *call.dtype)) return Outcome::kConversion;
  return has_odd_number(call) ? Outcome::kBadArgument : Outcome::kTaken;
}

bool refuses(const ops::Operator& op, const ops::Call& call) {
  try {
    op.validate(call);
    return false;
  } catch (const c10::Error&) {
    return true;
  }
}

Attempt run(const ops::Operator& op, const ops::Call& call, Dtypes dtypes) {
  const Outcome outcome = screen(call, dtypes);
  if (outcome != Outcome::kTaken) return outcome;
  return unless_refused(op, call, [&] { return op.run(call, true); });
}

bool is_differentiated(const ops::Call& call) {
  return ops::is_differentiated(call.self) || ops::is_differentiated(call.other);
}

bool leaves_pow_to_stock(Level level, double ord) {
  const bool needs_pow = std::isfinite(ord) && (ord < 0 || ord > 16 || ord != std::floor(ord));
  return needs_pow && level == Level::kWhereFaster;
}

}  // namespace mylib::override
