#include "mylib/window/tiles.h"

#include <algorithm>
#include <limits>

#include "mylib/base/cache.h"
#include "mylib/parallel/parallel.h"
#include "mylib/window/lookahead.h"

namespace mylib::window {
namespace {

constexpr int64_t kSnugTile = detail::kFitsL2 / 2;
constexpr int64_t kLargestTile = memory::Scratch::kCapacity * 2 / 3;
constexpr double kCheapCut = 1.1;  // What a tile that fits may lose in order to be snug.
constexpr double kDearCut = 1.3;   // And one that is too large to be prefetched.
constexpr double kRunCost = 256;   // To start on a run of memory takes as long as so many bytes.

// The results and the inputs of the largest tile.
std::pair<Shape, Shape> largest_of(const Tiling& tiling, const Shape& cuts) {
  std::pair<Shape, Shape> tile;
  for (size_t d = 0; d < kRank; ++d) {
    tile.first[d] = detail::ceil_div(tiling.outputs[d], cuts[d]);
    tile.second[d] = tiling.inputs_for(d, tile.first[d]);
  }
  return tile;
}

// In proportion to the time: halos are read again, short runs are slow, and so are few lanes.
double cost_of(const Tiling& tiling, const Shape& cuts) {
  const auto [outputs, inputs] = largest_of(tiling, cuts);
  double cost = 1;
  double run = static_cast<double>(tiling.item_size);
  double lanes = run;
  bool is_whole = true;
  for (const size_t d : tiling.order) {
    cost *= 1 + static_cast<double>((cuts[d] - 1) * tiling.halos[d]) /
                    static_cast<double>(tiling.inputs[d]);
    if (is_whole) run *= static_cast<double>(std::max(outputs[d], inputs[d]));
    if (contains(tiling.turned, d)) lanes *= static_cast<double>(std::min(outputs[d], inputs[d]));
    is_whole = is_whole && cuts[d] == 1;
  }
  return cost * (1 + (kRunCost / run)) *
         (tiling.turned == 0 ? 1 : 1 + (detail::kCacheLine / lanes));
}

}  // namespace

int64_t Tiling::inputs_for(size_t dim, int64_t extent) const {
  const double ratio = static_cast<double>(inputs[dim]) / static_cast<double>(outputs[dim]);
  const auto own = static_cast<int64_t>(std::ceil(ratio * static_cast<double>(extent)));
  return std::min(own + halos[dim], inputs[dim]);
}

// Halves the tiles, each time where that costs least.
std::optional<Tiles> Tiles::cut(const Tiling& tiling, Footprint footprint) {
  constexpr int64_t kEnoughForEach = 8;
  const int64_t workers = detail::workers_for(tiling.work);
  Tiles tiles(tiling);
  for (;;) {
    const auto [outputs, inputs] = largest_of(tiling, tiles.cuts_);
    const int64_t bytes = footprint(outputs, inputs);
    const int64_t fetched =
        tiling.looks_ahead ? (count_of(outputs) + count_of(inputs)) * tiling.item_size : 0;
    const int64_t count = count_of(tiles.cuts_);
    const bool is_uneven = count % workers != 0 && count < kEnoughForEach * workers;
    if (std::max(bytes, fetched) <= kSnugTile && !is_uneven) return tiles;
    std::optional<Shape> best;
    double least = bytes > kLargestTile || count < workers
                       ? std::numeric_limits<double>::infinity()
                       : (fetched > Lookahead::kMostBytes ? kDearCut : kCheapCut) *
                             cost_of(tiling, tiles.cuts_);
    for (const size_t d : tiling.order) {
      if (contains(tiling.whole, d)) continue;
      Shape cuts = tiles.cuts_;
      cuts[d] = std::min(2 * cuts[d], tiling.outputs[d]);
      if (const double cost = cost_of(tiling, cuts); cuts != tiles.cuts_ && cost <= least)
        std::tie(best, least) = std::pair(cuts, cost);
    }
    if (!best) return bytes > kLargestTile ? std::nullopt : std::optional(tiles);
    tiles.cuts_ = *best;
  }
}

void Tiles::share(detail::FunctionRef<void(int64_t, int64_t)> body) const {
  parallel_for(0, count_of(cuts_), tiling_.work, body);
}

Tile Tiles::operator[](int64_t index) const {
  Tile tile;
  for (const size_t d : tiling_.order) {
    const Range part = Range{0, tiling_.outputs[d]}.part(index % cuts_[d], cuts_[d]);
    tile[d] = {part.start, part.stop - part.start};
    index /= cuts_[d];
  }
  return tile;
}

}  // namespace mylib::window
