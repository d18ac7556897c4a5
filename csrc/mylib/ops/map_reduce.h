// Runs a reduction of your own on mylib's engine. mylib/kernels/define_reduction.h defines one.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <vector>

#include "mylib/reduce/kernels/boundary.h"
#include "mylib/simd/isa.h"

// Declares `name()`, in the namespace where MYLIB_DEFINE_REDUCTION defined it.
#define MYLIB_DECLARE_REDUCTION(name) \
  MYLIB_DECLARE_CONSTANT_PER_ISA(::mylib::kernels::DefinedReduction, name, name)

namespace mylib {

struct ReduceOptions {
  // NOLINTBEGIN(readability-redundant-member-init): lets designated initializers leave these out.
  std::vector<int64_t> dims{};  // Empty for all.
  bool keepdim = false;
  // Floating. By default the inputs', or float32 for integers.
  std::optional<at::ScalarType> dtype{};
  double parameter = 0;
  // NOLINTEND(readability-redundant-member-init)
};

// The inputs are real CPU tensors of any strides, which broadcast and are read as float64. The
// result is rounded once, and has the same bits on any thread count, backend and instruction set.
// It records no derivative, so call this from the CPU kernel of an operator. It raises for a
// reduction that was compiled against the headers of a release with other kernel layouts.
MYLIB_API at::Tensor map_reduce(const kernels::DefinedReduction& reduction, at::TensorList inputs,
                                const ReduceOptions& options = {});

}  // namespace mylib
