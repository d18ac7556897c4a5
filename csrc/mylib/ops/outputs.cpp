#include "mylib/ops/outputs.h"

#include <ATen/native/ReduceOpsUtils.h>

namespace mylib::ops {

const at::Tensor& Outputs::make(size_t k, at::IntArrayRef sizes, at::ScalarType dtype,
                                at::IntArrayRef strides) {
  at::Tensor& result = results.at(k);
  const bool fits = result.defined() && result.sizes() == sizes;
  TORCH_CHECK(!result.defined() ||
              (result.scalar_type() == dtype && (fits || result.numel() == 0)));
  const int pending = std::exchange(pending_, 0);
  if (!result.defined()) {
    result = new_result(sizes, strides, dtype);
  } else if (!fits) {
    result.resize_(sizes);
    if (!strides.empty()) result.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides);
  } else {
    // Gives a copy-on-write storage its own memory, before any input is read.
    to_write(result);
  }
  pending_ = pending - 1;
  return result;
}

const at::Tensor& Outputs::make_reduced(size_t k, at::IntArrayRef sizes,
                                        at::OptionalIntArrayRef dims, bool keepdim,
                                        at::ScalarType dtype) {
  const auto reduced = at::native::make_dim_mask(dims, std::ssize(sizes));
  at::DimVector kept;
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (keepdim || !reduced[d]) kept.push_back(reduced[d] ? 1 : sizes[d]);
  }
  return make(k, kept, dtype);
}

bool Outputs::are_apart_from(std::span<const at::Tensor* const> inputs, bool elementwise) const {
  return std::ranges::none_of(results, [&](const at::Tensor& out) {
    if (!out.defined()) return false;
    const Array target = footprint(out);
    // An empty one is about to grow into its storage.
    const auto meets = [&](const at::Tensor* x) {
      if (x == &out || (elementwise && x->is_same(out))) return false;
      return out.numel() == 0 ? out.is_alias_of(*x) : loop::overlap(target, footprint(*x));
    };
    return std::ranges::any_of(inputs, meets) || meets(results.data()) ||
           (!out.is_non_overlapping_and_dense() && loop::overlaps_itself(target));
  });
}

}  // namespace mylib::ops
