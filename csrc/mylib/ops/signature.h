#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/stack.h>

#include <vector>

#include "mylib/ops/call.h"

namespace mylib::ops {

// Carries a Call to and from the dispatcher's stack, by the argument names of a schema.
class Signature {
 public:
  explicit Signature(const c10::FunctionSchema& schema);

  Call pop(torch::jit::Stack& stack) const;
  torch::jit::Stack box(const Call& call) const;

  struct Field;

 private:
  const c10::FunctionSchema& schema_;
  std::vector<const Field*> fields_;  // For each argument; null for a parameter.
};

// The results that a call left on its stack, and the reverse.
Results to_results(const torch::jit::Stack& stack);
void push_results(torch::jit::Stack& stack, Results results);

}  // namespace mylib::ops
