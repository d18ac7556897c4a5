// Runs a recipe over whole arrays, in parallel.
#pragma once

#include <array>
#include <span>

#include "mylib/base/dim_set.h"
#include "mylib/reduce/passes.h"

namespace mylib::drivers {

// Strides are in elements, one for each of the call's dimensions: 0 where the array is broadcast.
struct Array {
  char* data = nullptr;
  Type type = Type::kF64;
  std::span<const int64_t> strides{};  // NOLINT(readability-redundant-member-init)
  bool present = false;
};

struct ReduceCall {
  std::span<const int64_t> sizes;  // The product of those that are not 0 must fit int64.
  DimSet reduced = 0;
  std::array<Array, kernels::kMaxInputs> inputs;  // From the front, with no gaps.
  std::array<Array, 2> per_result;  // Their strides along reduced dimensions are ignored.
  std::array<Array, 2> per_element;
  bool indexed = false;  // The recipe asks for positions, counted in row-major order.
  kernels::Options options;
};

void reduce(const ReduceCall& call, kernels::Recipe recipe);

}  // namespace mylib::drivers
