#include "mylib/copy/copy.h"

#include "mylib/parallel/parallel.h"

namespace mylib::drivers {

void flip(const FlipArrays& arrays, DimSet flipped) {
  const Mover mover = Mover::plan(arrays, flipped);
  parallel_for(0, mover.pixels(), mover.grain(),
               [&](int64_t begin, int64_t end) { mover.run(arrays.to, arrays.from, begin, end); });
}

}  // namespace mylib::drivers
