#include "mylib/ops/reduce/dtype_rule.h"

#include <ATen/OpMathType.h>

#include "mylib/ops/tensors.h"

namespace mylib::ops {

at::ScalarType DtypeRule::result_type(const Operator& op, const Call& call) const {
  if (kind == kPositions) return at::kLong;
  // Integers count for nothing beside floating inputs, and 0-dim tensors count only if they are
  // alone. So these are promoted apart: the inputs that count in full, and the others.
  std::array<std::optional<at::ScalarType>, 2> promoted;
  for (const auto member : kInputs) {
    const at::Tensor& input = call.*member;
    if (!input.defined() || at::isIntegralType(input.scalar_type(), true)) continue;
    const bool counts_less = input.dim() == 0 && !scalars_promote && !input.is_complex();
    std::optional<at::ScalarType>& type = promoted[counts_less ? 1 : 0];
    type = type ? at::promoteTypes(*type, input.scalar_type()) : input.scalar_type();
  }
  const std::optional<at::ScalarType> inexact = promoted[0] ? promoted[0] : promoted[1];
  if (!call.dtype) {
    if (inexact) return *inexact;
    if (kind == kElements) return call.self.scalar_type();
    return kind == kSums ? at::kLong : at::kFloat;
  }
  const at::ScalarType dtype = *call.dtype;
  TORCH_CHECK(at::isComplexType(dtype) || engine_type(dtype), op.name(), ": dtype ", dtype,
              " is not supported");
  TORCH_CHECK(!at::isIntegralType(dtype, true) || (!inexact && kind == kSums), op.name(),
              ": dtype must be a floating type for this input, got ", dtype);
  return dtype;
}

// Wide enough for the inputs and the result. Half types work in float32, so as to round once.
at::ScalarType DtypeRule::formula_type(const Call& call, at::ScalarType result) const {
  if (kind == kElements || kind == kPositions)
    return call.self.scalar_type();  // They only compare.
  at::ScalarType working = at::isIntegralType(result, true) ? at::kLong : at::toOpMathType(result);
  for (const auto member : kInputs) {
    const at::Tensor& input = call.*member;
    if (input.defined() && !at::isIntegralType(input.scalar_type(), true)) {
      working = at::promoteTypes(working, input.scalar_type());
    }
  }
  return working;
}

}  // namespace mylib::ops
