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

// kTaken if `op` may take the call. One whose arguments it refuses is declined, so that the error
// is stock's own. Nothing else declines by raising: what goes wrong later reaches the caller.
Outcome screen(const ops::Operator& op, const ops::Call& call, Dtypes dtypes = Dtypes::kFloating);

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
