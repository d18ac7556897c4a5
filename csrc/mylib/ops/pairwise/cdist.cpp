#include <ATen/ExpandUtils.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/cdist.h>

#include "mylib/ops/pairwise/problem.h"
#include "mylib/ops/reduce/point.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

constexpr Reads<double> kOrderOfNorm{"p"};

// The derivatives in ATen's terms, and in float64. For the 2-norm they are matrix products, and for
// the others they have a slope for each column of each pair.
class DistanceSlopes {
 public:
  DistanceSlopes(const Call& call, const at::Tensor& distances)
      : p_(kOrderOfNorm(call)),
        a_(Point::wide(call.self)),
        b_(Point::wide(call.other)),
        distances_(distances) {
    if (p_ == 2) {
      // Products cancel less near the origin.
      const at::Tensor centre = b_.detach().mean(-2, true).nan_to_num(0, 0, 0);
      a_ = a_ - centre;
      b_ = b_ - centre;
      return;
    }
    const at::Tensor x = a_.unsqueeze(-2) - b_.unsqueeze(-3);
    const at::Tensor norm = distances.defined() ? distances.unsqueeze(-1) : distances;
    // As in torch's cdist, each of several greatest differences gets the whole slope.
    slopes_ = std::isinf(p_) ? x.sign() * (x.abs() == norm) : norm_slope(x, norm, p_, {-1});
  }

  // At the full size of the batch.
  at::Tensor gradient(size_t input, const at::Tensor& given) const {
    if (p_ != 2) {
      const at::Tensor terms = given.unsqueeze(-1) * slopes_;
      return input == 0 ? terms.sum(-2) : -terms.sum(-3);
    }
    const at::Tensor weights = input == 0 ? over_distances(given) : over_distances(given).mT();
    return ((input == 0 ? a_ : b_) * weights.sum(-1, true)) - weights.matmul(input == 0 ? b_ : a_);
  }

  at::Tensor tangent(size_t input, const at::Tensor& given) const {
    if (p_ != 2)
      return (slopes_ * (input == 0 ? given.unsqueeze(-2) : -given.unsqueeze(-3))).sum(-1);
    const at::Tensor change =
        (given * (input == 0 ? a_ : b_)).sum(-1, true) - given.matmul((input == 0 ? b_ : a_).mT());
    return over_distances(input == 0 ? change : change.mT());
  }

 private:
  // Zeros are replaced before they are divided by, or the next derivative would be NaN.
  at::Tensor over_distances(const at::Tensor& x) const {
    const at::Tensor is_zero = distances_ == 0;
    return (x / distances_.masked_fill(is_zero, 1)).masked_fill(is_zero, 0);
  }

  double p_;
  at::Tensor a_;
  at::Tensor b_;
  at::Tensor distances_;
  at::Tensor slopes_;
};

struct AllDistances : Operator {
  AllDistances()
      : Operator(
            "mylib::cdist(Tensor self, Tensor other, float p=2., *, ScalarType? dtype=None) -> "
            "Tensor") {}

  // Checks the call.
  PairShape shape_of(const Call& call) const {
    TORCH_CHECK(kOrderOfNorm(call) >= 0, name(), ": p must be non-negative, got ",
                kOrderOfNorm(call));
    return {*this, call};
  }

  Results run(const Call& call, bool compute) const override {
    const PairShape shape = shape_of(call);
    const at::Tensor result =
        new_result(call.self, shape.sizes(call.self.sym_size(-2), call.other.sym_size(-2)),
                   shape.dtype, compute);
    if (!compute || result.numel() == 0) return {result};
    if (call.self.size(-1) == 0) return {result.zero_()};
    pairwise::distances(pair_problem(call.self, call.other, shape), kOrderOfNorm(call),
                        to_write(result));
    return {result};
  }

  Results decompose(const Call& call) const override {
    constexpr int64_t kFromDifferences = 2;  // A compute_mode.
    const at::ScalarType dtype = shape_of(call).dtype;
    const at::ScalarType working = working_type(call, dtype);
    return {at::cdist(call.self.to(working), call.other.to(working), kOrderOfNorm(call),
                      kFromDifferences)
                .to(dtype)};
  }

  // Computed afresh: a rounded distance may be 0 or infinite where its slope is not. The slopes of
  // orders 0 and 1 do not need it.
  at::Tensor wide_distances(Call call) const {
    if (kOrderOfNorm(call) == 0 || kOrderOfNorm(call) == 1) return {};
    call.dtype = at::kDouble;
    return (*this)(call)[0];
  }

  // At the full size of the batch.
  static at::Tensor fused_gradient(const Call& call, const PairShape& shape, size_t input,
                                   const at::Tensor& given, const at::Tensor& distances) {
    const at::Tensor& own = call.*kInputs[input];
    const at::Tensor& others = call.*kInputs[1 - input];
    const at::SymDimVector sizes = shape.sizes(own.sym_size(-2), own.sym_size(-1));
    // What is still to be summed over the batch is not rounded yet.
    const bool is_full = own.sym_sizes().equals(sizes);
    at::Tensor result = new_result(own, sizes, is_full ? own.scalar_type() : at::kDouble, true);
    if (kOrderOfNorm(call) == 0 || given.numel() == 0 || own.numel() == 0) return result.zero_();
    const auto by_own_rows = [&](const at::Tensor& pairs) {
      return input == 0 ? pairs : pairs.mT();
    };
    pairwise::distance_gradient(
        pair_problem(own, others, shape), kOrderOfNorm(call), to_read(by_own_rows(given)),
        to_read(by_own_rows(distances.defined() ? distances : given)), to_write(result));
    return result;
  }

  PerInput backward(const Call& call, const Results& gradients, Needed needed) const override {
    const PairShape shape = shape_of(call);
    const at::Tensor distances = wide_distances(call);
    std::optional<DistanceSlopes> slopes;
    if (!are_unobserved(call, gradients)) slopes.emplace(call, distances);
    PerInput results;
    for (const size_t k : {0, 1}) {
      if (!needed[k]) continue;
      const at::Tensor& input = call.*kInputs[k];
      const at::Tensor full = slopes ? slopes->gradient(k, Point::wide(gradients[0]))
                                     : fused_gradient(call, shape, k, gradients[0], distances);
      results[k] = at::sum_to(full, input.sym_sizes()).to(input.scalar_type());
    }
    return results;
  }

  Results result_tangents(const Call& call, const PerInput& tangents) const override {
    const at::ScalarType dtype = shape_of(call).dtype;
    const DistanceSlopes slopes(call, wide_distances(call));
    at::Tensor sum;
    for (const size_t k : {0, 1}) {
      if (tangents[k].defined()) accumulate(sum, slopes.tangent(k, Point::wide(tangents[k])));
    }
    return {sum.to(dtype)};
  }

  Results batched(const Call& call, Call stacked) const override {
    shape_of(call);
    return (*this)(with_batches_aligned(std::move(stacked)));
  }

  std::optional<at::ScalarType> autocast_type() const override { return at::kFloat; }
};

const Published<AllDistances> cdist;

}  // namespace
}  // namespace mylib::ops
