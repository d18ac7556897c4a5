// Flips of whole arrays, in parallel. No array may be empty, and no destination may overlap itself
// or, unless it is the same array, its source.
#pragma once

#include "mylib/copy/plan.h"
#include "mylib/copy/sample_reader.h"

namespace mylib::drivers {

void flip(const FlipArrays& arrays, DimSet flipped);

// Needs `to` and `from` to be the same array.
void flip_in_place(const FlipArrays& arrays, DimSet flipped);

// Flips the samples along dimension 0 whose entry in `mask` is not 0, and copies the others.
void masked_flip(const FlipArrays& arrays, DimSet flipped, const PerSample& mask);

// Reverses the first lengths[i] steps of sequence i. No length may exceed the number of steps.
void reverse_sequence(const FlipArrays& arrays, size_t seq_dim, size_t batch_dim,
                      const PerSample& lengths);

}  // namespace mylib::drivers
