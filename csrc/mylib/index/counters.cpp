#include "mylib/index/counters.h"

#include <algorithm>
#include <mutex>

#include "mylib/map/boxes.h"
#include "mylib/memory/scratch.h"
#include "mylib/parallel/parallel.h"

namespace mylib::index {

void count_pieces(const Array& input, Type read_as, std::span<int64_t> counts,
                  detail::FunctionRef<void(const map::Piece&, Counters)> body) {
  // A task has this many elements for each of its counters, since it has to clear them and add them
  // up. Where that cannot be, or they would be too many, one thread uses the result itself.
  constexpr int64_t kElementsPerCounter = 4;

  const map::Boxes boxes(input.sizes, std::array{map::Operand{&input, read_as, map::Role::kRead}});
  const int64_t most = std::min(detail::CounterTable::kMostOfAThread,
                                boxes.count * boxes.elements / kElementsPerCounter);
  const auto count_into = [&](const Counters& counters, int64_t first, int64_t last) {
    const auto count = [&](map::Boxes::Starts at, int64_t elements) {
      body({{at[0]}, read_as, nullptr, elements}, counters);
      return false;
    };
    boxes.visit(first, last, count);
  };

  if (std::ssize(counts) > most) {
    Counters all_the_same;
    all_the_same.fill(counts.data());
    count_into(all_the_same, 0, boxes.count);
  } else {
    const detail::CounterTable shape(std::ssize(counts), most);
    std::mutex merging;  // Integers add up to the same in any order.
    const int64_t grain = std::max(kGrainSize, shape.size() * kElementsPerCounter) / boxes.elements;
    const bool shared = detail::workers_for(detail::Work(boxes.count, boxes.elements)) > 1;
    parallel_for(0, boxes.count, shared ? grain : boxes.count, [&](int64_t first, int64_t last) {
      memory::Scratch scratch;
      auto* table = scratch.take<int64_t>(shape.size());
      count_into(shape.clear(table), first, last);
      shape.finish(table);
      const std::scoped_lock lock(merging);
      shape.add(counts.data(), table);
    });
  }
  if (boxes.repeats == 1) return;
  for (int64_t& count : counts) count *= boxes.repeats;
}

}  // namespace mylib::index
