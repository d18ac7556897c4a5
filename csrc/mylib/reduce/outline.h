// What the plan of a reduction says about its speed.
#pragma once

#include "mylib/reduce/problem.h"

namespace mylib::reduce {

// Whether a reduction's states hold positions, which the plan then has to count.
enum class Positions : bool { kUnused, kCounted };

struct Outline {
  // Between the elements that are read in turn, in the input where that is most.
  int64_t step;
  // How many of them follow each other in every input. 1 if any has gaps or repeats.
  int64_t dense;
  int64_t lanes;  // How many of them a call of the kernel has side by side.
  // The calls of the kernel, and about how many elements each takes.
  int64_t calls;
  int64_t per_call;
  bool folded;  // Whether narrow columns are laid side by side, and merged after each call.
};

// Needs the problem to have results, but no arrays for them.
Outline outline_of(const Problem& problem, Positions positions = Positions::kUnused);

}  // namespace mylib::reduce
