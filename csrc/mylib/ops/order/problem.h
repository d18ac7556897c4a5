// What the operators of the order family share.
#pragma once

#include "mylib/ops/operator.h"
#include "mylib/order/order.h"

namespace mylib::ops {

// Raises unless self is a tensor whose elements have an order. Returns its sizes.
at::SymDimVector check_real_input(const Operator& op, const Call& call);

// Empty for a name that is not one of torch's.
std::optional<order::Interpolation> find_interpolation(std::string_view name);

inline bool is_quantile(double q) { return 0 <= q && q <= 1; }

}  // namespace mylib::ops
