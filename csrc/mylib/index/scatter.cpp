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

// Where items are combined.
enum class Into : uint8_t { kTable, kTotals };

// The fewest steps of a free dimension that are worth cutting off. Shorter runs of memory would be
// fetched by several threads, or several times. Rows are better shared out whole. Totals are a
// thread's own, so there narrow elements need no more steps than float32.
int64_t least_steps(const Nest& nest, size_t dim, Into into) {
  const int64_t bytes = dim == 0 ? 4096 : 512;
  const int64_t least_stride = dim > 0 && into == Into::kTotals ? sizeof(float) : 1;
  int64_t least = 1;
  for (const int64_t stride : nest.dims[dim].stride)
    least = std::max(least, stride == 0 ? 1 : bytes / std::max(stride, least_stride));
  return std::min(least, nest.dims[dim].size);
}

// In a part that has totals.
int64_t least_points(const Nest& nest) {
  int64_t points = 1;
  for (size_t d = 0; d < nest.dims.size(); ++d)
    points *= Nest::is_free(nest.dims[d]) ? least_steps(nest, d, Into::kTotals) : 1;
  return points;
}

// Cuts the free dimensions, the outermost in the table first, until a part has `most` of their
// points or is not worth cutting. No row that goes through a buffer is longer than kMostBuffered.
void for_each_part(const Nest& nest, int64_t most, Into into,
                   detail::FunctionRef<void(const Nest&)> body) {
  const int64_t points = nest.free_points();
  size_t dim = 0;
  int64_t cuts = 1;
  for (size_t d = 0; d < nest.dims.size() && points > most; ++d) {
    const Nest::Dim& own = nest.dims[d];
    if (!Nest::is_free(own) || (cuts > 1 && own.stride[kTable] < nest.dims[dim].stride[kTable]))
      continue;
    const int64_t steps = std::max<int64_t>(most / (points / own.size), 1);
    const int64_t wanted =
        std::min(detail::ceil_div(own.size, steps), own.size / least_steps(nest, d, into));
    if (wanted > 1) std::tie(dim, cuts) = std::pair(d, wanted);
  }
  const bool has_buffers = into == Into::kTotals || !nest.has_dense_items();
  if (cuts == 1 && has_buffers)
    cuts = detail::ceil_div(nest.width(), std::min(nest.best_width(), kMostBuffered));
  if (cuts == 1) return body(nest);
  // Where only the buffers need the cuts, all threads stay free for ranges of each part.
  const detail::Work shared = points > most ? nest.work() : detail::Work(0);
  parallel_for(0, cuts, shared, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i)
      for_each_part(nest.part(dim, Range{0, nest.dims[dim].size}.part(i, cuts)), most, into, body);
  });
}

// The most free points in a part, if each thread is to have one. A core's prefetchers read on past
// its piece of a row and take the next from its owner. So threads have whole rows, in ranges of the
// table, if there are enough to come out even.
int64_t share_of(const Nest& nest) {
  constexpr int64_t kRowsPerWorker = 8;
  const int64_t workers = detail::workers_for(nest.work());
  const bool has_whole_rows =
      nest.has_dense_items() && std::min(nest.places(), nest.terms()) >= kRowsPerWorker * workers;
  return std::max(detail::ceil_div(nest.free_points(), workers), has_whole_rows ? nest.width() : 1);
}

// Into how many ranges to cut the table, if it needs so many. Each range takes a pass over all
// indices, so more threads pay only where a row is more work than that. In a table that stays in
// the cache, that takes several lines, and items that have to be read.
int64_t count_ranges(const Nest& nest, int64_t least) {
  const bool is_small = nest.reach() <= detail::kFitsL2;
  const bool is_work =
      nest.width() * nest.item_size >= int64_t{is_small ? 8 : 1} * detail::kCacheLine ||
      nest.reach() > detail::kFitsL3;
  const bool is_one_item =
      std::ranges::all_of(nest.dims, [](const Nest::Dim& dim) { return dim.stride[kItems] == 0; });
  const bool shares =
      least > 1 || (is_work && (nest.has_dense_items() || (is_one_item && !is_small)));
  const int64_t workers = shares ? detail::workers_for(nest.work()) : 1;
  return detail::ceil_div(least, workers) * workers;
}

