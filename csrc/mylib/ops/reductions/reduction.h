#pragma once

#include <ATen/core/DimVector.h>

#include "mylib/kernels/group.h"
#include "mylib/ops/operator.h"

namespace mylib::ops {

// Schema fragments: which dimensions an operator reduces unless told otherwise.
inline const std::string kAll = "int[1]? dim=None, bool keepdim=False";
inline const std::string kLast = "int[1] dim=-1, bool keepdim=False";
inline const std::string kDtype = "ScalarType? dtype=None";

// A call's sizes and types, checked. Sizes may be symbolic.
struct Shape {
  at::SymDimVector sizes;  // Of the inputs, broadcast together.
  DimSet reduced = 0;
  at::ScalarType dtype = at::kFloat;  // Of the results.

  at::DimVector dims() const;  // The reduced ones; empty only if there are no dimensions.
  at::SymDimVector result_sizes(bool keepdim) const;
  c10::SymInt count() const;  // Of elements behind a result.
};

using RecipeOf = const kernels::Recipe& (*)();

// An operator that broadcasts its inputs together and reduces some dimensions.
class Reduction : public Operator {
 public:
  // The type of the result for integer inputs.
  enum class Integers : uint8_t { kToInt64, kToFloat, kKept, kAlwaysInt64 };

  struct Traits {
    RecipeOf recipe;
    Integers integers = Integers::kToFloat;
    RecipeOf weighted = nullptr;
    bool scalars_promote =
        false;  // A 0-dim float64 makes the result float64, as in torch's losses.
  };

  Reduction(const std::string& schema, Traits traits) : Operator(schema), traits_(traits) {}

  Results run(const Call& call, bool compute) const override;
  Results via_aten(const Call& call) const override;
  bool has_kernels_for(const Call& call) const override;

  // Checks the call.
  Shape shape_of(const Call& call) const;

 protected:
  // Raises for what only this operator refuses.
  virtual void check(const Call& /*call*/, const Shape& /*shape*/) const {}
  virtual void warn_if_odd(const Call& /*call*/, const Shape& /*shape*/) const {}

  // The operator in ATen's terms. The inputs are broadcast and of one type, and the dims are
  // explicit.
  virtual Results formula(const Call& call) const = 0;

  static kernels::Options options_of(const Call& call);
  // The call with its inputs expanded to the full size in `dtype`, and with explicit dims.
  static Call spelled_out(const Call& call, const Shape& shape, at::ScalarType dtype);

  Traits traits_;

 private:
  at::ScalarType result_type(const Call& call) const;
};

// The mean of `terms`, by the call's weight if it has one.
at::Tensor mean_of(const at::Tensor& terms, const Call& call);

}  // namespace mylib::ops
