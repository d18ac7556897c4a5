// What turns the twister's words into values, for each instruction set.
#pragma once

#include "mylib/base/type.h"
#include "mylib/random/parameters.h"
#include "mylib/random/twister.h"

namespace mylib::random {

// The most values of a batch. With their words, they stay in L1.
inline constexpr int64_t kBatch = 1024;
// A kernel may read this many words, whatever its count.
inline constexpr int64_t kBatchWords = (2 * kBatch) + kMostWords;

struct Batch {
  const uint32_t* words;
  char* values;  // Dense.
  Type type;
  int64_t count;
};

// A float64 takes two words, and a narrower floating type one.
constexpr int words_of(Type type) { return type == Type::kF64 ? 2 : 1; }

// Any floating type.
MYLIB_DECLARE_PER_ISA(to_uniform, void(const Batch& batch, const Uniform& parameters));
// The least float32 or float64 that is not below a uniform float64 from 0 to 1. Two words each.
MYLIB_DECLARE_PER_ISA(to_thresholds, void(const Batch& batch));
// Int64, or int32 if they are not wide.
MYLIB_DECLARE_PER_ISA(to_integers, void(const Batch& batch, const Integers& parameters));
// Bytes. The chances are float32 or float64, and each takes the words of that type. Without `each`,
// the first chance is that of all.
MYLIB_DECLARE_PER_ISA(to_bernoulli,
                      void(const Batch& batch, const char* chances, Type type, bool each));
// Replaces word i with its remainder by `divisor` - i, which is from 2 to 2^31.
MYLIB_DECLARE_PER_ISA(to_remainders, void(uint32_t* words, int64_t count, int32_t divisor));

// Whole groups of float32, and of float64.
MYLIB_DECLARE_PER_ISA(to_float_normals, void(const Batch& batch, const Normal& parameters));
MYLIB_DECLARE_PER_ISA(to_double_normals, void(const Batch& batch, const Normal& parameters));
// These two compute in float64, from two words a value, and write that or float32.
MYLIB_DECLARE_PER_ISA(to_normal_pairs, void(const Batch& batch, const Normal& parameters));
MYLIB_DECLARE_PER_ISA(to_exponential, void(const Batch& batch, double rate));

}  // namespace mylib::random
