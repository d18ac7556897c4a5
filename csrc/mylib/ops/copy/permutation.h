#pragma once

#include "mylib/ops/operator.h"

namespace mylib::ops {

// An operator that moves the elements of `self`. Its `backward` is that of one which undoes itself
// when applied twice.
class Permutation : public Operator {
 public:
  using Operator::Operator;

  Saves saves(const Call& /*call*/, size_t /*input*/) const override { return Saves::kNothing; }
  PerInput backward(const Call& call, const Results& gradients, Needed needed) const override;
  Results result_tangents(const Call& call, const PerInput& tangents) const override;

 protected:
  // The same permutation of another tensor, never in place.
  virtual at::Tensor permute(const Call& call, const at::Tensor& tensor) const;

  // Raises unless each element is a whole number of bytes that means the same anywhere.
  void check_movable(const at::Tensor& self) const;
};

}  // namespace mylib::ops
