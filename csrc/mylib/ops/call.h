#pragma once

#include <ATen/core/DimVector.h>
#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

#include <array>
#include <optional>
#include <vector>

namespace mylib::ops {

// The arguments of any of our operators, by their names in the schemas. With one form for all,
// autograd, vmap and the rest are each written once.
struct Call {
  // NOLINTBEGIN(readability-redundant-member-init): lets designated initializers leave these out.
  at::Tensor self{};
  at::Tensor other{};
  at::Tensor weight{};
  at::Tensor per_sample{};  // `mask` or `lengths`.
  at::Tensor out{};
  at::DimVector dims{};  // `dim` or `dims`; empty for None.
  bool keepdim = false;
  double ord = 2;  // `ord` or `p`.
  double eps = 0;
  double correction = 1;
  double constant = 0;  // In no schema; see kernels::Options.
  int64_t seq_dim = 1;
  int64_t batch_dim = 0;
  std::vector<double> mean{};
  std::vector<double> std{};
  std::optional<at::ScalarType> dtype{};
  std::optional<at::MemoryFormat> memory_format{};
  // NOLINTEND(readability-redundant-member-init)
};

// The arguments that may have derivatives, and all those that are tensors.
inline constexpr std::array kInputs{&Call::self, &Call::other, &Call::weight};
inline constexpr std::array kInputNames{"self", "other", "weight"};
inline constexpr std::array kTensors{&Call::self, &Call::other, &Call::weight, &Call::per_sample,
                                     &Call::out};

using PerInput = std::array<at::Tensor, kInputs.size()>;
using Results = c10::SmallVector<at::Tensor, 2>;
using Needed = std::array<bool, kInputs.size()>;

}  // namespace mylib::ops
