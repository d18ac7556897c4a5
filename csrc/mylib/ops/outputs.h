// The results of a call of ATen's: new tensors, or those that the caller has passed.
#pragma once

#include <ATen/TensorMeta.h>

#include "mylib/ops/releases.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {

class Outputs {
 public:
  // Those that the caller has passed, if any, and else those made so far. A bool is a 0-dim tensor.
  std::array<at::Tensor, 3> results;

  // Makes result k, dense by default. One that the caller has passed keeps its own strides, and
  // must have this dtype, and these sizes or no elements.
  const at::Tensor& make(size_t k, at::IntArrayRef sizes, at::ScalarType dtype,
                         at::IntArrayRef strides = {});
  // The same for a reduction of these sizes. Raises for a bad dimension.
  const at::Tensor& make_reduced(size_t k, at::IntArrayRef sizes, at::OptionalIntArrayRef dims,
                                 bool keepdim, at::ScalarType dtype);
  // Says that the arguments are good, before results are made in some other way.
  void commit() { pending_ = 0; }

 protected:
  // Whether the results that were passed share memory with nothing else. For an
  // `elementwise` operator, a result may be one of them.
  bool are_apart_from(std::span<const at::Tensor* const> inputs, bool elementwise) const;

  int pending_ = 0;  // How many are still to be made. It is 0 while one is allocated.
};

template <class Meta, class... Names>
struct MetaWithOutputs final : Meta {
  Outputs& outputs;
  explicit MetaWithOutputs(Outputs& to) : outputs(to) {}

  const at::Tensor& maybe_get_output(int64_t k) override { return outputs.results.at(k); }
  void set_output_raw_strided(int64_t k, at::IntArrayRef sizes, at::IntArrayRef strides,
                              at::TensorOptions options, Names... /*names*/) override {
    const std::optional<at::MemoryFormat> format = options.memory_format_opt();
    outputs.make(k, sizes, options.dtype().toScalarType(),
                 format ? at::IntArrayRef(dense_strides(sizes, *format)) : strides);
  }
  void set_output_strided(int64_t k, at::IntArrayRef sizes, at::IntArrayRef strides,
                          at::TensorOptions options, Names... names) override {
    set_output_raw_strided(k, sizes, strides, options, names...);
    TORCH_CHECK(outputs.results.at(k).strides() == strides);
  }
};

// One of ATen's classes at::meta::structured_NAME, which makes these outputs when its `meta` is
// called. That takes the operator's arguments, as for_meta gives them.
template <class Meta>
using Shaper = WithDimensionNames<MetaWithOutputs, Meta>;

inline at::OptionalScalarRef for_meta(const std::optional<at::Scalar>& x) {
  return x ? at::OptionalScalarRef(*x) : at::OptionalScalarRef();
}
inline int64_t for_meta(const c10::SymInt& x) { return x.expect_int(); }
inline at::IntArrayRef for_meta(c10::SymIntArrayRef x) { return C10_AS_INTARRAYREF_SLOW(x); }
inline const auto& for_meta(const auto& x) { return x; }

}  // namespace mylib::ops
