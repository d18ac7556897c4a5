#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mylib/drivers/dim_set.h"
#include "mylib/ops/call.h"
#include "mylib/ops/signature.h"

namespace mylib::ops {

using drivers::DimSet;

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

  // The same results from ATen's operators, for other devices and for calls without kernels.
  virtual Results via_aten(const Call& call) const = 0;
  virtual bool has_kernels_for(const Call& /*call*/) const { return true; }

  // Raises unless every dimension is in range and named once. A 0-dim tensor has dimension 0.
  DimSet parse_dims(at::IntArrayRef dims, int64_t rank, const char* argument) const;
  int64_t parse_dim(int64_t dim, int64_t rank, const char* argument) const;

  // Raises unless the tensor is an ordinary strided one.
  void check_strided(const at::Tensor& tensor, const char* argument) const;

 private:
  c10::FunctionSchema schema_;
  Signature signature_;
  at::Tensor Call::* written_ = nullptr;
};

// Gives the dispatcher the operator's schema and kernels, for the life of the process.
void publish(const Operator& op);

// A static Published<T> is an operator that is published once it is wholly constructed.
template <class T>
struct Published final : T {
  template <class... Args>
  explicit Published(Args&&... args) : T(std::forward<Args>(args)...) {
    publish(*this);
  }
};

}  // namespace mylib::ops
