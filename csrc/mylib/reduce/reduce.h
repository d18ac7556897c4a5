// The reduce family. Each function runs over whole arrays, in parallel, and takes the parameters
// that are its own. One named NAME_gradient reads the gradients of NAME's results, and writes those
// of its first two inputs. All throw std::runtime_error for an array that does not fit the problem.
#pragma once

#include "mylib/reduce/elementwise.h"
#include "mylib/reduce/outline.h"
#include "mylib/reduce/problem.h"
#include "mylib/simd/isa.h"

namespace mylib::reduce {

// definitions/sums.cpp. A second input of mean is its weight.
MYLIB_DECLARE_PER_ISA(sum, void(const Problem&));
MYLIB_DECLARE_PER_ISA(dot, void(const Problem&));
MYLIB_DECLARE_PER_ISA(mean, void(const Problem&));
MYLIB_DECLARE_PER_ISA(weighted_mean_gradient, void(const Problem&));
// These leave out every NaN, and need a floating result.
MYLIB_DECLARE_PER_ISA(nansum, void(const Problem&));
MYLIB_DECLARE_PER_ISA(nanmean, void(const Problem&));

// definitions/norms.cpp. `normalize` writes an output of the full size.
MYLIB_DECLARE_PER_ISA(vector_norm, void(const Problem&, double ord));
MYLIB_DECLARE_PER_ISA(vector_norm_gradient, void(const Problem&, double ord));
MYLIB_DECLARE_PER_ISA(normalize, void(const Problem&, double ord, double eps));
// The gradient of the result has the full size, and so comes as the second input.
MYLIB_DECLARE_PER_ISA(normalize_gradient, void(const Problem&, double ord, double eps));

// definitions/differences.cpp. A third input of mse or mae is its weight.
MYLIB_DECLARE_PER_ISA(distance, void(const Problem&, double ord));
MYLIB_DECLARE_PER_ISA(distance_gradient, void(const Problem&, double ord));
MYLIB_DECLARE_PER_ISA(squared_distance, void(const Problem&));
MYLIB_DECLARE_PER_ISA(squared_distance_gradient, void(const Problem&));
MYLIB_DECLARE_PER_ISA(mse, void(const Problem&));
MYLIB_DECLARE_PER_ISA(mse_gradient, void(const Problem&));
MYLIB_DECLARE_PER_ISA(mae, void(const Problem&));
MYLIB_DECLARE_PER_ISA(mae_gradient, void(const Problem&));
// The 2-norm of a - b + offset, for inputs that fit float32.
MYLIB_DECLARE_PER_ISA(offset_distance, void(const Problem&, double offset));

// definitions/cosine.cpp
MYLIB_DECLARE_PER_ISA(cosine, void(const Problem&, double eps));
MYLIB_DECLARE_PER_ISA(cosine_gradient, void(const Problem&, double eps));
// normalize_gradient for an ord of 2, which finds both of its sums in one pass.
MYLIB_DECLARE_PER_ISA(direction_gradient, void(const Problem&, double eps));

// definitions/extremes.cpp
MYLIB_DECLARE_PER_ISA(amin, void(const Problem&));
MYLIB_DECLARE_PER_ISA(amin_gradient, void(const Problem&));
MYLIB_DECLARE_PER_ISA(amax, void(const Problem&));
MYLIB_DECLARE_PER_ISA(amax_gradient, void(const Problem&));
MYLIB_DECLARE_PER_ISA(aminmax, void(const Problem&));
MYLIB_DECLARE_PER_ISA(aminmax_gradient, void(const Problem&));

// definitions/positions.cpp. Positions count through the reduced dimensions in row-major order. A
// second result, if there is one, is the element there.
MYLIB_DECLARE_PER_ISA(argmin, void(const Problem&));
MYLIB_DECLARE_PER_ISA(argmax, void(const Problem&));

// definitions/moments.cpp. A second result, if there is one, is the mean.
MYLIB_DECLARE_PER_ISA(variance, void(const Problem&, double correction));
MYLIB_DECLARE_PER_ISA(variance_gradient, void(const Problem&, double correction));
MYLIB_DECLARE_PER_ISA(deviation, void(const Problem&, double correction));
MYLIB_DECLARE_PER_ISA(deviation_gradient, void(const Problem&, double correction));

// definitions/logsumexp.cpp
MYLIB_DECLARE_PER_ISA(logsumexp, void(const Problem&));
MYLIB_DECLARE_PER_ISA(logsumexp_gradient, void(const Problem&));

// definitions/nonzero.cpp. The results of `any` and `all` are bytes.
MYLIB_DECLARE_PER_ISA(any, void(const Problem&));
MYLIB_DECLARE_PER_ISA(all, void(const Problem&));
MYLIB_DECLARE_PER_ISA(count_nonzero, void(const Problem&));

// definitions/checks.cpp. Nothing is reduced here. One named is_NAME fills a bool output of the
// full size. The others set their last argument, and stop at the first element that fails.
struct Tolerance {
  double relative;  // To the second input.
  double absolute;
  bool equal_nan;
};
MYLIB_DECLARE_PER_ISA(is_nan, void(const Problem&));
MYLIB_DECLARE_PER_ISA(is_infinite, void(const Problem&));
MYLIB_DECLARE_PER_ISA(is_finite, void(const Problem&));
MYLIB_DECLARE_PER_ISA(all_finite, void(std::span<const Problem>, bool& all));
// These need inputs of one type. They round as torch does, which compares integers in float32.
MYLIB_DECLARE_PER_ISA(is_close, void(const Problem&, Tolerance));
MYLIB_DECLARE_PER_ISA(all_close, void(const Problem&, Tolerance, bool& all));
MYLIB_DECLARE_PER_ISA(all_equal, void(const Problem&, bool& all));
MYLIB_DECLARE_PER_ISA(compare, void(const Problem&, Comparison));

// definitions/elementwise.cpp. Both fill an output of the full size from two inputs of its type. It
// may be one of those.
// For floating types. The half types are worked on in float32.
MYLIB_DECLARE_PER_ISA(combine, void(const Problem&, Arithmetic));
// Takes the first input where the third, a bool, is true.
MYLIB_DECLARE_PER_ISA(choose, void(const Problem&));

// definitions/bins.cpp. Both fill fewer than 2^31 `counts`, which must be zeros.
// An element with the value i counts in counts[i], which must exist.
MYLIB_DECLARE_PER_ISA(count_labels, void(const Problem&, std::span<int64_t> counts));
// The last count is of all that is NaN or outside [low, high]. Up to 2^24 others divide that range
// evenly, in the arithmetic of the input's floating type, which must hold its ends, and its length
// times the number of bins.
MYLIB_DECLARE_PER_ISA(count_in_bins,
                      void(const Problem&, double low, double high, std::span<int64_t> counts));

// labelled.cpp. Adds `factor` times row i of an N x W floating input to row labels[i] of a dense
// array of its type, which must have that row. The labels are the second input, of N integers, and
// that array is the first result. Needs can_add_by_label.
void add_by_label(const Problem& problem, double factor);
bool can_add_by_label(int64_t rows, int64_t width, int64_t labels, Type type);

// Throws std::runtime_error unless a reduction from another library can be run.
void check_defined(const kernels::DefinedReduction& reduction);
// Needs that check to have passed.
void run_defined(const Problem& problem, const kernels::DefinedReduction& reduction,
                 double parameter);

}  // namespace mylib::reduce
