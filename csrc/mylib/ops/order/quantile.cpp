#include <ATen/TensorOperators.h>
#include <ATen/ops/rsub.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>

#include "mylib/ops/order/problem.h"
#include "mylib/ops/reduce/reduction.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

using order::Interpolation;

constexpr Reads<std::vector<double>> kQ{"q"};
constexpr Reads<std::string> kInterpolation{"interpolation"};
constexpr Reads<bool> kIgnoreNan{"ignore_nan"};

// A call, checked.
struct Quantiles {
  Shape shape;
  std::vector<double> q;
  Interpolation interpolation;
  bool ignore_nan;

  order::Quantiles wanted() const { return {q, interpolation, ignore_nan}; }

  at::SymDimVector result_sizes(bool keepdim) const {
    at::SymDimVector sizes = shape.result_sizes(keepdim);
    sizes.insert(sizes.begin(), std::ssize(q));
    return sizes;
  }

  // The dimensions that are kept, and then the others.
  at::DimVector order() const {
    at::DimVector dims;
    for (int64_t d = 0; d < std::ssize(shape.sizes); ++d) {
      if (!contains(shape.reduced, d)) dims.push_back(d);
    }
    dims.append(shape.dims());
    return dims;
  }

  // Derivatives see DTensors, which cannot merge dimensions that they shard unevenly, and gather
  // one that is split.
  at::Tensor with_whole_rows(at::Tensor full) const {
    for (const int64_t d : shape.dims()) full = full.chunk(1, d)[0];
    return full;
  }

  // A tensor of the input's shape with each row in its last dimension, and the way back.
  at::Tensor to_rows(const at::Tensor& full) const {
    at::SymDimVector sizes = shape.result_sizes(false);
    sizes.push_back(shape.count());
    return full.permute(order()).reshape_symint(sizes);
  }
  at::Tensor from_rows(const at::Tensor& rows) const {
    const at::DimVector dims = order();
    at::SymDimVector sizes;
    at::DimVector inverse(dims.size());
    for (int64_t i = 0; i < std::ssize(dims); ++i) {
      sizes.push_back(shape.sizes[dims[i]]);
      inverse[dims[i]] = i;
    }
    return rows.reshape_symint(sizes).permute(inverse);
  }
};

// The operator in ATen's terms: each result is a weighted sum of one element of its row, or two.
// The tensors have the dimensions that are kept, then one for q, and then one for those elements.
class Taps {
 public:
  Taps(const Quantiles& call, const at::Tensor& self) : call_(call) {
    const at::Tensor rows = call.to_rows(self.detach());
    const at::Tensor position = position_in(rows);
    at::Tensor ranks;
    if (call.wanted().interpolates()) {
      const at::Tensor lower = position.floor();
      ranks = at::stack({lower, position.ceil()}, -1);
      // Where the two are one element, equal weights keep a 0 from meeting an infinity.
      at::Tensor upper = (position - lower).masked_fill(position == lower, 0.5);
      if (call.interpolation == Interpolation::kMidpoint)
        upper = upper.new_full_symint(upper.sym_sizes(), 0.5);
      weights_ = at::stack({at::rsub(upper, 1), upper}, -1);
    } else {
      const bool up = call.interpolation == Interpolation::kHigher;
      const bool nearest = call.interpolation == Interpolation::kNearest;
      ranks =
          (nearest ? position.round() : (up ? position.ceil() : position.floor())).unsqueeze(-1);
      weights_ = ranks.new_ones_symint(ranks.sym_sizes());
    }
    places_ = places_of(ranks.flatten(-2), rows);
  }

  at::Tensor values(const at::Tensor& self) const {
    const at::Tensor taps = gather(self);
    if (!call_.wanted().interpolates()) return taps.squeeze(-1);
    // Only lerp is exact between equal values, and only the sum is right beside an infinity.
    const at::Tensor a = taps.select(-1, 0);
    const at::Tensor b = taps.select(-1, 1);
    return at::where((b - a).isfinite(), a.lerp(b, weights_.select(-1, 1)),
                     (taps * weights_).sum(-1));
  }

  at::Tensor tangents(const at::Tensor& of_self) const {
    return (gather(of_self) * weights_).sum(-1);
  }

  at::Tensor gradient(const at::Tensor& of_results, at::ScalarType dtype) const {
    const at::Tensor by_q = of_results.reshape_symint(call_.result_sizes(false)).movedim(0, -1);
    at::SymDimVector sizes(places_.sym_sizes());
    const at::Tensor shares = (by_q.unsqueeze(-1) * weights_).reshape_symint(sizes).to(dtype);
    sizes.back() = call_.shape.count();
    return call_.from_rows(shares.new_zeros_symint(sizes).scatter_add(-1, places_, shares));
  }

 private:
  at::Tensor position_in(const at::Tensor& rows) const {
    const at::ScalarType real = rows.is_mps() ? at::kFloat : at::kDouble;
    const at::Tensor nans = rows.isnan().sum(-1, true);
    const at::Tensor numbers = at::rsub(nans, call_.shape.count()).to(real);
    const at::Tensor position = traceable_list(rows, call_.q, real) * (numbers - 1).clamp_min(0);
    return call_.ignore_nan ? position : at::where(nans > 0, numbers, position);
  }

