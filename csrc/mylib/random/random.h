// The random family: the numbers that torch's CPU generator gives, bit for bit.
//
// Each function leaves the generator as torch would, at any thread count. An array is filled in the
// order of its memory. It has no size of 0, and does not overlap itself.
#pragma once

#include <optional>

#include "mylib/loop/array.h"
#include "mylib/random/parameters.h"
#include "mylib/random/twister.h"

namespace mylib::random {

struct Generator {
  Twister twister;
  std::optional<double> spare_normal;  // The second of a pair, of mean 0 and deviation 1.
};

// These four need a floating type.
void uniform(const Array& to, const Uniform& parameters, Generator& generator);
void exponential(const Array& to, double rate, Generator& generator);
// Torch's way with a contiguous array of at least kNormalGroup elements.
void normal_in_groups(const Array& to, const Normal& parameters, Generator& generator);
// Its way with any other.
void normal_in_pairs(const Array& to, const Normal& parameters, Generator& generator);

// The type must hold each of them exactly.
void integers(const Array& to, const Integers& parameters, Generator& generator);

// 1 with these chances, and else 0. They are of a floating type, broadcast to the array, and may be
// that array.
void bernoulli(const Array& to, const Array& chances, Generator& generator);

// Beyond this, torch shuffles in another way.
inline constexpr int64_t kLongestPermutation = (UINT32_MAX / 20) - 1;

// Of 0, 1, 2, ... in a dense vector of int32 or int64.
void permutation(const Array& to, Generator& generator);

// Fills each row of a dense matrix with columns of that row of weights, drawn with replacement. The
// weights are of a floating type, none is negative, and a row has a positive and finite sum.
void choose(int64_t* to, int64_t samples, const Array& weights, Generator& generator);

}  // namespace mylib::random
