// The kernel that stands in for one of ATen's: it makes an attempt, counts the outcome, and hands
// what it does not take to the kernel that was there before.
#pragma once

#include "mylib/ops/stock.h"
#include "mylib/override/attempt.h"
#include "mylib/override/profile.h"

namespace mylib::override {

// Another library's kernel for an ATen operator, which ours displaces.
class ForeignKernel {
 public:
  // Null if ATen's own kernel is the one in place.
  static std::shared_ptr<ForeignKernel> find(const std::string& name, c10::DispatchKey key);

  // Whether the kernel in place has displaced a third library's. If it were then withdrawn, we
  // could not reach that one.
  static bool hides_another(const std::string& name, c10::DispatchKey key);

  explicit ForeignKernel(c10::SafeKernelFunction kernel) : kernel_(std::move(kernel)) {}

  // Returns false, and calls nothing, once that library has withdrawn the kernel.
  bool call(c10::DispatchKeySet keys, torch::jit::Stack& stack);

 private:
  c10::SafeKernelFunction kernel_;
  std::atomic<bool> withdrawn_ = false;
};

// The entry for an overload such as "aten::linalg_vecdot".
Takeovers::value_type& enlist(std::string_view overload, const Traits& traits);

// The overload that has the arguments of this one, and then `out`.
std::string out_form_of(const std::string& overload);
// The one that has the same arguments, and writes to the first.
std::string in_place_form_of(const std::string& overload);

// Tallies an outcome. Returns whether the override may still take the operators that stock composes
// the call of.
bool count(Takeovers::value_type& entry, c10::DispatchKey key, Outcome outcome);

// What ATen's overload returns, from results that are tensors or IValues. One that writes returns
// its last arguments, or else its first.
template <class Result, class... Args>
Result unpack(auto& results, Args&... args) {
  constexpr size_t kLast = sizeof...(Args) - 1;
  const auto result = [&](size_t i) { return c10::IValue(std::move(results[i])); };
  if constexpr (std::is_same_v<Result, Tensor&>) {
    constexpr bool kInPlace = std::is_same_v<std::tuple_element_t<0, std::tuple<Args...>>, Tensor>;
    return std::get<kInPlace ? 0 : kLast>(std::tie(args...));
  } else if constexpr (std::is_same_v<Result, std::tuple<Tensor&, Tensor&>>) {
    return {std::get<kLast - 1>(std::tie(args...)), std::get<kLast>(std::tie(args...))};
  } else if constexpr (std::is_same_v<Result, bool>) {
    const c10::IValue truth = result(0);
    return truth.isBool() ? truth.toBool() : *truth.toTensor().const_data_ptr<bool>();
  } else if constexpr (std::is_same_v<Result, Tensor>) {
    return result(0).toTensor();
  } else if constexpr (std::tuple_size_v<Result> == 2) {
    return {result(0).toTensor(), result(1).toTensor()};
  } else {
    return {result(0).toTensor(), result(1).toTensor(), result(2).toTensor()};
  }
}

// Adds an overload to its takeover. Its kernel will stand at `key`, which must be the key of ATen's
// own, `stock`. That way a library that comes later displaces ours as it would have displaced that.
// Overloads with one signature share this code, which takes long to compile.
template <class Result, class... Args>
void stand_in(const std::string& name, c10::DispatchKey key, const Traits& traits,
              Result (*stock)(Args...), bool (*concerns)(Level, const std::decay_t<Args>&...),
              std::type_identity_t<Outcome (*)(Attempt&, Args...)> attempt) {
  auto& entry = enlist(name, traits);
  entry.second.installers[name] = [=, &entry, &traits](torch::Library& aten) {
    if (ForeignKernel::hides_another(name, key)) return;
    const auto hand_on = [stock, foreign = ForeignKernel::find(name, key)](c10::DispatchKeySet keys,
                                                                           Args... args) -> Result {
      if (foreign != nullptr) {
        torch::jit::Stack stack{c10::IValue(args)...};
        if (foreign->call(keys, stack)) return unpack<Result>(stack, args...);
      }
      return stock(args...);
    };
    auto kernel = [=, &entry, &traits](c10::DispatchKeySet keys, Args... args) -> Result {
      const Level* levels = levels_in_force.load(std::memory_order_acquire);
      const Level level = levels == nullptr ? Level::kOff : levels[entry.second.index];
      if (level == Level::kOff && !traits.is_common) note_verdict("switched off");
      if (level == Level::kOff || !concerns(level, args...) || ops::StockScope::is_open())
        return hand_on(keys, args...);
      Attempt call(traits, level);
      const Outcome outcome = attempt(call, args...);
      const bool leaves_parts_open = outcome == kNoConcern || count(entry, key, outcome);
      if (outcome == kTaken) return unpack<Result>(call.results, args...);
      call.results = {};
      if (leaves_parts_open) return hand_on(keys, args...);
      const ops::StockScope all_the_way_down;
      return hand_on(keys, args...);
    };
    aten.impl(name.c_str(), torch::dispatch(key, std::move(kernel)));
  };
}

}  // namespace mylib::override