  at::Tensor places_of(const at::Tensor& ranks, const at::Tensor& rows) const {
    // The kernels look through a row for each place, which for so many costs more than a sort.
    constexpr int64_t kMostPlaces = 1024;
    const int64_t count = std::ssize(call_.q) * call_.wanted().ends();
    if (!is_plain(rows) || c10::impl::TorchDispatchModeTLS::any_modes_set() || ranks.numel() == 0 ||
        count > kMostPlaces) {
      // A rank in float32 may have been rounded up.
      const at::Tensor whole = ranks.to(at::kLong).clamp_max(call_.shape.count() - 1);
      return rows.argsort(/*stable=*/true, -1, false).gather(-1, whole);
    }
    const at::Tensor places = new_result(rows, ranks.sym_sizes(), at::kLong, true);
    const size_t last = rows.dim() - 1;
    order::quantile_elements({to_read(rows), only(last), {}, to_write(places), last},
                             call_.wanted());
    return places;
  }

  at::Tensor gather(const at::Tensor& full) const {
    return call_.to_rows(full).gather(-1, places_).to(weights_.dtype()).reshape_as(weights_);
  }

  const Quantiles& call_;
  at::Tensor places_;  // With its last two dimensions as one.
  at::Tensor weights_;
};

struct Quantile : Operator {
  Quantile()
      : Operator("mylib::quantile(Tensor self, float[] q, " + kAll +
                 R"(, *, str interpolation="linear", bool ignore_nan=False, )" + kDtype +
                 ") -> Tensor") {}

  Quantiles checked(const Call& call) const {
    Shape shape{check_real_input(*this, call)};
    const DimSet named = parse_dims(call.dims, std::ssize(shape.sizes), "dim");
    shape.reduced = call.dims.empty() ? ~DimSet{0} : named;
    shape.dtype = DtypeRule().result_type(*this, call);
    TORCH_CHECK(!at::isComplexType(shape.dtype), name(), ": dtype must be real, got ", shape.dtype);
    for (const int64_t d : shape.dims()) {
      TORCH_SYM_CHECK(shape.sizes[d].sym_ne(0), name(), ": cannot reduce dimension ", d,
                      ", which is empty; self has shape ", call.self.sym_sizes());
    }
    std::vector<double> q = kQ(call);
    for (const double each : q) {
      TORCH_CHECK(is_quantile(each), name(), ": q must be from 0 to 1, got ", c10::IValue(each));
    }
    const std::optional<Interpolation> interpolation = find_interpolation(kInterpolation(call));
    if (!interpolation) {
      C10_THROW_ERROR(
          Error,
          c10::str(name(),
                   ": interpolation must be linear, lower, higher, midpoint or nearest, got '",
                   kInterpolation(call), "'"));
    }
    return {std::move(shape), std::move(q), *interpolation, kIgnoreNan(call)};
  }

  Results run(const Call& call, bool compute) const override {
    const Quantiles all = checked(call);
    const at::Tensor result =
        new_result(call.self, all.result_sizes(call.keepdim), all.shape.dtype, compute);
    if (compute && result.numel() > 0) {
      const size_t axis = all.q.size() > 1 ? 0 : order::Problem::kNoAxis;
      order::quantiles({to_read(call.self), all.shape.reduced, to_write(result), {}, axis},
                       all.wanted());
    }
    return {result};
  }

  // From the layout of Taps.
  static at::Tensor as_result(const Call& call, const Quantiles& all, const at::Tensor& by_q) {
    return by_q.movedim(-1, 0)
        .to(all.shape.dtype)
        .reshape_symint(all.result_sizes(call.keepdim))
        .contiguous();
  }

  Results decompose(const Call& call) const override {
    const Quantiles all = checked(call);
    return {as_result(call, all, Taps(all, call.self).values(call.self))};
  }

  PerInput backward(const Call& call, const Results& gradients, Needed /*needed*/) const override {
    const Quantiles all = checked(call);
    const Taps taps(all, all.with_whole_rows(call.self));
    return {taps.gradient(gradients[0], call.self.scalar_type())};
  }

  Results result_tangents(const Call& call, const PerInput& tangents) const override {
    const Quantiles all = checked(call);
    const Taps taps(all, all.with_whole_rows(call.self));
    return {as_result(call, all, taps.tangents(all.with_whole_rows(tangents[0])))};
  }

  Results batched(const Call& call, Call stacked) const override {
    const Quantiles all = checked(call);
    const int64_t rank = call.self.dim();
    if (rank == 0) stacked.self = stacked.self.unsqueeze(1);  // Scalars get a dimension to reduce.
    stacked.dims = rank == 0 ? at::DimVector{1} : behind_batch(all.shape.dims(), rank, "dim");
    stacked.keepdim = call.keepdim && rank > 0;
    return {(*this)(stacked)[0].transpose(0, 1)};
  }

  std::optional<at::ScalarType> autocast_type() const override { return at::kFloat; }
};

const Published<Quantile> quantile;

}  // namespace
}  // namespace mylib::ops
