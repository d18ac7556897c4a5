#pragma once

#include <array>
#include <cstdint>

#include "mylib/copy/kernels/tile.h"
#include "mylib/loop/plan.h"

namespace mylib::copy {

// Which dimensions make the three sides of a block. Its rows run along the result's innermost
// dimension, and its columns along the source's. So NCHW to NHWC has rows of channels, columns of
// pixels, and a tile for each sample. A side that would be short spans the next dimensions too.
class Sides {
 public:
  // A side that spans several dimensions needs a list. Making a longer one would take a small call
  // as long as its copy.
  static constexpr int64_t kMostListed = 256;

  // Whether row after row in the result's order would waste cache lines or kernel calls. `dims` are
  // those of a CopyPlan.
  static bool are_needed(const loop::Dims<2>& dims, const Pixel& pixel);

  // `long_rows` is for a caller that pays for each run of the result.
  Sides(loop::Dims<2> plan_dims, const Pixel& pixel, bool long_rows);

  // Lets the third side span dimensions until it has about so many tiles.
  void stack(int64_t tiles);

  // In one step along dims[side], and in all of them.
  int64_t step(size_t side) const { return loop::count(inner[side]); }
  int64_t length(size_t side) const { return step(side) * dims[side].size; }

  // Of column or row i.
  loop::Offsets<2> start(size_t side, int64_t i) const;

  loop::Dims<2> dims;                  // The outermost of each side, and then the others.
  std::array<loop::Dims<2>, 3> inner;  // What each side spans inside that, innermost first.
  bool transposes;                     // Whether the source's innermost is not the result's.
  bool fills_vectors = false;          // Whether vectors can then turn the tiles.
  bool has_dense_columns = false;      // And without gathering their columns first.

 private:
  bool span_for_vectors(int64_t size);
  void span_for_lists(int64_t size, bool long_rows);
  void span(size_t side, size_t dim);
};

}  // namespace mylib::copy
