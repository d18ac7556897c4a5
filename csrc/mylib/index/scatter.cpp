// Writes rows by index. Shapes and indices decide in which order and type a place's items are
// combined. Threads only share out the places, or take parts that were cut without them in mind.
#include <atomic>
#include <bit>

#include "mylib/base/cache.h"
#include "mylib/index/totals.h"

namespace mylib::index {
namespace {

// So many totals leave room in a thread's scratch memory for staging.
constexpr int64_t kTotalsInScratch = 80 << 10;

// The fewest steps of a free dimension that are worth cutting off. Shorter runs of memory would be
// fetched by several threads, or several times. Rows are better shared out whole.
int64_t least_steps(const Nest& nest, size_t dim) {
  const int64_t bytes = dim == 0 ? 4096 : 512;
  int64_t least = 1;
  for (const int64_t stride : nest.dims[dim].stride)
    least = std::max(least, stride == 0 ? 1 : bytes / stride);
  return std::min(least, nest.dims[dim].size);
}

int64_t least_points(const Nest& nest) {
  int64_t points = 1;
  for (size_t d = 0; d < nest.dims.size(); ++d)
    points *= Nest::is_free(nest.dims[d]) ? least_steps(nest, d) : 1;
  return points;
}

// Cuts the free dimensions, the outermost in the table first, until a part has `most` of their
// points or is not worth cutting. No row of a part is longer than kMostBuffered.
void for_each_part(const Nest& nest, int64_t most, detail::FunctionRef<void(const Nest&)> body) {
  const int64_t points = nest.free_points();
  size_t dim = 0;
  int64_t cuts = 1;
  for (size_t d = 0; d < nest.dims.size() && points > most; ++d) {
    const Nest::Dim& own = nest.dims[d];
    if (!Nest::is_free(own) || (cuts > 1 && own.stride[kTable] < nest.dims[dim].stride[kTable]))
      continue;
    const int64_t steps = std::max<int64_t>(most / (points / own.size), 1);
    const int64_t wanted =
        std::min(detail::ceil_div(own.size, steps), own.size / least_steps(nest, d));
    if (wanted > 1) std::tie(dim, cuts) = std::pair(d, wanted);
  }
  if (cuts == 1) cuts = detail::ceil_div(nest.width(), kMostBuffered);
  if (cuts == 1) return body(nest);
  parallel_for(0, cuts, nest.work(), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i)
      for_each_part(nest.part(dim, Range{0, nest.dims[dim].size}.part(i, cuts)), most, body);
  });
}

// The most free points in a part, if each thread is to have one.
int64_t share_of(const Nest& nest) {
  return detail::ceil_div(nest.free_points(), detail::workers_for(nest.work()));
}

// Into how many ranges to cut the table, if it needs so many. Each range takes a pass over all
// indices, so more threads pay only where a row is more work than that.
int64_t count_ranges(const Nest& nest, int64_t least) {
  const bool is_work = nest.width() * nest.item_size >= detail::kCacheLine || is_far(nest.reach());
  const bool shares = least > 1 || (is_work && nest.has_dense_items());
  const int64_t workers = shares ? detail::workers_for(nest.work()) : 1;
  return detail::ceil_div(least, workers) * workers;
}

void update_in_place(const Nest& whole, const Update& update) {
  for_each_part(whole, share_of(whole), [&](const Nest& nest) {
    const Feed feed(nest, nest.type);
    const auto write = [&](const Pairs& pairs) {
      update.rule == Rule::kLast ? move_kernels().move(pairs, nest.item_size)
                                 : combine(pairs, update, nest.type, nest.type);
      return true;
    };
    const Range all{0, feed.batches.count};
    const int64_t ranges = count_ranges(nest, 1);
    if (ranges == 1) return feed.run(all, nest.data[kTable], std::nullopt, write);
    parallel_for(0, ranges, 1, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const Range own = Range{0, nest.reach()}.part(i, ranges);
        feed.run(all, nest.data[kTable] + own.start, own, write);
      }
    });
  });
}

// Sets each place that has an item to the identity.
void forget_table(Nest nest, Rule rule) {
  Element identity = identity_of(rule, nest.type);
  nest.data[kItems] = identity.data();
  for (Nest::Dim& dim : nest.dims) dim.stride[kItems] = 0;
  update_in_place(nest, {});
}

// The most totals that all threads together may keep: half of the room that the pool allows itself.
int64_t most_totals(const Nest& nest) {
  constexpr int64_t kLeastBytes = int64_t{8} << 20;
  const int64_t elements = nest.free_points() * (nest.places() + nest.terms());
  return std::max(kLeastBytes, elements * nest.item_size / 16) / int64_t{sizeof(double)};
}

// How many passes over the indices cost no more than the rows themselves.
int64_t cheap_passes(const Nest& nest) {
  return nest.has_dense_items() ? 2 + (nest.width() / 2) : 1;
}

