#include <ATen/TensorOperators.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/view_as_real.h>

#include "mylib/map/map.h"
#include "mylib/ops/operator.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

struct AllFinite : Operator {
  AllFinite() : Operator("mylib::all_finite(Tensor[] tensors) -> Tensor") {}

  static bool is_whole(const at::Tensor& x) { return at::isIntegralType(x.scalar_type(), true); }

  static bool is_dense_and_real(const at::Tensor& x) {
    return x.layout() == at::kStrided && engine_type(x.scalar_type());
  }

  // Sparse, complex and 8-bit tensors as ones that are finite if they are.
  static at::Tensor dense_and_real(at::Tensor x) {
    x = x.detach();
    if (x.layout() != at::kStrided) x = (x.is_sparse() ? x.coalesce() : x).values();
    if (x.is_complex()) return at::view_as_real(x.resolve_conj());
    return at::isFloat8Type(x.scalar_type()) ? x.to(at::kBFloat16) : x;
  }

  void validate(const Call& call) const {
    for (size_t i = 0; i < call.tensors.size(); ++i) {
      const at::Tensor& x = call.tensors[i];
      const auto argument = [i] { return c10::str("tensors[", i, "]"); };
      TORCH_CHECK(x.defined(), name(), ": ", argument(), " is None; leave it out of the list");
      if (x.is_nested() || x.is_mkldnn()) check_strided(x, argument().c_str());
      TORCH_CHECK_NOT_IMPLEMENTED(
          x.is_complex() || engine_type(x.scalar_type()) || at::isFloat8Type(x.scalar_type()),
          name(), ": ", argument(), " has dtype ", x.scalar_type(),
          ", which is not supported; convert it first");
    }
  }

  bool has_kernels_for(const Call& call) const override {
    return std::ranges::all_of(call.tensors, [](const at::Tensor& x) {
      return x.defined() && x.is_cpu() && is_dense_and_real(x);
    });
  }

  // The kernels have only CPU tensors, so the caller wants the answer.
  Results run(const Call& call, bool /*compute*/) const override {
    validate(call);
    std::vector<map::Problem> problems;
    problems.reserve(call.tensors.size());
    for (const at::Tensor& x : call.tensors) {
      if (!is_whole(x)) problems.push_back({x.sizes(), {to_read(x)}});
    }
    bool all = false;
    map::all_finite(problems, all);
    return {new_truth(all)};
  }

  // Whether each of the tensors is finite behind its first `kept` dimensions. The answer is on the
  // first device that is not the CPU.
  static at::Tensor by_formula(const std::vector<at::Tensor>& tensors, int64_t kept) {
    const auto elsewhere = std::ranges::find_if_not(tensors, &at::Tensor::is_cpu);
    const at::Device device = elsewhere == tensors.end() ? at::kCPU : elsewhere->device();
    at::Tensor all = at::ones({}, at::TensorOptions(device).dtype(at::kBool));
    for (const at::Tensor& x : tensors)
      all = all & dense_and_real(x).isfinite().unsqueeze(-1).flatten(kept).all(-1).to(device);
    return all;
  }

  Results decompose(const Call& call) const override {
    validate(call);
    if (std::ranges::all_of(call.tensors, is_dense_and_real)) return {by_formula(call.tensors, 0)};
    // One sparse gradient must not keep all the others from the kernels.
    Call converted = call;
    std::ranges::transform(call.tensors, converted.tensors.begin(), dense_and_real);
    return (*this)(converted);
  }

  Results batched(const Call& call, Call stacked) const override {
    validate(call);
    return {by_formula(stacked.tensors, 1)};
  }

  // Autograd passes over a list.
  PerInput backward(const Call& /*call*/, const Results& /*gradients*/,
                    Needed /*needed*/) const override {
    return {};
  }
  Results result_tangents(const Call& /*call*/, const PerInput& /*tangents*/) const override {
    return Results(1);
  }
};

const Published<AllFinite> all_finite;

}  // namespace
}  // namespace mylib::ops
