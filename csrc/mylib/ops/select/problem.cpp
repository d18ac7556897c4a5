#include "mylib/ops/select/problem.h"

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

select::Input select_input(const at::Tensor& self) {
  return {readable(self), type_of(self), self.sizes(), self.strides()};
}

SelectProblem::SelectProblem(const at::Tensor& self, DimSet reduced_dims, const at::Tensor& values,
                             const at::Tensor& indices, int64_t several, int64_t before)
    : Problem{select_input(self), reduced_dims, {}}, strides_(self.dim()) {
  int64_t stride = 1;
  for (int64_t d = self.dim(); d >= 0; --d) {
    if (d < self.dim()) {
      strides_[d] = stride;
      stride *= contains(reduced, d) ? 1 : input.sizes[d];
    }
    if (d == before) output.step = std::exchange(stride, stride * several);
  }
  output.strides = strides_;
  if (values.defined()) {
    output.values = writable(values);
    output.type = type_of(values);
  }
  if (indices.defined()) output.indices = indices.mutable_data_ptr<int64_t>();
}

std::optional<select::Interpolation> find_interpolation(std::string_view name) {
  static constexpr auto kInOrder =
      std::to_array<std::string_view>({"linear", "midpoint", "lower", "higher", "nearest"});
  const auto* found = std::ranges::find(kInOrder, name);
  if (found == kInOrder.end()) return std::nullopt;
  return static_cast<select::Interpolation>(found - kInOrder.begin());
}

}  // namespace mylib::ops
