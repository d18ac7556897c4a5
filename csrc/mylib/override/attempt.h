// One call of ATen's: deciding whether our kernel stands for stock's exactly.
#pragma once

#include "mylib/base/function_ref.h"
#include "mylib/ops/outputs.h"
#include "mylib/override/work.h"

namespace mylib::override {

class Attempt : public ops::Outputs {
 public:
  // The tensors among the arguments. Those that are written are left out.
  using Inputs = std::span<const Tensor* const>;

  Attempt(const Traits& traits, Level level)
      : is_named(level == Level::kAlways && !surveying()), traits_(traits) {}

  bool is_named;
  bool writes_to_argument = false;  // In place, or with `out`.
  bool with_derivative = false;     // Whether we have to record it, since nobody above us does.

  // Screens the call, and runs it if it passes. An error of ATen's that comes before the last
  // result is made marks a bad call, which stock then refuses in its own words. Any other reaches
  // the caller.
  Outcome carry_out(const Work& work, Inputs inputs, int result_count,
                    detail::FunctionRef<Outcome()> run);

 private:
  Outcome screen(const Work& work, Inputs inputs);

  const Traits& traits_;
};

// Stock has ways of its own with a NaN, and raises for a number that float16 inputs cannot hold.
inline bool is_odd(const Scalar& number) {
  constexpr double kGreatestFloat16 = 65504;
  return number.isComplex() || number.isBoolean() ||
         !(std::abs(number.toDouble()) <= kGreatestFloat16);
}
inline bool is_odd_order(const Scalar& ord) {
  return is_odd(ord) && !(ord.isFloatingPoint() && std::isinf(ord.toDouble()));
}

}  // namespace mylib::override
