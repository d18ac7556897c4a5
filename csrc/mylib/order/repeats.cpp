#include "mylib/order/repeats.h"

#include <atomic>
#include <bit>
#include <cmath>

#include "mylib/base/cache.h"

namespace mylib::order {
namespace {

// Chao's estimate: the values that a sample has once, and twice, tell how many it has missed.
template <class K>
int64_t guess_distinct(const char* elements, int64_t count, Coding coding) {
  const int64_t step = static_cast<int64_t>(std::sqrt(count) / 4) | 1;
  const int64_t size = count / step;
  memory::Room room;
  char* sample = room.take(size * size_of(coding.type));
  K* keys = room.take<K>(size + kPadding);
  copy_line(sample, {elements, step}, coding.type, {0, size});
  key_kernels<K>().encode(keys, sample, size, coding);
  sort_kernels<K>().sort(keys, size);
  std::array<int64_t, 4> seen{};  // By how often, up to 3.
  for (int64_t first = 0, last = 0; first < size; first = last) {
    while (last < size && keys[last] == keys[first]) ++last;
    ++seen[std::min<int64_t>(last - first, 3)];
  }
  return seen[1] + seen[2] + seen[3] + (seen[1] * seen[1] / (2 * (seen[2] + 1)));
}

}  // namespace

Repeats::Repeats(const char* elements, int64_t count, Coding coding, int64_t* inverse)
    : count_(count), inverse_(inverse), parts_(parts_for(count)) {
  if (count <= kMostArranged) return;
  with_key_type(coding.type, [&]<class K>() {
    // Collisions are branches guessed wrong, so a table that stays in L2 is kept sparse.
    constexpr int64_t kSlotsInL2 = 2 * detail::kFitsL2 / sizeof(Slot);
    constexpr int64_t kMostSlots = 8 * kSlotsInL2;  // Beyond, a sort is as quick.
    const int64_t distinct = guess_distinct<K>(elements, count, coding);
    slots_ = static_cast<int64_t>(std::bit_ceil<uint64_t>(
        std::max(3 * distinct, std::min({32 * distinct, kSlotsInL2, count / (4 * parts_)}))));
    const int64_t memory_of_a_sort = count * (8 + size_of(coding.type));
    if (slots_ > kMostSlots || parts_ * slots_ * int64_t{sizeof(Slot)} > memory_of_a_sort) return;
    tables_ = room_.take<Slot>(parts_ * slots_);
    std::vector<std::vector<int64_t>> firsts(parts_);
    std::atomic<bool> whole = true;
    for_each_part(count, parts_, [&](int64_t part, Range indices) {
      if (!fill_table<K>(elements, coding, part, indices, firsts[part])) whole = false;
    });
    for (int64_t part = 0; whole && part < parts_; ++part)
      firsts_.insert(firsts_.end(), firsts[part].begin(), firsts[part].end());
  });
}

// The note for an element is the number of its slot.
template <class K>
bool Repeats::fill_table(const char* elements, Coding coding, int64_t part, Range indices,
                         std::vector<int64_t>& firsts) const {
  const int64_t base = part * slots_;
  const int64_t last = slots_ - 1;
  const int shift = std::countl_zero(static_cast<uint64_t>(last));
  Slot* const table = tables_ + base;
  std::fill_n(table, slots_, Slot{});
  int64_t spare_probes = indices.size();
  const auto enter = [&](const K* keys, int64_t size, int64_t first, const char* /*piece*/) {
    int64_t* const notes = inverse_ + first;
    for (int64_t i = 0; i < size; ++i) {
      notes[i] = static_cast<int64_t>(hash_of(keys[i]) >> shift);
      __builtin_prefetch(table + notes[i]);
    }
    for (int64_t i = 0; i < size; ++i) {
      int64_t slot = notes[i];
      for (; table[slot].key != keys[i] && table[slot].number != 0; slot = (slot + 1) & last) {
        if (--spare_probes < 0) return;
      }
      if (table[slot].number++ == 0) {
        table[slot].key = keys[i];
        firsts.push_back(first + i);
      }
      notes[i] = base + slot;
    }
  };
  for (int64_t first = indices.start; first < indices.stop; first += kPiece) {
    for_each_piece<K>({elements}, coding, {first, std::min(first + kPiece, indices.stop)}, enter);
    if (spare_probes < 0 || 2 * std::ssize(firsts) > slots_) return false;
  }
  return true;
}

void Repeats::finish(const int64_t* groups, int64_t* counts) const {
  for (const int64_t first : firsts_) {
    const int64_t group = *groups++;
    const int64_t occurrences = std::exchange(tables_[inverse_[first]].number, group);
    if (counts != nullptr) counts[group] += occurrences;
  }
  for_each_part(count_, parts_,
                [tables = tables_, inverse = inverse_](int64_t /*part*/, Range own) {
                  for (int64_t i = own.start; i < own.stop; ++i)
                    inverse[i] = tables[inverse[i]].number;
                });
}

}  // namespace mylib::order