void update_in_place(const Nest& whole, const Update& update) {
  for_each_part(whole, share_of(whole), Into::kTable, [&](const Nest& nest) {
    const int64_t ranges = count_ranges(nest, 1);
    const Feed feed(nest, nest.type, ranges > 1);
    const auto write = [&](const Pairs& pairs) {
      check(update.rule == Rule::kLast ? move_kernels().write(pairs, nest.item_size)
                                       : combine_kernel()(pairs, update, nest.type, nest.type));
      return true;
    };
    parallel_for(0, ranges, 1, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const Range own = Range{0, nest.reach()}.part(i, ranges);
        feed.run({0, feed.batches.count}, nest.data[kTable] + own.start, own, write);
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

// How many passes over the indices take as long as `width` elements of each row.
int64_t count_passes(const Nest& nest, int64_t width) {
  return nest.has_dense_items() ? 1 + (nest.width() / width) : 1;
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
  const int64_t budget = most_totals(whole);
  const int64_t share =
      needed(whole, whole.free_points()) <= budget ? budget : budget / worker_count();
  // How many to keep at a time, for a part that needs `all`.
  const auto at_a_time = [&](const Nest& nest, int64_t all) {
    return std::max(kTotalsInScratch, std::min(all / count_passes(nest, 64), share));
  };
  const int64_t points = at_a_time(whole, needed(whole, least_points(whole))) * whole.width() /
                         (rows * per_row(whole));
  for_each_part(whole, std::min(points, share_of(whole)), Into::kTotals, [&](const Nest& nest) {
    const int64_t all = needed(nest, nest.free_points());
    const int64_t most = at_a_time(nest, all);
    if (!slots)
      return combine_in_slabs(nest, totals, count_ranges(nest, detail::ceil_div(all, most)));
    // A range may have more than its share of the rows.
    const int64_t ranges = all <= most ? 1 : detail::ceil_div(all + (all / 4), most);
    combine_in_slots(nest, totals, std::min(all, most) / per_row(nest), count_ranges(nest, ranges));
  });
}

// Into how many parts to cut the items of a small table.
int64_t count_parts(const Nest& nest) {
  // A part has this many items for each of its totals, which it has to clear and combine.
  constexpr int64_t kItemsPerTotal = 8;
  constexpr int64_t kLeastItems = kGrainSize;  // They repay a parallel region.
  constexpr int64_t kMostParts = 128;

  const int64_t size = nest.free_points() * nest.places();
  if (size > kTotalsInScratch || nest.width() > kMostBuffered) return 1;
  const int64_t parts = loop::count(nest.dims) / std::max(kLeastItems, size * kItemsPerTotal);
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(parts, 1, kMostParts)));
}

// Whether sums of float32 cost little more in float64 than in place.
bool widens_cheaply(const Nest& nest) {
  constexpr int64_t kItemsPerPlace = 4;  // They repay the conversion of a table beyond the cache.
  constexpr int64_t kSmallTable = 48 << 10;  // It stays in L2 with its totals and as many items.
  if (nest.places() * nest.free_points() <= kSmallTable) return nest.terms() >= nest.places();
  return nest.terms() >= kItemsPerPlace * nest.places() &&
         nest.places() * least_points(nest) <= most_totals(nest) * count_passes(nest, 8);
}

// Counts a sample of the items by a hash of their place, to see whether one has very many.
class Crowds {
 public:
  // The narrower the rows, the more it costs to keep totals for them.
  static int64_t least(const Nest& nest) {
    return std::max<int64_t>((1 << 18) / nest.width(), 4096);
  }

  void look(int64_t batch, int64_t at, std::span<const int64_t> places) {
    for (size_t i = hash_of(batch, 32) % kStep; i < places.size(); i += kStep)
      counts_[hash_of(at + places[i], kBits)].fetch_add(1, std::memory_order_relaxed);
  }

  // Where the items are evenly spread, no count is far above the mean.
  bool has_any(int64_t least) const {
    int64_t sum = 0;
    int64_t greatest = 0;
    for (const int64_t count : counts_) {
      sum += count;
      greatest = std::max(greatest, count);
    }
    return greatest - (2 * sum >> kBits) > least / kStep;
  }

 private:
  static constexpr int64_t kStep = 251;  // A prime, which few patterns of indices repeat with.
  static constexpr int kBits = 10;

  std::array<std::atomic<int64_t>, 1 << kBits> counts_{};
};

// Whether few places have an item. To find one its slot takes as long as to convert so many
// elements.
bool is_sparse(const Nest& nest) {
  constexpr double kCostOfSlot = 24;
  const auto width = static_cast<double>(nest.width());
  return static_cast<double>(nest.terms()) * (2 + (kCostOfSlot / width)) <
         static_cast<double>(nest.places());
}

// Whether threads had better combine in copies of their parts. With an index for each element along
// dimension 0, say, each would write all over its columns, and keep disturbing its neighbours'.
bool needs_copies(const Nest& nest) {
  constexpr int64_t kShortRun = 1536;  // In bytes. Longer ones repay only a copy in the cache.
  const int64_t points = nest.free_points();
  const int64_t share = share_of(nest);
  if (share >= points || nest.width() > 1 || nest.terms() < nest.places()) return false;
  const int64_t least = least_points(nest);
  const int64_t run = std::max(share, least);
  const int64_t pitch = std::ranges::max(nest.axes, {}, &Axis::stride).stride;
  const auto is_inner = [&](const Nest::Dim& dim) { return dim.stride[kTable] < pitch; };
  const bool parts_alternate = 2 * least <= points && std::ranges::all_of(nest.dims, is_inner);
  return parts_alternate && nest.places() * points <= most_totals(nest) &&
         (run * nest.item_size < kShortRun || nest.places() * run <= kTotalsInScratch);
}

void update_table(const Nest& nest, const Update& update) {
  const bool is_last = update.rule == Rule::kLast;
  Totals totals(update, nest.type);
  const int64_t parts = is_last ? 1 : count_parts(nest);
  const bool adds_float32 = update.rule == Rule::kSum && nest.type == Type::kF32;
  bool by_totals = parts > 1 || totals.has_counts() || (!is_last && is_half(nest.type)) ||
                   (adds_float32 && widens_cheaply(nest));

  // Totals reach the table only once all their indices have been seen.
  const bool sees_all = parts > 1 || std::ranges::none_of(nest.dims, [](const Nest::Dim& dim) {
                          return Nest::is_free(dim) && !Nest::is_shared(dim);
                        });
  if (adds_float32 && !by_totals && nest.terms() > Crowds::least(nest)) {
    Crowds crowds;
    survey(nest, [&](int64_t i, int64_t at, auto places) { crowds.look(i, at, places); });
    by_totals = crowds.has_any(Crowds::least(nest));
  } else if (!update.may_spoil && (!update.with_table || !by_totals || !sees_all)) {
    survey(nest, [](int64_t, int64_t, auto) {});
  }

  if (!update.with_table) forget_table(nest, update.rule);
  if (parts > 1) return combine_in_parts(nest, totals, parts);
  if (by_totals) return update_by_totals(nest, totals, is_sparse(nest));
  if (is_last || !needs_copies(nest)) return update_in_place(nest, update);
  totals.type = nest.type;  // So the bits are those of one thread, which combines in place.
  update_by_totals(nest, totals, false);
}

}  // namespace

bool scatter(const Problem& problem, const Update& update) {
  return finds_no_bad_index([&] { update_table(Nest(problem), update); });
}

}  // namespace mylib::index
