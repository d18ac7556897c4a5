// A tile of sequences that lie side by side, each reversed up to its own length. It has a row for
// each time and a column for each sequence, so every step is picked from a place of its own.
#pragma once

#include <array>
#include <cstdint>

#include "mylib/copy/kernels/tile.h"

namespace mylib::copy {

struct Picks {
  // A core tracks about this many cache misses at once, so prefetching more steps gains nothing.
  static constexpr int64_t kMostAhead = 32;

  // Both sides are at time 0 of the first sequence.
  char* to;
  const char* from;
  TileStrides to_stride;
  TileStrides from_stride;
  const int64_t* lengths;  // One for each column.
  int64_t width;
  int64_t first_time;
  int64_t height;
  int64_t ahead;  // How many steps ahead to prefetch.
};

// Calls copy(to, from, the distance to a later step's source) for each step, in the result's order.
// `picks` is a copy, so that no store can alias it.
template <class Copy>
void for_each_pick(const Picks picks, Copy copy) {
  int64_t time = picks.first_time;
  int64_t column = 0;
  const auto next_source = [&] {
    const int64_t length = picks.lengths[column];
    const int64_t source = ((time < length ? length - 1 - time : time) * picks.from_stride[1]) +
                           (column * picks.from_stride[0]);
    if (++column == picks.width) {
      column = 0;
      ++time;
    }
    return source;
  };
  // A source is found once, for its prefetch, and waits in this ring until it is copied.
  std::array<int64_t, 2 * Picks::kMostAhead> ring{};
  size_t found = 0;
  for (int64_t i = 0; i < picks.ahead; ++i) ring[found++] = next_source();
  for (int64_t row = 0; row < picks.height; ++row) {
    char* to = picks.to + ((picks.first_time + row) * picks.to_stride[1]);
    for (int64_t i = 0; i < picks.width; ++i) {
      const int64_t later = ring[found % ring.size()] = next_source();
      const int64_t source = ring[(found++ - picks.ahead) % ring.size()];
      copy(to + (i * picks.to_stride[0]), picks.from + source, later - source);
    }
  }
}

// For steps that are one dense pixel, of up to Pixel::kWidest bytes.
MYLIB_DECLARE_PER_ISA(pick_pixels, void(const Picks& picks, int64_t pixel_size));

}  // namespace mylib::copy
