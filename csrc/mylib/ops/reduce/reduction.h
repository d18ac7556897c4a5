#pragma once

#include <functional>

#include "mylib/ops/reduce/dtype_rule.h"
#include "mylib/ops/reduce/point.h"
#include "mylib/ops/tensors.h"
#include "mylib/reduce/reduce.h"

namespace mylib::ops {

// Schema fragments: which dimensions an operator reduces unless told otherwise.
inline const std::string kAll = "int[1]? dim=None, bool keepdim=False";
inline const std::string kLast = "int[1] dim=-1, bool keepdim=False";
inline const std::string kDtype = "ScalarType? dtype=None";

inline constexpr Reads<double> kEps{"eps"};

// A function of reduce/reduce.h, with a reader for each of its parameters: {reduce::cosine, kEps}.
class Definition {
 public:
  Definition() = default;

  template <class... T>
  Definition(detail::PerIsa<void(const reduce::Problem&, T...)> function, Reads<T>... parameters)
      : run_([=](const reduce::Problem& problem, const Call& call) {
          function(problem, parameters(call)...);
        }) {}

  explicit operator bool() const { return run_ != nullptr; }
  void operator()(const reduce::Problem& problem, const Call& call) const { run_(problem, call); }

 private:
  std::function<void(const reduce::Problem&, const Call&)> run_;
};

// An operator that broadcasts its inputs together and reduces some dimensions.
class Reduction : public Operator {
 public:
  struct Traits {
    // NOLINTBEGIN(readability-redundant-member-init): lets designated initializers leave these out.
    Definition definition{};
    // A fused backward pass: what `partials` gives for the first two inputs, with no temporary.
    Definition gradient{};
    DtypeRule dtypes{};
    // NOLINTEND(readability-redundant-member-init)
  };

  Reduction(const std::string& schema, Traits traits)
      : Operator(schema), traits_(std::move(traits)) {}

  Results run(const Call& call, bool compute) const override;
  Results decompose(const Call& call) const override;
  bool has_kernels_for(const Call& call) const override;
  PerInput backward(const Call& call, const Results& gradients, Needed needed) const override;
  Results result_tangents(const Call& call, const PerInput& tangents) const override;
  Results batched(const Call& call, Call stacked) const override;

 protected:
  // Checks the call.
  Shape shape_of(const Call& call) const;
  Results new_results(const Call& call, const Shape& shape, bool compute) const;

  // Raises for what only this operator refuses.
  virtual void check(const Call& /*call*/, const Shape& /*shape*/) const {}
  virtual void warn_if_odd(const Call& /*call*/, const Shape& /*shape*/) const {}

  // The operator in ATen's terms. The inputs are broadcast and of one type, and the dims are
  // explicit.
  virtual Results formula(const Call& call) const = 0;

  // The derivative of one result by each element of each needed input, in any shape that broadcasts
  // to the full size. Reverse mode, forward mode and all higher orders come from this. It is not
  // asked of integer results.
  virtual PerInput partials(const Point& at, size_t result, Needed needed) const;

  // Whether the traits' `gradient` serves this call.
  virtual bool has_fused_gradient(const Call& /*call*/) const {
    return static_cast<bool>(traits_.gradient);
  }
  // Runs it, unless it does not serve the call or its steps have to be seen. Returns whether it
  // ran. It makes those tensors of `into` that are undefined.
  bool fuse_backward(const Call& call, const Shape& shape, const Results& gradients, Needed needed,
                     PerInput& into) const;

  // How the elements behind a result go into it. Unless they are coupled, each has a slope of its
  // own.
  enum class Terms : uint8_t { kCoupled, kSummed, kAveraged };
  virtual Terms terms(const Call& /*call*/) const { return Terms::kCoupled; }

  // Raises for a norm that has no value over an empty dimension.
  void check_norm_exists(double ord, const Shape& shape) const;

  Traits traits_;

 private:
  // Gradients that broadcast to the full size. A fused pass writes to those `places` that are
  // given.
  PerInput unsummed_gradients(const Call& call, const Shape& shape, const Results& gradients,
                              Needed needed, PerInput places) const;
  // slabs.cpp, for plain tensors.
  static bool needs_slabs(const Call& call, const Shape& shape, Needed needed);
  PerInput backward_in_slabs(const Call& call, const Shape& shape, const Results& gradients,
                             Needed needed) const;
};

// The call's inputs, and any results, as the reduce family takes them. It points into its
// arguments.
reduce::Problem problem_of(const Call& call, const Shape& shape, const Results& results = {});

// The mean of `terms`, by the call's weight if it has one.
at::Tensor mean_of(const at::Tensor& terms, const Call& call);

}  // namespace mylib::ops
