// What every overriding kernel does: decide whether our operator stands for stock's exactly, count
// the outcome, and call one or the other.
#pragma once

#include <torch/library.h>

#include "mylib/ops/operator.h"
#include "mylib/ops/stock.h"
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

// kTaken if the call's tensors and `dtype` are such that we may take it.
Outcome screen(const ops::Call& call, Dtypes dtypes);
Outcome screen_composite(const ops::Call& call);

// Screens the call and runs it on our kernels, below autograd. A call that our checks refuse is
// declined, so that the error is stock's own.
Attempt run(const ops::Operator& op, const ops::Call& call, Dtypes dtypes = Dtypes::kFloating);

// The same from above autograd, for ATen's composite operators.
Attempt dispatch(const ops::Operator& op, const ops::Call& call);

bool is_active(const Takeover& takeover);

// Whether a norm needs pow, which stock computes in float32, and speed is what was asked for.
bool leaves_pow_to_stock(const Takeover& takeover, double ord);

template <class Ours, class Stock>
auto take(Takeover& takeover, Ours ours, Stock stock) -> decltype(stock()) {
  if (!is_active(takeover)) return stock();
  Attempt attempt = ours();
  takeover.counts[static_cast<size_t>(attempt.outcome)].fetch_add(1, std::memory_order_relaxed);
  if (attempt.outcome == Outcome::kLeftToDot) return stock();
  if (attempt.outcome != Outcome::kTaken) {
    const ops::StockScope all_the_way_down;
    return stock();
  }
  if constexpr (std::is_same_v<decltype(stock()), Tensor>) {
    return std::move(attempt.results[0]);
  } else {
    return {std::move(attempt.results[0]), std::move(attempt.results[1])};
  }
}

void register_cpu_kernels(torch::Library& aten);
void register_composite_kernels(torch::Library& aten);

}  // namespace mylib::override

// One of our operators, looked up once.
#define MYLIB_OPERATOR(name)                                              \
  []() -> const ::mylib::ops::Operator& {                                 \
    static const auto& op = ::mylib::ops::find_operator("mylib::" #name); \
    return op;                                                            \
  }()
