// Comparisons, arithmetic and choices by a mask. ATen's TensorIterator promotes the inputs and
// makes the result, as it would for stock, and our kernels fill that with the same bits.
//
// These are the commonest calls of all, so a `concerns_` function first hands on most of them.
#pragma once

#include "mylib/ops/reduce/reduction.h"
#include "mylib/ops/tensors.h"
#include "mylib/override/attempt.h"

namespace mylib::override {

inline constexpr ops::Reads<int64_t> kOperation{"operation"};

// Whether the call is on plain tensors, and by default may be large enough.
bool concerns_elements(Level level, std::initializer_list<const Tensor*> inputs);

bool concerns_comparison(Level level, const Tensor& self, const Tensor& other);
inline bool concerns_threshold(Level level, const Tensor& self, const at::Scalar& /*number*/) {
  return concerns_elements(level, {&self});
}

// The second input is not `other`, since its dtype may differ.
Request of_operation(const Tensor& self, const Tensor& other, auto operation) {
  return ops::Call{.self = self,
                   .tensors = {other},
                   .parameters = {{kOperation.name, static_cast<int64_t>(operation)}}};
}

Tensor as_tensor(const at::Scalar& number);
inline Tensor as_tensor(const Tensor& tensor) { return tensor; }

template <reduce::Comparison kComparison, class Other>
Request of_comparison(const Tensor& self, const Other& other) {
  return of_operation(self, as_tensor(other), kComparison);
}
Attempt run_comparison(Level level, const Request& request);

// Only for floating tensors of one dtype, in a layout that stock takes one element at a time.
bool is_awkward_arithmetic(Level level, const Tensor& self, const Tensor& other);
inline constexpr auto kConcernsArithmetic = [](Level level, const Tensor& self, const Tensor& other,
                                               const auto&... alpha) {
  return is_awkward_arithmetic(level, self, other) &&
         (... && (!alpha.isComplex() && !alpha.isBoolean() && alpha.equal(1)));
};

// Self is const, unless the operator works in place.
template <reduce::Arithmetic kArithmetic, class Self, class... Alpha>
Request of_arithmetic(Self& self, const Tensor& other, const Alpha&... /*alpha*/) {
  Request request = of_operation(self, other, kArithmetic);
  if constexpr (!std::is_const_v<Self>) request.call.out = self;
  return request;
}
Attempt run_arithmetic(Level level, const Request& request);

bool concerns_where(Level level, const Tensor& mask, const Tensor& self, const Tensor& other);
Request of_where(const Tensor& mask, const Tensor& self, const Tensor& other);

inline constexpr auto kConcernsMaskedFill = [](Level level, const Tensor& self, const Tensor& mask,
                                               const auto& /*value*/) {
  return concerns_elements(level, {&self, &mask});
};
// Value is a Scalar or a Tensor.
template <class Value>
Request of_masked_fill(Tensor& self, const Tensor& mask, const Value& value);
Attempt run_choice(Level level, const Request& request);

// In elementwise_rules.cpp, with the `concerns_` functions.
bool wins_at_comparison(const Request& request);
bool wins_at_choice(const Request& request);

}  // namespace mylib::override
