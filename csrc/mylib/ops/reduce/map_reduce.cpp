#include "mylib/ops/map_reduce.h"

#include "mylib/ops/reduce/reduction.h"

namespace mylib {
namespace {

// Never published: it lends its checks and its name to other authors' reductions.
struct MapReduce : ops::Reduction {
  MapReduce() : Reduction("mylib::map_reduce(Tensor self) -> Tensor", {}) {}

  ops::Results formula(const ops::Call& /*call*/) const override {
    C10_THROW_ERROR(NotImplementedError, name() + " runs only on the CPU");
  }

  at::Tensor run_defined(const kernels::DefinedReduction& reduction, const ops::Call& call,
                         double parameter) const {
    TORCH_CHECK_NOT_IMPLEMENTED(has_kernels_for(call), name(),
                                ": complex dtypes are not supported");
    const ops::Shape shape = shape_of(call);
    const ops::Results results = new_results(call, shape, true);
    reduce::run_defined(problem_of(call, shape, results), reduction, parameter);
    return results[0];
  }
};

}  // namespace

at::Tensor map_reduce(const kernels::DefinedReduction& reduction, at::TensorList inputs,
                      const ReduceOptions& options) {
  static const MapReduce op;
  reduce::check_defined(reduction);
  TORCH_CHECK(std::ssize(inputs) == reduction.inputs, op.name(), ": the reduction takes ",
              reduction.inputs, " inputs, got ", inputs.size());
  ops::Call call{
      .dims = at::DimVector(options.dims), .keepdim = options.keepdim, .dtype = options.dtype};
  for (size_t k = 0; k < inputs.size(); ++k) {
    TORCH_CHECK(inputs[k].defined() && inputs[k].is_cpu(), op.name(), ": input ", k,
                " must be a CPU tensor");
    call.*ops::kInputs[k] = inputs[k].is_neg() ? inputs[k].resolve_neg() : inputs[k];
  }
  return op.run_defined(reduction, call, options.parameter);
}

}  // namespace mylib