// With totals for all rows of the table, or with `slots` only for those that have items.
void update_by_totals(const Nest& whole, const Totals& totals, bool slots) {
  const int64_t rows = std::min(whole.places(), slots ? whole.terms() : INT64_MAX);
  const auto per_row = [&](const Nest& nest) {
    return totals.pitch(nest.width()) + (slots ? kSlotOverhead : 0);
  };
  const auto needed = [&](const Nest& nest, int64_t points) {
    return rows * detail::ceil_div(points, nest.width()) * per_row(nest);
  };
  const int64_t most =
      std::max(kTotalsInScratch, std::min(needed(whole, least_points(whole)) / cheap_passes(whole),
                                          most_totals(whole) / worker_count()));
  const int64_t points = most * whole.width() / (rows * per_row(whole));
  for_each_part(whole, std::min(points, share_of(whole)), [&](const Nest& nest) {
    const int64_t all = needed(nest, nest.free_points());
    if (!slots)
      return combine_in_slabs(nest, totals, count_ranges(nest, detail::ceil_div(all, most)));
    // A range may have more than its share of the rows.
    const int64_t ranges = all <= most ? 1 : detail::ceil_div(all + (all / 4), most);
    combine_in_slots(nest, totals, std::min(all, most) / per_row(nest), count_ranges(nest, ranges));
  });
}

// Into how many parts to cut the items of a small table.
int64_t count_parts(const Nest& nest) {
  constexpr int64_t kMostTotals = 49152;  // Two sets of them take less than 1 MiB.
  // A part has this many items for each of its totals, which it has to clear and combine.
  constexpr int64_t kItemsPerTotal = 8;
  constexpr int64_t kLeastItems = kGrainSize;  // They repay a parallel region.
  constexpr int64_t kMostParts = 128;

  const int64_t size = nest.free_points() * nest.places();
  if (size > kMostTotals || nest.width() > kMostBuffered) return 1;
  const int64_t parts = loop::count(nest.dims) / std::max(kLeastItems, size * kItemsPerTotal);
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(parts, 1, kMostParts)));
}

// Whether sums of float32 cost little more in float64 than in place.
bool widens_cheaply(const Nest& nest) {
  constexpr int64_t kItemsPerPlace = 4;  // They repay the conversion of a table beyond the cache.
  if (nest.places() * nest.free_points() <= kTotalsInScratch) return nest.terms() >= nest.places();
  return nest.terms() >= kItemsPerPlace * nest.places() &&
         nest.places() * least_points(nest) <= most_totals(nest) * cheap_passes(nest);
}

// Counts a sample of the items by a hash of their place, to see whether one has very many.
class Crowds {
 public:
  static constexpr int64_t kCrowd = 16384;

  void look(int64_t batch, int64_t at, std::span<const int64_t> places) {
    for (size_t i = hash_of(batch, 32) % kStep; i < places.size(); i += kStep)
      counts_[hash_of(at + places[i], kBits)].fetch_add(1, std::memory_order_relaxed);
  }

  // Where the items are evenly spread, no count is far above the mean.
  bool has_any() const {
    int64_t sum = 0;
    int64_t greatest = 0;
    for (const int64_t count : counts_) {
      sum += count;
      greatest = std::max(greatest, count);
    }
    return greatest - (2 * sum >> kBits) > kCrowd / kStep;
  }

 private:
  static constexpr int64_t kStep = 251;  // A prime, which few patterns of indices repeat with.
  static constexpr int kBits = 10;

  std::array<std::atomic<int64_t>, 1 << kBits> counts_{};
};

}  // namespace

bool scatter(const Problem& problem, const Update& update) {
  const Nest nest(problem);
  const bool adds_float32 = update.rule == Rule::kSum && nest.type == Type::kF32;
  const bool widens = adds_float32 && widens_cheaply(nest);
  std::optional<Crowds> crowds;
  if (adds_float32 && !widens && nest.terms() > Crowds::kCrowd) crowds.emplace();
  const bool in_range = survey(nest, [&](int64_t i, int64_t at, std::span<const int64_t> places) {
    if (crowds) crowds->look(i, at, places);
  });
  if (!in_range) return false;
  if (update.rule == Rule::kLast) {
    update_in_place(nest, update);
    return true;
  }
  if (!update.with_table) forget_table(nest, update.rule);
  const Totals totals(update, nest.type);
  if (const int64_t parts = count_parts(nest); parts > 1) {
    combine_in_parts(nest, totals, parts);
  } else if (widens || !can_combine(nest.type) || totals.has_counts() ||
             (crowds && crowds->has_any())) {
    constexpr int64_t kSparse = 4;  // Places for each item, from which most are best left alone.
    update_by_totals(nest, totals, nest.terms() * kSparse < nest.places());
  } else {
    update_in_place(nest, update);
  }
  return true;
}

}  // namespace mylib::index
