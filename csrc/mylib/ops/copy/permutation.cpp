#include "mylib/ops/copy/permutation.h"

namespace mylib::ops {
namespace {

bool is_packed(at::ScalarType dtype) {
  using enum at::ScalarType;
  return dtype == QUInt4x2 || dtype == QUInt2x4 || dtype == Bits1x8 || dtype == Bits2x4 ||
         dtype == Bits4x2 || dtype == Float4_e2m1fn_x2;
}

}  // namespace

at::Tensor Permutation::permute(const Call& call, const at::Tensor& tensor) const {
  Call same = call;
  same.self = tensor;
  return (*this)(same)[0];
}

PerInput Permutation::backward(const Call& call, const Results& gradients,
                               Needed /*needed*/) const {
  return {permute(call, gradients[0])};
}

Results Permutation::result_tangents(const Call& call, const PerInput& tangents) const {
  return {permute(call, tangents[0])};
}

void Permutation::check_movable(const at::Tensor& self) const {
  check_strided(self, "self");
  TORCH_CHECK(!is_packed(self.scalar_type()), name(), ": self has dtype ", self.scalar_type(),
              ", which packs several values into a byte; unpack it first");
  TORCH_CHECK(!self.is_quantized() || self.qscheme() == at::kPerTensorAffine, name(),
              ": self is quantized per channel; dequantize it first");
}

}  // namespace mylib::ops
