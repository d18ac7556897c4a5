// All that differs between the releases of torch that we build against. In Python, that is
// torch_ext/_releases.py.
#pragma once

#include <ATen/Context.h>
#include <ATen/TensorMeta.h>
#include <ATen/core/enum_tag.h>
#include <torch/version.h>

namespace mylib::ops {

inline constexpr int kTorchRelease = (100 * TORCH_VERSION_MAJOR) + TORCH_VERSION_MINOR;
// Raise it once `scripts/portability` passes on a newer one.
inline constexpr int kNewestKnownRelease = 214;

// Older releases find a quantile's position in the input's dtype.
inline constexpr bool kQuantilesAreInFloat64 = kTorchRelease >= 214;

// torch.backends.mkldnn.matmul.fp32_precision, which set_float32_matmul_precision sets too.
inline std::string precision_of_products() {
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 10
  return at::globalContext().float32Precision("mkldnn", "matmul");
#else
  return at::precision2str(
      at::globalContext().float32Precision(at::Float32Backend::MKLDNN, at::Float32Op::MATMUL));
#endif
}

// Older releases do not have this tag.
template <class Tag = at::Tag>
void add_in_place_tag(std::vector<Tag>& tags) {
  if constexpr (requires { Tag::inplace; }) tags.push_back(Tag::inplace);
}

// Older releases hold autograd's nodes in a shared_ptr. `Pointer` is the type of an Edge's
// function.
template <class Pointer, class Node, class... Args>
Pointer make_node(const Args&... args) {
  if constexpr (requires { typename Pointer::weak_type; }) {
    return std::shared_ptr<Node>(new Node(args...), [](auto* node) { deleteNode(node); });
  } else {
    return c10::make_intrusive<Node>(args...);
  }
}

// Derived<Meta, Names...>, where those are what a structured kernel's set_output functions take
// after the options: the names of dimensions, in the releases that have named tensors.
template <template <class...> class Derived, class Meta, class... Names>
Derived<Meta, Names...> with_names_of(void (at::impl::MetaBase::*)(int64_t, at::IntArrayRef,
                                                                   at::IntArrayRef,
                                                                   at::TensorOptions, Names...));
template <template <class...> class Derived, class Meta>
using WithDimensionNames =
    decltype(with_names_of<Derived, Meta>(&at::impl::MetaBase::set_output_raw_strided));

}  // namespace mylib::ops
