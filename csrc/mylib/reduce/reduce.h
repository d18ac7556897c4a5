// The recipes behind the operators. Each is defined in kernels/reductions.
#pragma once

#include "mylib/reduce/passes.h"

namespace mylib::kernels {

MYLIB_DECLARE_PER_ISA(Recipe, sum);
MYLIB_DECLARE_PER_ISA(Recipe, mean);
MYLIB_DECLARE_PER_ISA(Recipe, weighted_mean);
MYLIB_DECLARE_PER_ISA(Recipe, dot);

MYLIB_DECLARE_PER_ISA(Recipe, squared_distance);
MYLIB_DECLARE_PER_ISA(Recipe, mse);
MYLIB_DECLARE_PER_ISA(Recipe, weighted_mse);
MYLIB_DECLARE_PER_ISA(Recipe, mae);
MYLIB_DECLARE_PER_ISA(Recipe, weighted_mae);

MYLIB_DECLARE_PER_ISA(Recipe, vector_norm);
MYLIB_DECLARE_PER_ISA(Recipe, distance);
MYLIB_DECLARE_PER_ISA(Recipe, cosine);
MYLIB_DECLARE_PER_ISA(Recipe, normalize);  // Maps output 0.

MYLIB_DECLARE_PER_ISA(Recipe, amin);
MYLIB_DECLARE_PER_ISA(Recipe, amax);
MYLIB_DECLARE_PER_ISA(Recipe, aminmax);
MYLIB_DECLARE_PER_ISA(Recipe, argmin);
MYLIB_DECLARE_PER_ISA(Recipe, argmax);

// Result 1, if it is there, is the mean.
MYLIB_DECLARE_PER_ISA(Recipe, variance);
MYLIB_DECLARE_PER_ISA(Recipe, deviation);

// Backward passes. Each reads the gradients of the results, and maps those of the first two inputs.
MYLIB_DECLARE_PER_ISA(Recipe, weighted_mean_gradient);
MYLIB_DECLARE_PER_ISA(Recipe, squared_distance_gradient);
MYLIB_DECLARE_PER_ISA(Recipe, mse_gradient);
MYLIB_DECLARE_PER_ISA(Recipe, weighted_mse_gradient);
MYLIB_DECLARE_PER_ISA(Recipe, mae_gradient);
MYLIB_DECLARE_PER_ISA(Recipe, weighted_mae_gradient);
MYLIB_DECLARE_PER_ISA(Recipe, vector_norm_gradient);
MYLIB_DECLARE_PER_ISA(Recipe, distance_gradient);
MYLIB_DECLARE_PER_ISA(Recipe, cosine_gradient);
MYLIB_DECLARE_PER_ISA(Recipe, amin_gradient);
MYLIB_DECLARE_PER_ISA(Recipe, amax_gradient);
MYLIB_DECLARE_PER_ISA(Recipe, aminmax_gradient);
MYLIB_DECLARE_PER_ISA(Recipe, variance_gradient);
MYLIB_DECLARE_PER_ISA(Recipe, deviation_gradient);
// For the 2-norm. Input 1 is the gradient of the result.
MYLIB_DECLARE_PER_ISA(Recipe, normalize_gradient);

}  // namespace mylib::kernels
