// Deciding whether one of our operators stands for stock's exactly, and running it if so.
#pragma once

#include "mylib/ops/operator.h"
#include "mylib/override/takeover.h"

namespace mylib::override {

using at::Tensor;

// A call of ATen's as one of ours, or the reason why it is none.
struct Request {
  Outcome outcome = Outcome::kTaken;
  const ops::Operator* op = nullptr;  // Null where the row's `run` needs none.
  ops::Call call;
  double work = 0;  // In elements, where that is more than `self` has.
  // Set by `attempt`: whether we have to record the derivative, since nobody above us does.
  bool with_derivative = false;

  Request(Outcome reason) : outcome(reason) {}
  Request(ops::Call arguments) : call(std::move(arguments)) {}
  Request(const ops::Operator& ours, ops::Call arguments) : op(&ours), call(std::move(arguments)) {}
};

// What came of a request.
struct Attempt {
  Outcome outcome = Outcome::kTaken;
  ops::Results results;

  Attempt(Outcome reason) : outcome(reason) {}
  Attempt(ops::Results done) : results(std::move(done)) {}
};

// Runs our operator. If it refuses the arguments the call is declined, so that the error is stock's
// own. Any other error reaches the caller.
Attempt run_ours(Level level, const Request& request);

// The dtypes for which stock works, and gives what we give.
enum class Dtypes : uint8_t { kFloating, kNumbers, kNumbersAndBool, kAnyStandard, kAny };

// Whether the default set takes a call, because we are faster at it. It is asked only about
// plain tensors that have elements and one of the row's dtypes.
using DefaultRule = bool (*)(const Request&);
inline bool always(const Request& /*request*/) { return true; }

// Which requests a row of the table takes, and how.
struct Rules {
  Dtypes dtypes = Dtypes::kFloating;
  DefaultRule by_default = always;
  Attempt (*run)(Level, const Request&) = run_ours;  // Gets only requests that pass the others.
  // For a row above autograd: whether `run` can record a derivative, if its name asks for that.
  bool differentiates = true;
  // Whether the kernel compares numbers as integers. It then tells a denormal from 0 even where the
  // CPU is set not to, as stock does not.
  bool reads_bits = false;
};

constexpr Rules on_bits(Rules rules) {
  rules.reads_bits = true;
  return rules;
}

// The key of ATen's operators that are compositions of others, and have no derivative of their own.
// To replace one is to replace its part of the autograd graph.
inline constexpr auto kAboveAutograd = c10::DispatchKey::CompositeImplicitAutograd;

// `key` is where ATen has its kernel.
Attempt attempt(c10::DispatchKey key, const Rules& rules, Level level, Request&& request);

// Whether the override may still take the operators that a declined one is composed of. Above
// autograd, those have the promoted dtype, which may be one of ours.
inline bool leaves_parts_open(c10::DispatchKey key, Outcome outcome) {
  if (outcome == Outcome::kDtype || outcome == Outcome::kMixedDtypes) return key == kAboveAutograd;
  return outcome == Outcome::kLeftToDot || outcome == Outcome::kDifferentiated;
}

// Whether a derivative of the call is being recorded. Below autograd this misses the derivatives of
// torch.func, of tensor subclasses and of compiled graphs: see may_be_differentiated.
bool is_differentiated(const ops::Call& call);

inline constexpr ops::Reads<double> kOrd{"ord"};

// One of our operators, looked up once: ours<"mylib::sum">().
template <size_t N>
struct Name {
  char text[N];
  constexpr Name(const char (&name)[N]) { std::copy_n(name, N, text); }
};

template <Name kName>
const ops::Operator& ours() {
  static const ops::Operator& op = ops::find_operator(kName.text);
  return op;
}

}  // namespace mylib::override
