#include "mylib/copy/copy.h"
#include "mylib/ops/copy/permutation.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

constexpr Reads<int64_t> kTurns{"k"};

at::SymDimVector strides_in_order(c10::SymIntArrayRef sizes, at::IntArrayRef order) {
  at::SymDimVector strides(sizes.size());
  c10::SymInt stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= sizes[order[i]].max(1);
  }
  return strides;
}

struct Rot90 : Permutation {
  Rot90() : Permutation("mylib::rot90(Tensor self, int k=1, int[2] dims=[-2, -1]) -> Tensor") {}

  static int64_t quarters(const Call& call) { return kTurns(call) & 3; }

  // Checks the call. A turn takes the first dimension towards the second.
  std::array<int64_t, 2> plane_of(const Call& call) const {
    const int64_t rank = call.self.dim();
    check_movable(call.self);
    TORCH_CHECK(call.dims.size() == 2, name(), ": dims must name 2 dimensions, got ", call.dims);
    TORCH_CHECK(rank >= 2, name(), ": self must have at least 2 dimensions, got shape ",
                call.self.sym_sizes());
    parse_dims(call.dims, rank, "dims");
    return {parse_dim(call.dims[0], rank, "dims"), parse_dim(call.dims[1], rank, "dims")};
  }

  bool has_kernels_for(const Call& call) const override { return !call.self.is_quantized(); }

  Results run(const Call& call, bool compute) const override {
    const auto [first, second] = plane_of(call);
    const bool transposes = quarters(call) % 2 == 1;
    at::SymDimVector sizes(call.self.sym_sizes());
    if (transposes) std::swap(sizes[first], sizes[second]);
    const at::Tensor result = new_result_like(
        call.self, sizes, strides_in_order(sizes, memory_order(call.self)), compute);
    if (!compute || result.numel() == 0) return {result};

    at::DimVector from_strides(call.self.strides());
    if (transposes) std::swap(from_strides[first], from_strides[second]);
    const std::array<DimSet, 4> flipped{0, only(first), only(first) | only(second), only(second)};
    copy::flip({to_write(result), to_read(call.self).viewed(result.sizes(), from_strides)},
               flipped[quarters(call)]);
    return {result};
  }

  Results decompose(const Call& call) const override {
    plane_of(call);
    return {dense_in_order(call.self.rot90(quarters(call), call.dims), memory_order(call.self))};
  }

  PerInput backward(const Call& call, const Results& gradients, Needed /*needed*/) const override {
    return {(*this)({.self = gradients[0],
                     .dims = call.dims,
                     .parameters = {{kTurns.name, -quarters(call)}}})[0]};
  }

  Results batched(const Call& call, Call stacked) const override {
    const auto [first, second] = plane_of(call);
    stacked.dims = {first + 1, second + 1};
    return (*this)(stacked);
  }
};

const Published<Rot90> rot90;

}  // namespace
}  // namespace mylib::ops
