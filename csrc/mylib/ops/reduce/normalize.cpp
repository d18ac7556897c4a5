#include <ATen/TensorOperators.h>
#include <ATen/ops/linalg_vector_norm.h>

#include "mylib/ops/reduce/reduction.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

constexpr Reads<double> kP{"p"};

// A reduction whose result has the full size again.
struct Normalize : Reduction {
  Normalize(const std::string& name, const std::string& tensor, const std::string& dim)
      : Reduction(
            name + "(" + tensor + " self, float p=2, " + dim + ", float eps=1e-12) -> " + tensor,
            {.definition = {reduce::normalize, kP, kEps},
             .gradient = {reduce::normalize_gradient, kP, kEps}}) {}

  void check(const Call& call, const Shape& shape) const override {
    check_norm_exists(kP(call), shape);
    TORCH_CHECK(written() == nullptr || shape.dtype == call.self.scalar_type(), name(),
                ": self must have a floating dtype, got ", call.self.scalar_type());
  }

  Results run(const Call& call, bool compute) const override {
    const Shape shape = shape_of(call);
    const at::Tensor result =
        written() == nullptr ? result_like(call.self, shape.dtype, compute) : call.self;
    if (!compute) return {result};
    if (written() != nullptr) check_distinct_elements(footprint(result), "self");
    // First, since writing may give a copy-on-write tensor new memory.
    const Array output = to_write(result);
    reduce::Problem problem = problem_of(call, shape);
    problem.per_element[0] = output;
    traits_.definition(problem, call);
    return {result};
  }

  Results formula(const Call& call) const override {
    return {call.self /
            at::linalg_vector_norm(call.self, kP(call), call.dims, true).clamp_min(kEps(call))};
  }

  Results decompose(const Call& call) const override {
    const at::Tensor result = run(call, false)[0];
    if (written() == nullptr) return {laid_out_like(result, Reduction::decompose(call)[0])};
    Call apart = call;
    apart.self = call.self.clone();  // Autograd keeps the input.
    return {result.copy_(Reduction::decompose(apart)[0])};
  }

  // With y = x / c, where c is the clamped norm: dy = (dx - y dc) / c. `given` is dx, or for the
  // transposed map the gradient of y.
  at::Tensor derivative(const Call& call, const at::Tensor& given, bool transposed) const {
    const Shape shape = shape_of(call);
    const Point at(call, shape);
    const auto [scaled, scale] = at.rescaled(call.self, kP(call));
    const at::Tensor x = Point::wide(scaled);
    const at::Tensor norm = at.norm(scaled, kP(call));
    const at::Tensor least = scale * kEps(call);
    const at::Tensor clamped = norm.clamp_min(least);
    const at::Tensor y = x / clamped;
    const at::Tensor slope = norm_slope(x, norm, kP(call), at.call.dims) * (norm >= least);
    const at::Tensor along =
        (Point::wide(given) * (transposed ? y : slope)).sum(at.call.dims, true);
    const at::Tensor across = Point::wide(given) - ((transposed ? slope : y) * along);
    return (across * scale / clamped).to(shape.dtype);
  }

  PerInput backward(const Call& call, const Results& gradients, Needed /*needed*/) const override {
    Call both = call;
    both.other = gradients[0];
    PerInput fused;
    if (fuse_backward(both, shape_of(call), {}, {true}, fused)) return fused;
    return {derivative(call, gradients[0], true)};
  }

  Results result_tangents(const Call& call, const PerInput& tangents) const override {
    return {derivative(call, tangents[0], false)};
  }

  Results batched(const Call& call, Call stacked) const override {
    const int64_t rank = call.self.dim();
    const at::DimVector dims = shape_of(call).dims();
    stacked.dims = rank == 0 ? at::DimVector{1} : behind_batch(dims, rank, "dim");
    if (rank == 0) stacked.self = stacked.self.unsqueeze(1);
    const at::Tensor result = (*this)(stacked)[0];
    return {rank == 0 ? result.squeeze(1) : result};
  }
};

const Published<Normalize> normalize("mylib::normalize", "Tensor", "int dim=1");
const Published<Normalize> normalize_in_place("mylib::normalize_", "Tensor(a!)", "int dim=1");
const Published<Normalize> normalize_dims("mylib::normalize.dims", "Tensor", "int[] dim=[1]");
const Published<Normalize> normalize_dims_in_place("mylib::normalize_.dims", "Tensor(a!)",
                                                   "int[] dim=[1]");

}  // namespace
}  // namespace mylib::ops
