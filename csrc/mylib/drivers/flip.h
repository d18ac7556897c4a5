// Flips of whole arrays, in parallel. No array may be empty, and no destination may overlap itself
// or its source.
#pragma once

#include "mylib/drivers/mover.h"

namespace mylib::drivers {

void flip(const FlipArrays& arrays, DimSet flipped);

}  // namespace mylib::drivers
