#pragma once

#include <cstdint>
#include <span>

#include "mylib/base/dim_set.h"
#include "mylib/copy/kernels/tile.h"
#include "mylib/loop/plan.h"

namespace mylib::drivers {

// The operands of a flip. Strides are in elements.
struct FlipArrays {
  std::span<const int64_t> sizes;
  int64_t item_size;
  char* to;
  std::span<const int64_t> to_strides;
  const char* from;
  std::span<const int64_t> from_strides;
};

// A planned copy between two strided arrays, with its kernel chosen. Operand 0 is the destination.
struct Mover {
  loop::Dims<2> dims;  // Of pixels; at least two.
  int64_t from_offset = 0;
  kernels::Move move;

  // Leaves out the dimensions in `skipped`, and keeps those in `pinned` whole and apart.
  static Mover plan(const FlipArrays& arrays, DimSet flipped, DimSet skipped = 0,
                    DimSet pinned = 0);

  int64_t pixels() const { return loop::count(dims); }
  int64_t grain() const;  // In pixels.

  // Moves pixels [begin, end).
  void run(char* to, const char* from, int64_t begin, int64_t end) const;
  void run(char* to, const char* from) const {
    if (dims.size() > 2) return run(to, from, 0, pixels());
    move(to, from + from_offset, dims[0].size, dims[1].size);
  }

  void resize_pinned(int64_t size) {
    for (loop::Dim<2>& dim : dims) dim.size = dim.pinned ? size : dim.size;
  }

 private:
  // `all` has byte strides, `offset` leads to the first element to read, and the whole call moves
  // `bytes`.
  Mover(loop::Dims<2> all, int64_t item_size, int64_t offset, int64_t bytes);
};

}  // namespace mylib::drivers
