// The functions that the steps of a program can apply. Their kernels have the same names.
#pragma once

#include <cstdint>

namespace mylib::map {

// The arguments are x, or a and b, unless a comment lists them. All have the type of the step.
enum class Function : uint8_t {
  // kernels/arithmetic.cpp: exact, or rounded once. Integers wrap.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMultiplySubtract,  // (a, b, c): a * b - c.
  kMinimum,           // A NaN wins an extreme, and `a` wins a tie.
  kMaximum,
  kAnd,
  kOr,
  kXor,
  kSquareRoot,
  kTruncate,
  kWhere,  // (a, b, mask), with a mask of bools: a where it is true.
  // These give bools.
  kEqual,
  kUnequal,
  kLess,
  kLessOrEqual,

  // kernels/division.cpp: as in Python, and kFmod as in C. An integer divided by 0 gives any value.
  kFloorDivide,
  kRemainder,
  kFmod,

  // kernels/functions.cpp: within two roundings, with C's special values.
  kExp,
  kExpm1,
  kLog,
  kLog2,
  kLog10,
  kLog1p,
  kXLogY,
  kPower,         // (x, y, rest): x^(y + rest), where `rest` is what rounding took from y.
  kExpOfProduct,  // (x, y, rest): e^(x (y + rest)), for a finite y that is not 0.
  kSine,
  kCosine,
  kArctangent,  // (y, x), as atan2.
  kHypotenuse,
  kTanh,
  kErf,

  // kernels/activations.cpp, with torch's formulas and special values.
  kElu,  // (x, factor below 0, factor above 0, positive factor of x in the exponential).
  kGelu,
  kGeluGradient,  // A gradient takes that of the result, and then the function's own arguments.
  kTanhGelu,
  kTanhGeluGradient,
  kMish,
  kMishGradient,
  kSoftplus,    // (x, beta, threshold).
  kDecay,       // e^-|x|.
  kLogSigmoid,  // (x, its decay).
  kLogAddExp,
  kCrossEntropy,  // (probability, target).
  kCrossEntropyGradient,
  kCrossEntropyOfLogits,  // (logit, target, weight of the positive class).
  kNormalize,             // (x, mean, factor, bias).

  kConvert  // For Program::as alone.
};

}  // namespace mylib::map
