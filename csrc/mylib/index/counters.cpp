#include "mylib/index/counters.h"

#include <algorithm>
#include <functional>
#include <mutex>

#include "mylib/base/cache.h"
#include "mylib/map/boxes.h"
#include "mylib/memory/scratch.h"
#include "mylib/parallel/parallel.h"

namespace mylib::index {

void count_pieces(const Array& input, Type read_as, std::span<int64_t> counts,
                  detail::FunctionRef<void(const map::Piece&, Counters)> body) {
  // A task has no more counters than this, 512 KiB, and this many elements for each, since it has
  // to clear them and add them up. Where that cannot be, one thread uses the result itself.
  constexpr int64_t kMostCounters = 65536;
  constexpr int64_t kElementsPerCounter = 4;
  // Beyond this many bins, two sets miss L1 so much less than four that they may as well wait more.
  constexpr int64_t kFewBins = 1024;
  constexpr int64_t kLine = detail::kCacheLine / sizeof(int64_t);

  const map::Problem problem{input.sizes, {input}};
  const map::Boxes boxes(problem, read_as, read_as);
  const int64_t bins = std::ssize(counts);
  const int64_t most = std::min(kMostCounters, boxes.count * boxes.elements / kElementsPerCounter);
  const int64_t wanted = bins <= kFewBins ? 4 : 2;
  const int64_t sets = bins * wanted <= most ? wanted : 1;
  // An odd number of cache lines keeps the sets from looking alike to the core, which compares the
  // low bits of addresses.
  const int64_t pitch = (detail::ceil_div(bins, kLine) | 1) * kLine;
  const auto count_into = [&](int64_t* table, int64_t first, int64_t last) {
    Counters counters;
    for (int64_t k = 0; k < std::ssize(counters); ++k) counters[k] = table + (k % sets * pitch);
    const auto count = [&](const map::Piece& piece) {
      body(piece, counters);
      return false;
    };
    boxes.visit(first, last, count);
  };

  if (bins > most) {
    count_into(counts.data(), 0, boxes.count);
  } else {
    std::mutex merging;  // Integers add up to the same in any order.
    const int64_t grain = std::max(kGrainSize, bins * sets * kElementsPerCounter) / boxes.elements;
    const bool shared = detail::workers_for(detail::Work(boxes.count, boxes.elements)) > 1;
    parallel_for(0, boxes.count, shared ? grain : boxes.count, [&](int64_t first, int64_t last) {
      memory::Scratch scratch;
      auto* table = scratch.take<int64_t>(sets * pitch);
      std::fill_n(table, sets * pitch, 0);
      count_into(table, first, last);
      const std::scoped_lock lock(merging);
      for (int64_t k = 0; k < sets; ++k)
        std::transform(counts.begin(), counts.end(), table + (k * pitch), counts.begin(),
                       std::plus());
    });
  }
  if (boxes.repeats == 1) return;
  for (int64_t& count : counts) count *= boxes.repeats;
}

}  // namespace mylib::index
