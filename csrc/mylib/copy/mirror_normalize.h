#pragma once

#include "mylib/copy/plan.h"
#include "mylib/copy/sample_reader.h"

namespace mylib::drivers {

// Writes (x - mean[c]) / std[c] for an N x C x H x W batch that is not empty, mirroring the samples
// whose entry in `mask` is not 0. The result must be contiguous or
// channels-last; `arrays.item_size` is the source's. `mean` and `std` have C entries or one.
void mirror_normalize(const FlipArrays& arrays, Type to_type, Type from_type,
                      std::span<const double> mean, std::span<const double> std,
                      const PerSample& mask);

}  // namespace mylib::drivers
