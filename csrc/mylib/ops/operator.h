#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mylib/base/dim_set.h"
#include "mylib/loop/overlap.h"
#include "mylib/ops/call.h"
#include "mylib/ops/signature.h"

namespace mylib::ops {

// One schema, and all that is particular to it.
class Operator {
 public:
  // `schema` starts with its namespace.
  explicit Operator(const std::string& schema);
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  const c10::FunctionSchema& schema() const { return schema_; }
  const Signature& signature() const { return signature_; }
  const std::string& name() const { return schema_.name(); }

  // The argument that the operator writes to and returns, if there is one.
  at::Tensor Call::* written() const { return written_; }

  // Checks the call and returns its results. With `compute` they are filled in, and the tensors are
  // on the CPU. Without it no data is touched, and sizes may be symbolic.
  virtual Results run(const Call& call, bool compute) const = 0;

  // The same results from ATen's stock operators, for other devices and for calls without kernels.
  Results via_aten(const Call& call) const;
  virtual bool has_kernels_for(const Call& /*call*/) const { return true; }

  // What `backward` needs of an input. Saving less lets the caller change or free it.
  enum class Saves : uint8_t { kNothing, kSizes, kValues };
  virtual Saves saves(const Call& /*call*/, size_t /*input*/) const { return Saves::kValues; }

  // Whether the last result is indices, which the derivatives get as the call's `per_sample`.
  virtual bool keeps_indices() const { return false; }

  // The two modes of differentiation, each of which must be differentiable in turn. Reverse: the
  // gradients of the needed inputs, from those of the results, of which some may be undefined.
  virtual PerInput backward(const Call& call, const Results& gradients, Needed needed) const = 0;
  // Forward: the tangents of the results, from those of the inputs.
  virtual Results result_tangents(const Call& call, const PerInput& tangents) const = 0;

  // vmap. `stacked` is `call` with a new leading dimension on every tensor, as the results must
  // have.
  virtual Results batched(const Call& call, Call stacked) const = 0;

  // Whether a lazy conjugation or negation of self may stay lazy.
  virtual bool ignores_signs() const { return false; }

  // The type of the result under CPU autocast, if it changes.
  virtual std::optional<at::ScalarType> autocast_type() const { return std::nullopt; }

  // Calls the operator through the dispatcher.
  Results operator()(const Call& call) const;
  const c10::OperatorHandle& handle() const;

  // Raises unless every dimension is in range and named once. A 0-dim tensor has dimension 0.
  DimSet parse_dims(at::IntArrayRef dims, int64_t rank, const char* argument) const;
  int64_t parse_dim(int64_t dim, int64_t rank, const char* argument) const;
  // The same dimensions, checked, once vmap has put its own in front: [0, -1] of 3 become [1, 3].
  at::DimVector behind_batch(at::IntArrayRef dims, int64_t rank, const char* argument) const;

  // Raises unless the tensor is an ordinary strided one.
  void check_strided(const at::Tensor& tensor, const char* argument) const;
  // Raises if writing one element would change another.
  void check_distinct_elements(const Array& target, const char* argument) const;

 protected:
  // Exporters trace it, so sizes may be symbolic, and results must have the strides of `run`'s. It
  // may write only to `written()`. That rules out `number - tensor`, which ATen does in place.
  virtual Results decompose(const Call& call) const = 0;

 private:
  c10::FunctionSchema schema_;
  Signature signature_;
  at::Tensor Call::* written_ = nullptr;
  std::optional<c10::OperatorHandle> handle_;

  friend void publish(Operator& op);
};

// Whether a backward pass may be fused: no higher derivative, transform or tracer needs to see its
// steps.
bool are_unobserved(const Call& call, const Results& gradients);

// For sums of derivatives. `sum` may be undefined.
void accumulate(at::Tensor& sum, const at::Tensor& term);

// The operator of this name, such as "mylib::sum".
const Operator& find_operator(std::string_view name);
// Whether we have an operator of this name, without its overload. A program may add to the
// namespace.
bool is_ours(std::string_view name);

// Lets those find the operator, and gives the dispatcher its schema and kernels.
void publish(Operator& op);

// A static Published<T> is an operator that is published once it is wholly constructed.
template <class T>
struct Published final : T {
  template <class... Args>
  explicit Published(Args&&... args) : T(std::forward<Args>(args)...) {
    publish(*this);
  }
};

}  // namespace mylib::ops
