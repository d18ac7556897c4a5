// Deciding whether one of our operators stands for stock's exactly, and running it if so.
#pragma once

#include "mylib/ops/operator.h"
#include "mylib/override/takeover.h"

namespace mylib::override {

using at::Tensor;

struct Attempt {
  Outcome outcome = Outcome::kTaken;
  ops::Results results;

  Attempt(Outcome reason) : outcome(reason) {}
  Attempt(ops::Results done) : results(std::move(done)) {}
};

// The dtypes for which stock works, and gives what we give.
enum class Dtypes : uint8_t { kFloating, kNumbers, kNumbersAndBool, kAnyStandard };

// kTaken if the call's tensors, numbers and `dtype` are such that we may take it.
Outcome screen(const ops::Call& call, Dtypes dtypes = Dtypes::kFloating);

// Whether `op` refuses the call's arguments.
bool refuses(const ops::Operator& op, const ops::Call& call);

// Returns compute(), which runs `op` on `call`. If its arguments are wrong the call is declined, so
// that the error is stock's own. Any other error reaches the caller. Asking only after a failure
// spares a good call a second check.
template <class Compute>
Attempt unless_refused(const ops::Operator& op, const ops::Call& call, Compute compute) {
  try {
    return compute();
  } catch (const c10::Error&) {
    if (!refuses(op, call)) throw;
    return Outcome::kBadArgument;
  }
}

// Screens the call and runs it on our kernels, below autograd.
Attempt run(const ops::Operator& op, const ops::Call& call, Dtypes dtypes = Dtypes::kFloating);

// Whether a derivative of the call is being recorded. Below autograd this misses the derivatives of
// torch.func, of tensor subclasses and of compiled graphs.
bool is_differentiated(const ops::Call& call);

// Whether a norm needs pow, which stock computes in float32, and speed is what was asked for.
bool leaves_pow_to_stock(Level level, double ord);

}  // namespace mylib::override

// One of our operators, looked up once.
#define MYLIB_OPERATOR(name)                                              \
  []() -> const ::mylib::ops::Operator& {                                 \
    static const auto& op = ::mylib::ops::find_operator("mylib::" #name); \
    return op;                                                            \
  }()
