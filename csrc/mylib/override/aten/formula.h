// What the declarations of elementwise operators share: a call of ATen's as a program of map/.
#pragma once

#include <ATen/native/TypeProperties.h>

#include "mylib/map/map.h"
#include "mylib/override/declaration.h"

namespace mylib::override {

using map::Function;
using map::Value;

inline Type engine_type_of(at::ScalarType dtype) {
  const std::optional<Type> type = ops::engine_type(dtype);
  TORCH_CHECK(type);
  return *type;
}

// The dtype of a function whose results are floats, even for integers.
inline at::ScalarType as_floating(at::ScalarType dtype) {
  return at::isFloatingType(dtype) ? dtype : c10::get_default_dtype_as_scalartype();
}

// Empty for dtypes that no kernel takes, or that have no common one.
inline std::optional<at::ScalarType> promoted(const Tensor& a, const Tensor& b) {
  const auto is_usual = [](at::ScalarType dtype) {
    return dtype <= at::kDouble || dtype == at::kBool || dtype == at::kBFloat16;
  };
  if (!is_usual(a.scalar_type()) || !is_usual(b.scalar_type())) return std::nullopt;
  return a.dtype() == b.dtype() ? a.scalar_type() : at::native::result_type(a, b);
}

// The floors go by the first tensor, so a lone number comes last.
inline Work of_pair(const Floors& of, const Tensor& a, const Tensor& b) {
  return a.numel() == 1 && b.numel() != 1 ? elementwise(of, {&b, &a}) : elementwise(of, {&a, &b});
}

// A program that fills a result.
class Formula : public map::Program {
 public:
  explicit Formula(const Tensor& result) : Program(result.sizes()), result_(result) {}

  Value of(const Tensor& x) { return read(to_read(x)); }
  at::ScalarType dtype() const { return result_.scalar_type(); }
  // Converted to the dtype of the result.
  Value input(const Tensor& x) { return as(of(x), ops::type_of(result_)); }
  // The type in which functions are computed for this result.
  Type working_type() const { return result_.dtype() == at::kDouble ? Type::kF64 : Type::kF32; }
  // In that type, and with no rounding to a half type between steps.
  Value operator()(Function function, std::initializer_list<Value> arguments) {
    return apply(function, working_type(), arguments);
  }
  Value parameter(const Scalar& value) { return number(value.toDouble(), working_type()); }

  Outcome give(Value value) {
    write(to_write(result_), value);
    run();
    return kTaken;
  }

 private:
  const Tensor& result_;
};

// TensorIterator converts inputs to their common dtype first, and its result follows the strides of
// those dense copies. This has such strides, but no elements to read.
Tensor as_if_converted(const Tensor& x, at::ScalarType common);

// Makes the result as TensorIterator would. One that the caller has passed may have any dtype to
// which this one can be cast.
const Tensor& make_result(Attempt& call, at::TensorList inputs, at::ScalarType dtype);
// The same for inputs that are to be converted, where one that was passed must have their dtype.
const Tensor& make_like(Attempt& call, at::TensorList inputs, at::ScalarType common);

}  // namespace mylib::override
