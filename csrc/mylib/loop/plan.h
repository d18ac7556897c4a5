// Sizes and strides in, the fewest and best-ordered dimensions out. N is the number of operands.
// Strides are in bytes, so each operand has its own element size. A flip is a negative stride, and
// a broadcast or reduced dimension is a stride of zero.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <utility>
#include <vector>

namespace mylib::loop {

template <size_t N>
using Offsets = std::array<int64_t, N>;

template <size_t N>
struct Dim {
  int64_t size = 1;
  Offsets<N> stride{};
  bool pinned = false;  // Neither dropped nor merged: the caller will find it again.

  bool operator==(const Dim&) const = default;
};

// Innermost first.
template <size_t N>
using Dims = std::vector<Dim<N>>;

template <size_t N>
int64_t count(const Dims<N>& dims) {
  int64_t n = 1;
  for (const Dim<N>& dim : dims) n *= dim.size;
  return n;
}

template <size_t N>
void advance(Offsets<N>& offsets, const Dim<N>& dim, int64_t steps) {
  for (size_t k = 0; k < N; ++k) offsets[k] += steps * dim.stride[k];
}

// Negative if `a` lies inside `b` in memory, positive if outside, and 0 if no operand tells.
// Earlier operands decide.
template <size_t N>
int compare(const Dim<N>& a, const Dim<N>& b) {
  for (size_t k = 0; k < N; ++k) {
    const int64_t x = std::abs(a.stride[k]);
    const int64_t y = std::abs(b.stride[k]);
    if (x != 0 && y != 0 && x != y) return x < y ? -1 : 1;
  }
  return 0;
}

// An insertion sort that looks past ties, because zero strides make `compare` no strict order.
void order(auto& dims, const auto& compare) {
  for (size_t i = 1; i < dims.size(); ++i) {
    size_t moving = i;
    for (size_t j = i; j-- > 0;) {
      const int sign = compare(dims[moving], dims[j]);
      if (sign > 0) break;
      if (sign < 0) std::swap(dims[std::exchange(moving, j)], dims[j]);
    }
  }
}

template <size_t N>
void order(Dims<N>& dims) {
  order(dims, [](const Dim<N>& a, const Dim<N>& b) { return compare(a, b); });
}

template <size_t N>
bool can_merge(const Dim<N>& inner, const Dim<N>& outer) {
  for (size_t k = 0; k < N; ++k) {
    if (inner.stride[k] * inner.size != outer.stride[k]) return false;
  }
  return !inner.pinned && !outer.pinned;
}

// Merges the dimensions that are adjacent.
template <size_t N>
void merge(Dims<N>& dims) {
  size_t kept = 0;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (kept > 0 && can_merge(dims[kept - 1], dims[i])) {
      dims[kept - 1].size *= dims[i].size;
    } else if (kept++ != i) {
      dims[kept - 1] = dims[i];
    }
  }
  dims.resize(kept);
}

// Drops dimensions of size 1, orders the rest by stride, and merges them.
template <size_t N>
void simplify(Dims<N>& dims) {
  std::erase_if(dims, [](const Dim<N>& dim) { return dim.size == 1 && !dim.pinned; });
  order(dims);
  merge(dims);
}

// Appends dimensions of size 1 until there are `rank`.
template <size_t N>
void pad(Dims<N>& dims, size_t rank) {
  if (dims.size() < rank) dims.resize(rank);
}

// The offsets of position `index` of dims[first], dims[first + 1], ...
template <size_t N>
Offsets<N> locate(const Dims<N>& dims, size_t first, int64_t index) {
  Offsets<N> offsets{};
  for (size_t d = first; index > 0; ++d) {
    const int64_t rest = index < dims[d].size ? 0 : index / dims[d].size;
    advance(offsets, dims[d], index - (rest * dims[d].size));
    index = rest;
  }
  return offsets;
}

}  // namespace mylib::loop
