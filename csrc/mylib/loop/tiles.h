#pragma once

#include <algorithm>

#include "mylib/loop/plan.h"

namespace mylib::loop {

// Covers positions [begin, end) of `dims`, in order, with 2D tiles: loop2d(offsets, size0, size1),
// whose strides are those of dims[0] and dims[1]. Needs at least two dimensions.
template <size_t N, class Loop2d>
void for_each_tile(const Dims<N>& dims, int64_t begin, int64_t end, const Loop2d& loop2d) {
  if (begin >= end) return;
  const int64_t width = dims[0].size;
  const int64_t height = dims[1].size;
  const int64_t plane = width * height;
  const auto part_of_plane = [&](int64_t first, int64_t last) {
    while (first < last) {
      const int64_t column = first % width;
      const int64_t size0 = std::min(width - column, last - first);
      const int64_t size1 = size0 == width ? (last - first) / width : 1;
      loop2d(locate(dims, 0, first), size0, size1);
      first += size0 * size1;
    }
  };

  int64_t index = begin == 0 ? 0 : ((begin - 1) / plane) + 1;  // Of the next whole plane.
  part_of_plane(begin, std::min(end, index * plane));
  const int64_t last_index = end / plane;
  if (index > last_index) return;
  // Planes may be tiny, so step along the third dimension without dividing.
  const Dim<N> third = dims.size() > 2 ? dims[2] : Dim<N>{};
  while (index < last_index) {
    Offsets<N> offsets = locate(dims, 2, index);
    const int64_t run = std::min(third.size - (index % third.size), last_index - index);
    for (int64_t i = 0; i < run; ++i, advance(offsets, third, 1)) loop2d(offsets, width, height);
    index += run;
  }
  part_of_plane(last_index * plane, end);
}

// Boxes are cut from the first two dimensions. If those have few positions, the longest of the
// others becomes the second: 256 crops of 3 x 3 should make boxes of 3 x 256, and not 256 boxes.
template <size_t N>
void widen_boxes(Dims<N>& dims) {
  constexpr int64_t kFewPositions = 64;
  pad(dims, 2);
  if (dims[0].size * dims[1].size < kFewPositions)
    std::swap(dims[1], *std::ranges::max_element(dims.begin() + 1, dims.end(), {}, &Dim<N>::size));
}

// The offsets of box `index`, where dimension d < R is cut into cuts[d] boxes of extent[d], and
// later ones into single steps. Shrinks the extent of a box that is the last of its dimension.
template <size_t N, size_t R>
Offsets<N> locate_box(const Dims<N>& dims, const std::array<int64_t, R>& cuts,
                      std::array<int64_t, R>& extent, int64_t index) {
  Offsets<N> offsets{};
  for (size_t d = 0; d < R && index > 0; ++d) {
    const int64_t rest = index < cuts[d] ? 0 : index / cuts[d];
    const int64_t first = (index - (rest * cuts[d])) * extent[d];
    advance(offsets, dims[d], first);
    extent[d] = std::min(extent[d], dims[d].size - first);
    index = rest;
  }
  const Offsets<N> outer = locate(dims, R, index);
  for (size_t k = 0; k < N; ++k) offsets[k] += outer[k];
  return offsets;
}

}  // namespace mylib::loop
