#pragma once

#include <cstdint>
#include <optional>

#include "mylib/copy/blocks.h"
#include "mylib/copy/copy.h"
#include "mylib/copy/kernels/tile.h"
#include "mylib/loop/plan.h"
#include "mylib/parallel/runtime.h"

namespace mylib::copy {

// How to copy between two strided arrays: a loop over tiles of pixels, and the kernel for a tile.
// It depends on sizes and strides alone. Operand 0 is the destination, and operand 1 the source.
struct CopyPlan {
  // Moving so many takes as long as a grain of work.
  static constexpr int64_t kGrainBytes = int64_t{128} << 10;

  loop::Dims<2> dims;       // Of pixels; at least two, and a tile spans the first two.
  int64_t from_offset = 0;  // From the source's address to the first pixel to read.
  TileCopy tile;
  std::optional<Blocks> blocks;  // Where those are quicker than the tiles.

  // `elements` has byte strides. `bytes` is what the whole call moves, of which this may be a part.
  CopyPlan(loop::Dims<2> elements, int64_t item_size, int64_t first_to_read, int64_t bytes);

  // Leaves out the dimensions in `skipped`, and keeps the one in `pinned` for resize_pinned.
  static CopyPlan of_flip(const Problem& problem, DimSet flipped, DimSet skipped = 0,
                          DimSet pinned = 0);

  int64_t pixels() const { return loop::count(dims); }
  detail::Work work(int64_t pixels) const;

  // Whether it reads one dense run of bytes, in order.
  bool reads_straight() const;

  // Moves pixels [begin, end), all of them, or one of several even parts. With blocks the pixels
  // have no order, but ranges that cover them still move each once.
  void run(char* to, const char* from, int64_t begin, int64_t end) const;
  void run(char* to, const char* from) const {
    if (dims.size() > 2 || blocks) return run(to, from, 0, pixels());
    tile(to, from + from_offset, dims[0].size, dims[1].size);
  }
  void run_part(char* to, const char* from, int64_t part, int64_t parts) const;

  void resize_pinned(int64_t size) {
    for (loop::Dim<2>& dim : dims) dim.size = dim.pinned ? size : dim.size;
  }
};

// The byte strides of one dimension, in the destination and in the source. A plan moves elements
// before any conversion, so both have the width of the source's.
inline loop::Offsets<2> byte_strides(const Problem& problem, size_t dim) {
  return {problem.to.strides[dim] * problem.from.item_size,
          problem.from.step(dim, problem.to.sizes.size())};
}

}  // namespace mylib::copy
