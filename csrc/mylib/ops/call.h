#pragma once

#include <ATen/core/DimVector.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <c10/util/SmallVector.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <vector>

namespace mylib::ops {

// An argument that only its operator understands, such as `ord` or `eps`.
struct Parameter {
  std::string_view name;  // As in the schema.
  c10::IValue value;      // A `Scalar` is a double.
};

// The arguments of any of our operators. Those that have a field mean the same to every operator,
// which lets autograd, vmap and the rest each be written once.
struct Call {
  // NOLINTBEGIN(readability-redundant-member-init): lets designated initializers leave these out.
  at::Tensor self{};
  at::Tensor other{};
  at::Tensor weight{};
  at::Tensor per_sample{};  // `mask`, `lengths` or `index`, or the indices that were found.
  at::Tensor out{};
  std::vector<at::Tensor> tensors{};  // A list, which has no derivatives.
  at::DimVector dims{};               // `dim` or `dims`; empty for None.
  bool keepdim = false;
  std::optional<at::ScalarType> dtype{};
  c10::SmallVector<Parameter, 3> parameters{};  // All other arguments that are not None.
  // NOLINTEND(readability-redundant-member-init)

  // Null for None.
  const c10::IValue* find(std::string_view name) const {
    for (const Parameter& parameter : parameters) {
      if (parameter.name == name) return &parameter.value;
    }
    return nullptr;
  }
};

// Reads one parameter. An operator declares `constexpr Reads<double> kEps{"eps"}`, and then asks
// for kEps(call).
template <class T>
struct Reads {
  std::string_view name;
  std::optional<T> if_none = std::nullopt;

  T operator()(const Call& call) const {
    if (const c10::IValue* value = call.find(name)) return value->to<T>();
    TORCH_INTERNAL_ASSERT(if_none.has_value(), "the call has no ", name);
    return *if_none;
  }
};

// The arguments that may have derivatives, and all those that are tensors.
inline constexpr std::array kInputs{&Call::self, &Call::other, &Call::weight};
inline constexpr std::array kInputNames{"self", "other", "weight"};
inline constexpr std::array kTensors{&Call::self, &Call::other, &Call::weight, &Call::per_sample,
                                     &Call::out};

using PerInput = std::array<at::Tensor, kInputs.size()>;
using Results = c10::SmallVector<at::Tensor, 2>;
using Needed = std::array<bool, kInputs.size()>;

// Whether `holds` is true of any input that the call has.
template <class Predicate>
bool any_input(const Call& call, Predicate holds) {
  return std::ranges::any_of(
      kInputs, [&](auto input) { return (call.*input).defined() && holds(call.*input); });
}

}  // namespace mylib::ops
