// The kernel that stands in for one of ATen's: it makes an attempt, counts the outcome, and hands
// what it does not take to the kernel that was there before.
#pragma once

#include <torch/library.h>

#include <functional>
#include <memory>

#include "mylib/ops/stock.h"
#include "mylib/override/attempt.h"
#include "mylib/override/profile.h"

namespace mylib::override {

// Another library's kernel for an ATen operator, which ours displaces.
class ForeignKernel {
 public:
  // Null if ATen's own kernel is the one in place.
  static std::shared_ptr<ForeignKernel> find(const char* name, c10::DispatchKey key);

  // Whether the kernel in place has displaced a third library's. If it were then withdrawn, we
  // could not reach that one.
  static bool hides_another(const char* name, c10::DispatchKey key);

  explicit ForeignKernel(c10::SafeKernelFunction kernel) : kernel_(std::move(kernel)) {}

  // Returns false, and calls nothing, once that library has withdrawn the kernel.
  bool call(c10::DispatchKeySet keys, torch::jit::Stack& stack);

 private:
  c10::SafeKernelFunction kernel_;
  std::atomic<bool> withdrawn_ = false;
};

// What ATen's operator returns, from results that are tensors or IValues. One that works in place
// returns its first argument.
template <class Result>
Result unpack(auto&& results, auto& self, auto&... /*others*/) {
  const auto result = [&](size_t i) { return c10::IValue(std::move(results[i])); };
  if constexpr (std::is_reference_v<Result>) {
    return self;
  } else if constexpr (std::is_same_v<Result, bool>) {
    const c10::IValue truth = result(0);
    return truth.isBool() ? truth.toBool() : *truth.toTensor().const_data_ptr<bool>();
  } else if constexpr (std::is_same_v<Result, Tensor>) {
    return result(0).toTensor();
  } else {
    return {result(0).toTensor(), result(1).toTensor()};
  }
}

// Registers a kernel for good at `key`, which must be the key of ATen's own, `stock`. That way a
// library that comes later displaces ours as it would have displaced that.
//
// A call that `Concerns(level, args...)` denies is handed on at once, uncounted.
template <auto Concerns, class Result, class... Args>
void stand_in(torch::Library& aten, Takeover& takeover, const char* name, c10::DispatchKey key,
              Result (*stock)(Args...), Request (*request_of)(Args...), Rules rules) {
  if (ForeignKernel::hides_another(name, key)) return;
  const auto hand_on = [stock, foreign = ForeignKernel::find(name, key)](c10::DispatchKeySet keys,
                                                                         Args... args) -> Result {
    if (foreign != nullptr) {
      torch::jit::Stack stack{c10::IValue(args)...};
      if (foreign->call(keys, stack)) return unpack<Result>(stack, args...);
    }
    return stock(args...);
  };
  auto kernel = [=, &takeover](c10::DispatchKeySet keys, Args... args) -> Result {
    const Level level = takeover.level;
    if (!Concerns(level, args...) || ops::StockScope::is_open()) return hand_on(keys, args...);
    if (level == Level::kOff) {
      note_verdict("switched off");
      return hand_on(keys, args...);
    }
    Attempt made = attempt(key, rules, level, request_of(args...));
    const auto outcome = static_cast<size_t>(made.outcome);
    takeover.counts[outcome].fetch_add(1, std::memory_order_relaxed);
    note_verdict(kOutcomeNames[outcome], takeover.name);
    if (made.outcome == Outcome::kTaken) return unpack<Result>(made.results, args...);
    if (leaves_parts_open(key, made.outcome)) return hand_on(keys, args...);
    const ops::StockScope all_the_way_down;
    return hand_on(keys, args...);
  };
  aten.impl(name, torch::dispatch(key, std::move(kernel)));
}

// One overload of an ATen operator in the table.
struct Row {
  std::string_view name;  // Of its takeover.
  std::function<void(torch::Library& aten, Takeover&)> install;
};

inline constexpr auto kEveryCall = [](const auto&... /*arguments*/) { return true; };

template <class Result = Tensor, auto Concerns = kEveryCall, class... Args>
Row row(std::string_view name, const std::string& overload, c10::DispatchKey key,
        std::type_identity_t<Result (*)(Args...)> stock, Request (*request_of)(Args...),
        Rules rules = {}) {
  return {name, [=](torch::Library& aten, Takeover& takeover) {
            stand_in<Concerns>(aten, takeover, overload.c_str(), key, stock, request_of, rules);
          }};
}

std::vector<Row> make_table();

}  // namespace mylib::override
