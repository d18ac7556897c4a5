// Compiles the description of a reduction into its table of block kernels.
#pragma once

#include "mylib/reduce/kernels/across.h"
#include "mylib/reduce/kernels/along.h"
#include "mylib/reduce/kernels/short_rows.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

template <class D, class In>
constexpr Kernels reduction_kernels() {
  using Wide = WideOf<typename D::template Lane<In>>;
  Kernels kernels{.inputs = D::kInputs,
                  .along = along<D, In>,
                  .across = across<D, In>,
                  .may_overflow = kMayOverflow<D, In>,
                  .may_underflow = kMayOverflow<D, In> && D::kMultiplies,
                  .slots = D::kSlots,
                  .state = type_of<Wide>(),
                  .exact = D::kExact,
                  .indexed = D::kIndexed,
                  .clear = StateKernels<D, Wide>::clear,
                  .combine = StateKernels<D, Wide>::combine,
                  .outputs = {type_of<OutputOf<D, In, 0>>(), type_of<OutputOf<D, In, 1>>()}};
  if constexpr (kHasExtras<D>) kernels.short_rows = ShortRows<D, In>::run;
  if constexpr (kOutputs<D, Wide> > 0) kernels.project = StateKernels<D, Wide>::project;
  if constexpr (kMayOverflow<D, In>) kernels.find_doubts = StateKernels<D, Wide>::find_doubts;
  if constexpr (requires { D::kWitness; }) kernels.witness = D::kWitness;
  return kernels;
}

template <class D>
inline constexpr Table kReduce =
    tabulate(typename D::Types(), []<class In>() { return reduction_kernels<D, In>(); });

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
