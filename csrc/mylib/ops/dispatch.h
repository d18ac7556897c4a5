// What an operator does at each dispatch key. All are boxed, and so serve every schema.
#pragma once

#include "mylib/ops/operator.h"

namespace mylib::ops {

using torch::jit::Stack;

void on_autograd(const Operator& op, c10::DispatchKeySet keys, Stack& stack);
void on_write(const Operator& op, c10::DispatchKeySet keys, Stack& stack);
void on_vmap(const Operator& op, c10::DispatchKeySet keys, Stack& stack);

}  // namespace mylib::ops
