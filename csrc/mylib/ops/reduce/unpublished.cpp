// The reductions that only stand in for ATen's.
#include "mylib/ops/reduce/reduction.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

constexpr Reads<double> kOffset{"offset"};

struct OfOneTensor : Reduction {
  OfOneTensor(const std::string& name, Definition definition, DtypeRule::Kind kind)
      : Reduction(name + "(Tensor self, " + kAll + ", *, " + kDtype + ") -> Tensor",
                  {.definition = std::move(definition), .dtypes = {kind}}) {}
};

// The first extreme, and its place.
struct ExtremeAndPlace : Reduction {
  ExtremeAndPlace(const std::string& name, Definition definition)
      : Reduction(name + "(Tensor self, int dim, bool keepdim) -> (Tensor values, Tensor indices)",
                  {.definition = std::move(definition), .dtypes = {DtypeRule::kPositions}}) {}

  Results run(const Call& call, bool compute) const override {
    const Shape shape = shape_of(call);
    const at::SymDimVector sizes = shape.result_sizes(call.keepdim);
    const at::Tensor values = new_result(call.self, sizes, call.self.scalar_type(), compute);
    const at::Tensor places = new_result(call.self, sizes, shape.dtype, compute);
    if (compute) traits_.definition(problem_of(call, shape, {places, values}), call);
    return {values, places};
  }
};

const Unpublished<ExtremeAndPlace> least("_mylib::min", reduce::argmin);
const Unpublished<ExtremeAndPlace> greatest("_mylib::max", reduce::argmax);
const Unpublished<OfOneTensor> any("_mylib::any", reduce::any, DtypeRule::kTruths);
const Unpublished<OfOneTensor> all("_mylib::all", reduce::all, DtypeRule::kTruths);
const Unpublished<OfOneTensor> count_nonzero("_mylib::count_nonzero", reduce::count_nonzero,
                                             DtypeRule::kPositions);
const Unpublished<OfOneTensor> nansum("_mylib::nansum", reduce::nansum, DtypeRule::kSums);
const Unpublished<OfOneTensor> nanmean("_mylib::nanmean", reduce::nanmean, DtypeRule::kAverages);
const Unpublished<Reduction> offset_distance(
    "_mylib::offset_distance(Tensor self, Tensor other, float offset, " + kLast + ") -> Tensor",
    Reduction::Traits{.definition = {reduce::offset_distance, kOffset}});

}  // namespace
}  // namespace mylib::ops
