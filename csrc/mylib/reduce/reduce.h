// The recipes behind the operators. Each is defined in kernels/reductions.
#pragma once

#include "mylib/reduce/passes.h"

namespace mylib::kernels {

MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, sum, sum);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, mean, mean);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, weighted_mean, weighted_mean);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, dot, dot);

MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, squared_distance, squared_distance);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, mse, mse);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, weighted_mse, weighted_mse);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, mae, mae);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, weighted_mae, weighted_mae);

MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, vector_norm, vector_norm);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, distance, distance);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, cosine, cosine);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, normalize, normalize);  // Maps output 0.

MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, amin, amin);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, amax, amax);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, aminmax, aminmax);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, argmin, argmin);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, argmax, argmax);

// Result 1, if it is there, is the mean.
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, variance, variance);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, deviation, deviation);

// Backward passes. Each reads the gradients of the results, and maps those of the first two inputs.
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, weighted_mean_gradient, weighted_mean_gradient);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, squared_distance_gradient, squared_distance_gradient);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, mse_gradient, mse_gradient);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, weighted_mse_gradient, weighted_mse_gradient);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, mae_gradient, mae_gradient);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, weighted_mae_gradient, weighted_mae_gradient);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, vector_norm_gradient, vector_norm_gradient);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, distance_gradient, distance_gradient);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, cosine_gradient, cosine_gradient);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, amin_gradient, amin_gradient);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, amax_gradient, amax_gradient);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, aminmax_gradient, aminmax_gradient);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, variance_gradient, variance_gradient);
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, deviation_gradient, deviation_gradient);
// For the 2-norm. Input 1 is the gradient of the result.
MYLIB_DECLARE_CONSTANT_PER_ISA(Recipe, normalize_gradient, normalize_gradient);

}  // namespace mylib::kernels
