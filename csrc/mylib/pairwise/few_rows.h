// Pairs with so few rows on one side that they cost about a read of the other.
#pragma once

#include "mylib/pairwise/kernels/kernels.h"
#include "mylib/pairwise/rows.h"

namespace mylib::pairwise {

// Fills a dense float32 row of `to` for each of `few`, on the calling thread. All elements must fit
// float32. Rows of `many` that are not dense float32 are staged whole, so there should not be many.
void against_few(Term term, const Rows& few, const Rows& many, const Rows& to);

}  // namespace mylib::pairwise
