#include <ATen/TensorOperators.h>

#include "mylib/ops/reduce/reduction.h"

namespace mylib::ops {
namespace {

std::string nothing_to_choose(const Operator& op, const Call& call) {
  return c10::str(op.name(), ": cannot reduce an empty dimension, and self has shape ",
                  call.self.sym_sizes());
}

class Extremes : public Reduction {
 public:
  // One result for each entry of `greatest`.
  Extremes(const std::string& name, const std::string& results, Definition definition,
           Definition gradient, std::vector<bool> greatest)
      : Reduction(name + "(Tensor self, " + kAll + ") -> " + results,
                  {std::move(definition), std::move(gradient), {DtypeRule::kElements}}),
        greatest_(std::move(greatest)) {}

  void check(const Call& call, const Shape& shape) const override {
    if (!TORCH_GUARD_OR_FALSE(shape.count().sym_eq(0))) return;
    TORCH_CHECK_INDEX(call.dims.empty(), nothing_to_choose(*this, call));
    TORCH_CHECK(false, nothing_to_choose(*this, call));
  }

  Results formula(const Call& call) const override {
    Results results;
    for (const bool greatest : greatest_) {
      results.push_back(greatest ? call.self.amax(call.dims, call.keepdim)
                                 : call.self.amin(call.dims, call.keepdim));
    }
    return results;
  }

  PerInput partials(const Point& at, size_t result, Needed /*needed*/) const override {
    const at::Tensor ties = at.call.self == at.evaluate(*this)[result];
    return {ties / at.sum(ties)};
  }

 private:
  std::vector<bool> greatest_;
};

// The place of the first extreme. With no dim, it counts through the whole tensor in row-major
// order.
class Position : public Reduction {
 public:
  Position(const std::string& name, bool greatest)
      : Reduction(name + "(Tensor self, int? dim=None, bool keepdim=False) -> Tensor",
                  {.definition = greatest ? reduce::argmax : reduce::argmin,
                   .dtypes = {DtypeRule::kPositions}}),
        greatest_(greatest) {}

  void check(const Call& call, const Shape& shape) const override {
    TORCH_CHECK_INDEX(!TORCH_GUARD_OR_FALSE(shape.count().sym_eq(0)),
                      nothing_to_choose(*this, call));
  }

  Results formula(const Call& call) const override {
    const at::Tensor x = call.self.scalar_type() == at::kBool ? call.self.to(at::kByte) : call.self;
    const auto along = [&](const at::Tensor& rows, int64_t dim, bool keepdim) {
      return greatest_ ? rows.argmax(dim, keepdim) : rows.argmin(dim, keepdim);
    };
    if (call.dims.size() == 1) return {along(x, call.dims[0], call.keepdim)};
    // ATen can do this in one call, but its translation to ONNX loses the kept dimensions.
    return {along(x.flatten(), 0, false).view(at::DimVector(call.keepdim ? x.dim() : 0, 1))};
  }

  Saves saves(const Call& /*call*/, size_t /*input*/) const override { return Saves::kNothing; }

  Results batched(const Call& call, Call stacked) const override {
    if (!call.dims.empty() || call.self.dim() < 2) return Reduction::batched(call, stacked);
    at::SymDimVector sizes = shape_of(call).result_sizes(call.keepdim);
    sizes.insert(sizes.begin(), stacked.self.sym_size(0));
    return {(*this)({.self = stacked.self.flatten(1), .dims = {1}})[0].view_symint(sizes)};
  }

 private:
  bool greatest_;
};

const Published<Position> argmin("mylib::argmin", false);
const Published<Position> argmax("mylib::argmax", true);
const Published<Extremes> amin("mylib::amin", "Tensor", reduce::amin, reduce::amin_gradient,
                               std::vector{false});
const Published<Extremes> amax("mylib::amax", "Tensor", reduce::amax, reduce::amax_gradient,
                               std::vector{true});
const Published<Extremes> aminmax("mylib::aminmax", "(Tensor min, Tensor max)", reduce::aminmax,
                                  reduce::aminmax_gradient, std::vector{false, true});

}  // namespace
}  // namespace mylib::ops
