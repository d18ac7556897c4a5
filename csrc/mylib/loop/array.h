// The one description of a strided array, which every family takes.
#pragma once

#include <span>

#include "mylib/base/type.h"
#include "mylib/loop/plan.h"

namespace mylib::loop {

// Outermost first.
using Sizes = std::span<const int64_t>;

// It owns neither its elements nor its lists. One that is made with no arguments is absent.
struct Array {
  char* data = nullptr;
  Type type = Type::kF64;
  int64_t item_size = 0;
  Sizes sizes;
  Sizes strides;  // In elements, and none negative.

  Array() = default;
  // An input is only ever read, so its memory may be constant.
  Array(const void* first, Type element, Sizes shape, Sizes steps)
      : data(static_cast<char*>(const_cast<void*>(first))),
        type(element),
        item_size(size_of(element)),
        sizes(shape),
        strides(steps) {}

  // Of elements that have no Type, such as complex ones. Only `copy/` can take it, to move them.
  static Array of_width(const void* first, int64_t bytes, Sizes shape, Sizes steps) {
    Array array(first, Type::kU8, shape, steps);
    array.item_size = bytes;
    return array;
  }

  bool present() const { return item_size > 0; }

  // The same memory in another shape.
  Array viewed(Sizes shape, Sizes steps) const {
    Array view = *this;
    view.sizes = shape;
    view.strides = steps;
    return view;
  }

  // In bytes, along a dimension of a shape of this rank to which the array broadcasts, as in torch.
  int64_t step(size_t dim, size_t rank) const {
    if (dim + sizes.size() < rank) return 0;
    const size_t own = dim + sizes.size() - rank;
    return sizes[own] == 1 ? 0 : strides[own] * item_size;
  }
};

// The fewest dimensions that walk arrays, which broadcast to `sizes` or are absent, in the order of
// memory.
template <size_t N>
Dims<N> dims_of(Sizes sizes, const std::array<const Array*, N>& arrays) {
  Dims<N> dims;
  dims.reserve(sizes.size() + 3);
  for (size_t d = sizes.size(); d-- > 0;) {
    Dim<N>& dim = dims.emplace_back(Dim<N>{sizes[d]});
    for (size_t k = 0; k < N; ++k) dim.stride[k] = arrays[k]->step(d, sizes.size());
  }
  simplify(dims);
  return dims;
}

}  // namespace mylib::loop

namespace mylib {
using loop::Array;
}  // namespace mylib
