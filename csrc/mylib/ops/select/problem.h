// Describing tensors to the select family.
#pragma once

#include "mylib/ops/operator.h"
#include "mylib/select/select.h"

namespace mylib::ops {

// Raises unless self is a tensor whose elements have an order. Returns its sizes.
at::SymDimVector check_real_input(const Operator& op, const Call& call);

select::Input select_input(const at::Tensor& self);

// A selection from `self`, which must have elements, into dense results. Either of those may be
// undefined. They have the dimensions that are kept, in order, and one more with `several` results
// for each row. That comes just outside dimension `before` of self, which may be its rank.
class SelectProblem : public select::Problem {
 public:
  SelectProblem(const at::Tensor& self, DimSet reduced_dims, const at::Tensor& values,
                const at::Tensor& indices, int64_t several = 1, int64_t before = 0);
  SelectProblem(const SelectProblem&) = delete;
  SelectProblem& operator=(const SelectProblem&) = delete;

 private:
  at::DimVector strides_;
};

// Empty for a name that is not one of torch's.
std::optional<select::Interpolation> find_interpolation(std::string_view name);

inline bool is_quantile(double q) { return 0 <= q && q <= 1; }

}  // namespace mylib::ops
