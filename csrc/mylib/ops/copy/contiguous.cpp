#include "mylib/ops/copy/permutation.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

constexpr Reads<at::MemoryFormat> kLayout{"memory_format"};

struct Contiguous : Permutation {
  Contiguous()
      : Permutation(
            "mylib::contiguous(Tensor self, *, ScalarType? dtype=None, MemoryFormat "
            "memory_format=contiguous_format) -> Tensor") {}

  static at::ScalarType dtype(const Call& call) {
    return call.dtype.value_or(call.self.scalar_type());
  }

  // The rank that a channels-last format needs, and 0 for the others.
  static int64_t rank_for(at::MemoryFormat format) {
    if (format == at::MemoryFormat::ChannelsLast) return 4;
    return format == at::MemoryFormat::ChannelsLast3d ? 5 : 0;
  }

  void validate(const Call& call) const {
    const at::Tensor& self = call.self;
    check_movable(self);
    const int64_t rank = rank_for(kLayout(call));
    TORCH_CHECK(rank == 0 || self.dim() == rank, name(), ": memory_format ", kLayout(call),
                " needs ", rank, " dimensions, got shape ", self.sym_sizes());
    const bool quantized = self.is_quantized() || at::isQIntType(dtype(call));
    TORCH_CHECK(dtype(call) == self.scalar_type() || !quantized, name(), ": cannot convert ",
                self.scalar_type(), " to ", dtype(call), "; use torch's quantize and dequantize");
  }

  bool has_kernels_for(const Call& call) const override {
    return can_copy(dtype(call), call.self.scalar_type());
  }

  Results run(const Call& call, bool compute) const override {
    validate(call);
    const at::Tensor result = result_like(call.self, dtype(call), compute, kLayout(call));
    if (compute && result.numel() > 0) copy::copy_values({to_write(result), to_read(call.self)});
    return {result};
  }

  Results decompose(const Call& call) const override {
    validate(call);
    return {call.self.to(dtype(call), /*non_blocking=*/false, /*copy=*/true, kLayout(call))};
  }

  Saves saves(const Call& /*call*/, size_t /*input*/) const override { return Saves::kSizes; }

  PerInput backward(const Call& call, const Results& gradients, Needed /*needed*/) const override {
    return {gradients[0].to(call.self.scalar_type())};
  }

  // With a batch in front, the tensor has one dimension too many for a channels-last format.
  Results batched(const Call& call, Call stacked) const override {
    validate(call);
    if (rank_for(kLayout(call)) == 0) return (*this)(stacked);
    return {(*this)({.self = stacked.self.movedim(2, -1), .dtype = call.dtype})[0].movedim(-1, 2)};
  }
};

const Published<Contiguous> contiguous;

}  // namespace
}  // namespace mylib::ops
