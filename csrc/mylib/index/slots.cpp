// Totals for only those rows of the table that have items, in slots that a hash table hands out.
#include <bit>

#include "mylib/index/totals.h"
#include "mylib/memory/room.h"

namespace mylib::index {
namespace {

class Slots {
 public:
  Slots(const Feed& feed, const Totals& totals, int64_t most)
      : feed_(feed),
        nest_(feed.batches.nest),
        totals_(totals),
        most_(most),
        pitch_(totals.pitch(nest_.width()) * size_of(totals.type)),
        hash_bits_(std::bit_width<uint64_t>((2 * most) - 1)),
        numbers_(room_.take<uint32_t>(int64_t{1} << hash_bits_), size_t{1} << hash_bits_),
        places_(room_.take<int64_t>(most)),
        memory_(room_.take(most * pitch_)),
        buffer_(room_.take(kMostBuffered * nest_.item_size)) {}

  // For the rows at these offsets in the table. If they are too many, nothing has been written by
  // the time that shows, and each half is done by itself.
  void combine_range(Range offsets) {
    table_ = nest_.data[kTable] + offsets.start;
    used_ = 0;
    std::ranges::fill(numbers_, 0);
    bool fit = true;
    feed_.run({0, feed_.batches.count}, memory_, offsets, [&](const Pairs& all) {
      return fit = for_each_bufferful(all, [&](const Pairs& pairs) { return add(pairs); });
    });
    if (!fit) {
      for (const int64_t half : {0, 1}) combine_range(offsets.part(half, 2));
      return;
    }
    const int64_t step = kMostBuffered / nest_.width();
    for (int64_t first = 0; first < used_; first += step)
      store(first, std::min(step, used_ - first));
  }

 private:
  bool add(Pairs pairs) {
    const int64_t known = used_;
    int64_t used = used_;
    std::array<int64_t, 2 * Batches::kMostListed> in_memory;
    for (const int64_t place : std::span(pairs.table.indices, pairs.count))
      __builtin_prefetch(&numbers_[hash_of(place, hash_bits_)]);
    for (int64_t i = 0; i < pairs.count; ++i) {
      const int64_t place = pairs.table.indices[i];
      size_t at = hash_of(place, hash_bits_);
      while (numbers_[at] != 0 && places_[numbers_[at] - 1] != place)
        at = (at + 1) & (numbers_.size() - 1);
      if (numbers_[at] == 0) {
        if (used == most_) return false;
        places_[used] = place;
        numbers_[at] = ++used;
      }
      in_memory[i] = (numbers_[at] - 1) * pitch_;
    }
    used_ = used;
    if (used > known) load(known, used - known);
    pairs.table = {memory_, in_memory.data()};
    totals_.add(pairs);
    return true;
  }

  void load(int64_t first, int64_t count) {
    char* slots = memory_ + (first * pitch_);
    move_kernels().read(in_table(first, count), nest_.item_size);
    convert_dense(slots, totals_.type, buffer_, nest_.type, count * nest_.width());
    totals_.begin(slots, count, nest_.width());
  }

  void store(int64_t first, int64_t count) {
    char* slots = memory_ + (first * pitch_);
    totals_.end(slots, count, nest_.width());
    convert_dense(buffer_, nest_.type, slots, totals_.type, count * nest_.width());
    move_kernels().write(in_table(first, count), nest_.item_size);
  }

  Pairs in_table(int64_t first, int64_t count) const {
    const int64_t width = nest_.width();
    return {{table_, places_ + first},
            {buffer_, width * nest_.item_size},
            count,
            width,
            are_far(nest_, nest_.item_size)};
  }

  const Feed& feed_;
  const Nest& nest_;
  const Totals& totals_;
  int64_t most_;
  int64_t pitch_;  // In bytes.
  int hash_bits_;
  memory::Room room_;
  std::span<uint32_t> numbers_;  // Of slots, from 1.
  int64_t* places_;
  char* memory_;
  char* buffer_;
  char* table_ = nullptr;
  int64_t used_ = 0;
};

}  // namespace

void combine_in_slots(const Nest& nest, const Totals& totals, int64_t slots, int64_t ranges) {
  const Feed feed(nest, totals.item_type, true);
  parallel_for(0, ranges, 1, [&](int64_t first, int64_t last) {
    Slots own(feed, totals, std::min<int64_t>(slots, INT32_MAX));
    for (int64_t i = first; i < last; ++i)
      own.combine_range(Range{0, nest.reach()}.part(i, ranges));
  });
}

}  // namespace mylib::index
