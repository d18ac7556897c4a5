#include "mylib/ops/map_reduce.h"

#include "mylib/ops/reduce/reduction.h"

namespace mylib {
namespace {

// Never published: it lends its checks and its name to other authors' recipes.
struct MapReduce : ops::Reduction {
  MapReduce() : Reduction("mylib::map_reduce(Tensor self) -> Tensor", {nullptr}) {}

  ops::Results formula(const ops::Call& /*call*/) const override {
    C10_THROW_ERROR(NotImplementedError, name() + " runs only on the CPU");
  }
};

}  // namespace

at::Tensor map_reduce(const kernels::DefinedReduction& reduction, at::TensorList inputs,
                      const ReduceOptions& options) {
  static const MapReduce op;
  TORCH_CHECK(std::ssize(inputs) == reduction.inputs, op.name(), ": the reduction takes ",
              reduction.inputs, " inputs, got ", inputs.size());
  ops::Call call{.dims = at::DimVector(options.dims),
                 .keepdim = options.keepdim,
                 .constant = options.parameter,
                 .dtype = options.dtype};
  for (size_t k = 0; k < inputs.size(); ++k) {
    TORCH_CHECK(inputs[k].defined() && inputs[k].is_cpu(), op.name(), ": input ", k,
                " must be a CPU tensor");
    call.*ops::kInputs[k] = inputs[k].is_neg() ? inputs[k].resolve_neg() : inputs[k];
  }
  TORCH_CHECK_NOT_IMPLEMENTED(op.has_kernels_for(call), op.name(),
                              ": complex dtypes are not supported");
  return op.run_recipe(call, reduction.recipe)[0];
}

}  // namespace mylib
