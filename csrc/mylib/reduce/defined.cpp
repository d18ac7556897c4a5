// Runs the reductions that other libraries make with MYLIB_DEFINE_REDUCTION.
#include <stdexcept>
#include <string>

#include "mylib/reduce/passes.h"
#include "mylib/reduce/reduce.h"

namespace mylib::reduce {

void check_defined(const kernels::DefinedReduction& reduction) {
  if (reduction.version != kBoundaryVersion) {
    throw std::runtime_error(
        "mylib::map_reduce: the reduction was compiled against the headers of another release of "
        "torch_ext. Rebuild the extension that defines it against this one.");
  }
  if (reduction.table == nullptr || reduction.project == nullptr) {
    throw std::runtime_error(
        "mylib::map_reduce: the reduction has no kernels; make it with MYLIB_DEFINE_REDUCTION");
  }
}

void run_defined(const Problem& problem, const kernels::DefinedReduction& reduction,
                 double parameter) {
  for_each_group(problem, parameter, [&](Passes& passes) {
    double* totals = passes.reduce(*reduction.table)[0];
    reduction.project(totals, passes.size, passes.count);
    passes.write(0, totals);
  });
}

}  // namespace mylib::reduce
