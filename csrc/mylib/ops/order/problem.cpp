#include "mylib/ops/order/problem.h"

#include "mylib/ops/reduce/shape.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {

at::SymDimVector check_real_input(const Operator& op, const Call& call) {
  TORCH_CHECK(!call.self.is_complex(), op.name(), ": self has dtype ", call.self.scalar_type(),
              ", whose values have no order; take abs() or real first");
  at::SymDimVector sizes = broadcast_inputs(op, call);
  op.parse_dims({}, std::ssize(sizes), "dim");
  return sizes;
}

std::optional<order::Interpolation> find_interpolation(std::string_view name) {
  static constexpr auto kInOrder =
      std::to_array<std::string_view>({"linear", "midpoint", "lower", "higher", "nearest"});
  const auto* found = std::ranges::find(kInOrder, name);
  if (found == kInOrder.end()) return std::nullopt;
  return static_cast<order::Interpolation>(found - kInOrder.begin());
}

}  // namespace mylib::ops
