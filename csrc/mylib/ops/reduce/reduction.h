#pragma once

#include <ATen/core/DimVector.h>

#include "mylib/ops/operator.h"
#include "mylib/reduce/passes.h"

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

// Whether a tensor is known to have the full size, and the tensor expanded to it.
bool is_full(const at::Tensor& tensor, const Shape& shape);
at::Tensor to_full(const at::Tensor& tensor, const Shape& shape);

// The call with its inputs expanded to the full size, in `dtype` if given, and with explicit dims.
Call spelled_out(const Call& call, const Shape& shape, std::optional<at::ScalarType> dtype);

// Where a derivative is taken. Values come in float64 and are computed afresh: a rounded result may
// have overflowed where its derivative has not.
class Point {
 public:
  Point(const Call& original, const Shape& shape);

  // An operator on the same call, or on another input alone. Reduced dimensions stay, with size 1.
  Results evaluate(const Operator& op) const { return op(call); }
  at::Tensor evaluate(std::string_view name, const at::Tensor& input, double ord = 2) const;

  static at::Tensor wide(const at::Tensor& tensor) { return tensor.to(at::kDouble); }
  at::Tensor difference() const;  // Of self and other, or self if there is no other.
  at::Tensor count() const;       // As a 0-dim tensor.

  // `input` times a power of two for each result, such that its `ord`-norm is far from overflow and
  // underflow. Only a call with a float64 input needs a scale other than 1.
  struct Rescaled {
    at::Tensor value;
    at::Tensor scale;
  };
  Rescaled rescaled(const at::Tensor& input, double ord = 2) const;

  // For a mean with `value` over `terms`: its derivative by each term, and by each weight.
  at::Tensor by_term() const;
  at::Tensor by_weight(const at::Tensor& terms, const at::Tensor& value) const;

  Call call;  // Spelled out, in the inputs' own types.
  const Shape& shape;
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
    RecipeOf gradient = nullptr;  // A fused backward pass, where `partials` would be slow.
    RecipeOf weighted = nullptr;
    RecipeOf weighted_gradient = nullptr;
    bool scalars_promote =
        false;  // A 0-dim float64 makes the result float64, as in torch's losses.
  };

  Reduction(const std::string& schema, Traits traits) : Operator(schema), traits_(traits) {}

  void validate(const Call& call) const override { shape_of(call); }
  Results run(const Call& call, bool compute) const override;
  Results decompose(const Call& call) const override;
  bool has_kernels_for(const Call& call) const override;
  PerInput backward(const Call& call, const Results& gradients, Needed needed) const override;
  Results forward(const Call& call, const PerInput& tangents) const override;
  Results batched(const Call& call, Call stacked) const override;

  // As `run`, with any recipe, or with null for the sizes alone.
  Results run_recipe(const Call& call, kernels::Recipe recipe) const;

  // Checks the call.
  Shape shape_of(const Call& call) const;

 protected:
  // Raises for what only this operator refuses.
  virtual void check(const Call& /*call*/, const Shape& /*shape*/) const {}
  virtual void warn_if_odd(const Call& /*call*/, const Shape& /*shape*/) const {}

  // The operator in ATen's terms. The inputs are broadcast and of one type, and the dims are
  // explicit.
  virtual Results formula(const Call& call) const = 0;

  // The derivative of one result by each element of each needed input, in any shape that broadcasts
  // to the full size. Reverse mode, forward mode and all higher orders come from this. It is not
  // asked of integer results.
  virtual PerInput partials(const Point& at, size_t result, Needed needed) const;

  // Raises for a norm that has no value over an empty dimension.
  void check_norm_exists(const Call& call, const Shape& shape) const;

  // A backward pass on the loop engine, for the first two inputs. Returns false if it does not
  // apply.
  bool fuse_backward(const Call& call, const Shape& shape, RecipeOf recipe,
                     const Results& gradients, Needed needed, PerInput& into) const;

  static kernels::Options options_of(const Call& call);

  Traits traits_;

 private:
  at::ScalarType result_type(const Call& call) const;
};

// A result, or its gradient, with the reduced dimensions in place whatever `keepdim` was.
at::Tensor kept(at::Tensor result, const Shape& shape, bool keepdim);

// The partials of a function of self - other, from that by self.
PerInput opposed(const at::Tensor& slope, Needed needed);

// The derivative of an `ord`-norm by each element of `x`, with torch's subgradients.
at::Tensor norm_slope(const at::Tensor& x, const at::Tensor& norm, double ord,
                      at::IntArrayRef dims);

// The mean of `terms`, by the call's weight if it has one.
at::Tensor mean_of(const at::Tensor& terms, const Call& call);

}  // namespace mylib::ops
