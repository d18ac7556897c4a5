// What the partial derivatives of reductions are written with.
#pragma once

#include "mylib/ops/reduce/shape.h"

namespace mylib::ops {

// Where a derivative is taken. Values come in float64 and are computed afresh: a rounded result may
// have overflowed where its derivative has not.
class Point {
 public:
  Point(const Call& original, const Shape& shape);

  // Reductions over the call's dims, which stay with size 1: any operator on the call itself, and
  // three on another input.
  Results evaluate(const Operator& op) const { return op(call); }
  at::Tensor sum(const at::Tensor& input) const;
  at::Tensor mean(const at::Tensor& input) const;
  at::Tensor norm(const at::Tensor& input, double ord = 2) const;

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

 private:
  Call call_on(const at::Tensor& input) const;
};

// The partials of a function of self - other, from that by self.
PerInput opposed(const at::Tensor& slope, Needed needed);

// The derivative of an `ord`-norm by each element of `x`, with torch's subgradients.
at::Tensor norm_slope(const at::Tensor& x, const at::Tensor& norm, double ord,
                      at::IntArrayRef dims);

}  // namespace mylib::ops
