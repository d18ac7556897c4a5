#pragma once

#include <torch/csrc/autograd/function.h>

#include "mylib/ops/operator.h"

namespace mylib::ops {

// The node of the autograd graph for a call that is about to run.
using NodePointer = decltype(torch::autograd::Edge::function);

NodePointer make_backward_node(const Operator& op, const Call& call);

}  // namespace mylib::ops
