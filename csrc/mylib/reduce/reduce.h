// The reduce family. Each function runs over whole arrays, in parallel, and takes the parameters
// that are its own. One named NAME_gradient reads the gradients of NAME's results, and writes those
// of its first two inputs. All throw std::runtime_error for an array that does not fit the problem.
//
// Each source in definitions/ has a header in entries/, so that a new function recompiles no other.
#pragma once

#include "mylib/reduce/entries/cosine.h"
#include "mylib/reduce/entries/differences.h"
#include "mylib/reduce/entries/extremes.h"
#include "mylib/reduce/entries/logsumexp.h"
#include "mylib/reduce/entries/moments.h"
#include "mylib/reduce/entries/nonzero.h"
#include "mylib/reduce/entries/norms.h"
#include "mylib/reduce/entries/positions.h"
#include "mylib/reduce/entries/sums.h"

namespace mylib::reduce {

// Throws std::runtime_error unless a reduction from another library can be run.
void check_defined(const kernels::DefinedReduction& reduction);
// Needs that check to have passed.
void run_defined(const Problem& problem, const kernels::DefinedReduction& reduction,
                 double parameter);

}  // namespace mylib::reduce
