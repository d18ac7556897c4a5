// Groups of equal elements: by counting integers of a small range, and otherwise by sorting.
#include <bit>

#include "mylib/order/buckets.h"
#include "mylib/order/picks.h"
#include "mylib/order/repeats.h"
#include "mylib/order/runs.h"

namespace mylib::order {
namespace {

struct Row {
  const char* data;
  int64_t count;
  Coding coding;
};

// Writes the elements that some ascending keys stand for.
void write_decoded(char* values, Type type, int64_t count, auto key_at) {
  const int64_t for_minus_zero = is_floating(type) ? 1 : 0;
  int64_t keys[kPiece + kPadding];
  for (int64_t i = 0; i < count; ++i) {
    const int64_t key = key_at(i);
    keys[i] = key - (key < 0 ? for_minus_zero : 0);
  }
  if (count > 0) value_kernels().decode(values, type, keys, count);
}

// Calls body(keys, count, first index), with keys of a range. One can lie outside it only if
// another thread writes to the row.
template <class K>
void for_each_key(const Row& row, K least, int64_t range, Range indices, const auto& body) {
  for_each_piece<K>({row.data}, row.coding, indices,
                    [&](K* keys, int64_t size, int64_t first, auto) {
                      key_kernels<K>().clamp(keys, size, least, least + (range - 1));
                      body(keys, size, first);
                    });
}

// How often each key of a range occurs.
template <class K>
int64_t* count_keys(memory::Room& room, const Row& row, K least, int64_t range) {
  const CounterTable shape(range);
  const int64_t pitch = shape.size();
  const int64_t parts = std::clamp<int64_t>(row.count / pitch, 1, parts_for(row.count));
  auto* table = room.take<int64_t>(parts * pitch);
  if (row.coding.type == Type::kBool) {
    table[1] = count_among(row.data, row.count, elements_between(row.coding, 1, 1));
    table[0] = row.count - table[1];
    return table;
  }
  for_each_part(row.count, parts, [&](int64_t part, Range indices) {
    const Counters counters = shape.clear(table + (part * pitch));
    for_each_key(row, least, range, indices, [&](const K* keys, int64_t size, auto) {
      count_each(counters, keys, size, least);
    });
    shape.finish(counters[0]);
  });
  for (int64_t part = 1; part < parts; ++part) shape.add(table, table + (part * pitch));
  return table;
}

template <class K>
void group_by_counting(const Row& row, K least, int64_t range, const Grouping& grouping) {
  memory::Room room;
  int64_t* table = count_keys(room, row, least, range);
  const Groups groups = grouping.allocate(range - std::count(table, table + range, 0));
  for (int64_t first = 0, done = 0; first < range; first += kPiece) {
    int64_t keys[kPiece];
    int64_t counts[kPiece];
    int64_t found = 0;
    for (int64_t slot = first; slot < std::min(first + kPiece, range); ++slot) {
      keys[found] = least + slot;
      counts[found] = std::exchange(table[slot], done + found);
      found += counts[found] != 0 ? 1 : 0;
    }
    write_decoded(groups.values + (done * size_of(row.coding.type)), row.coding.type, found,
                  [&](int64_t i) { return keys[i]; });
    if (groups.counts != nullptr) std::copy_n(counts, found, groups.counts + done);
    done += found;
  }
  if (grouping.inverse == nullptr) return;
  for_each_part(row.count, parts_for(row.count), [&](int64_t /*part*/, Range indices) {
    for_each_key(row, least, range, indices,
                 [table, least, to = grouping.inverse](const K* keys, int64_t size, int64_t first) {
#pragma GCC unroll 4
                   for (int64_t i = 0; i < size; ++i) to[first + i] = table[keys[i] - least];
                 });
  });
}

// Keys that are all less than those of the next such stretch.
template <class K>
struct Stretch {
  K* keys;
  int64_t count;
};

// Halves the keys so many times, on ever more threads. They need kPadding for each stretch.
template <class K>
std::vector<Stretch<K>> split_keys(K* keys, int64_t count, int times) {
  std::vector<Stretch<K>> stretches(int64_t{1} << times, {keys, 0});
  stretches[0].count = count;
  for (int64_t apart = std::ssize(stretches) / 2; apart > 0; apart /= 2) {
    parallel_for(0, std::ssize(stretches) / (2 * apart), 1, [&](int64_t first, int64_t last) {
      for (int64_t i = 2 * apart * first; i < 2 * apart * last; i += 2 * apart) {
        const auto [own, all] = stretches[i];
        const int64_t lower = all >= kPadding ? sort_kernels<K>().halve(own, all) : all;
        // The first of the upper keys go to the end, and so leave padding for the lower ones.
        const int64_t gap = apart * kPadding;
        std::copy_n(own + lower, std::min(gap, all - lower), own + std::max(all, lower + gap));
        stretches[i].count = lower;
        stretches[i + apart] = {own + lower + gap, all - lower};
      }
    });
  }
  return stretches;
}

// Keys tell neither the sign of the first zero nor the bits of a NaN.
void restore_bits(const Row& row, char* zero, char* nans, int64_t count_of_nans) {
  const int64_t item = size_of(row.coding.type);
  if (zero != nullptr) {
    Search search{elements_between(row.coding, 0, 0), 0};
    search.look(row.data, {0, row.count});
    if (search.done()) std::memcpy(zero, row.data + (search.place * item), item);
  }
  for (int64_t first = 0; count_of_nans > 0 && first < row.count; first += kPiece) {
    uint64_t marks[words_for(kPiece)];
    int64_t places[kPiece + kPadding];
    const int64_t size = std::min(kPiece, row.count - first);
    mark_kernels().mark(marks, row.data + (first * item), size, nans_of(row.coding.type));
    const int64_t found =
        std::min(mark_kernels().list(places, marks, words_for(size), first), count_of_nans);
    pick_items(nans, row.data, row.coding.type, std::span(places, found));
    nans += found * item;
    count_of_nans -= found;
  }
}

// With no inverse to write, the keys alone are sorted.
template <class K>
void group_by_keys(const Row& row, const Grouping& grouping) {
  const Type type = row.coding.type;
  const int64_t parts = parts_for(row.count);
  const int times = parts == 1 ? 0 : static_cast<int>(std::bit_width<uint64_t>(parts - 1)) + 2;
  memory::Room room;
  K* keys = room.take<K>(row.count + (kPadding << times));
  const int64_t nans = key_kernels<K>().encode(keys, row.data, row.count, row.coding);
  const std::vector<Stretch<K>> stretches = split_keys(keys, row.count, times);
  std::vector<Runs> runs(stretches.size());
  const auto for_each_stretch = [&](const auto& body) {
    detail::run_tasks(
        std::ssize(stretches), static_cast<int>(parts),
        [&](int64_t i, int /*worker*/) { body(i, stretches[i].keys, stretches[i].count); });
  };
  for_each_stretch([&](int64_t i, K* own, int64_t count) {
    sort_kernels<K>().sort(own, count);
    runs[i] = Runs(count, [&](uint64_t* marks, Range piece) {
      return key_kernels<K>().mark_ends(marks, own + piece.start, piece.size(), piece.stop == count,
                                        greatest_shared<K>(type));
    });
  });

  std::vector<int64_t> before{0};
  for (const Runs& own : runs) before.push_back(before.back() + own.size());
  const Groups groups = grouping.allocate(before.back());
  const auto value = [&](int64_t group) { return groups.values + (group * size_of(type)); };
  char* zero = nullptr;
  for_each_stretch([&](int64_t i, const K* own, int64_t /*count*/) {
    const auto write = [&](int64_t first, std::span<const int64_t> starts) {
      const auto key = [own](int64_t start) { return own[start]; };
      write_decoded(value(before[i] + first), type, std::ssize(starts),
                    [&](int64_t j) { return key(starts[j]); });
      const auto at = std::ranges::lower_bound(starts, 0, {}, key);
      if (at != starts.end() && key(*at) == 0)
        zero = value(before[i] + first + (at - starts.begin()));
    };
    runs[i].write(write, groups.counts != nullptr ? groups.counts + before[i] : nullptr, nullptr,
                  nullptr);
  });
  if (is_floating(type)) restore_bits(row, zero, value(before.back() - nans), nans);
}

// `places` are those that the elements had before they were sorted, if they were.
void group_runs(const Row& row, const int64_t* places, const Grouping& grouping) {
  const Type type = row.coding.type;
  const Runs runs(row.data, type, row.count);
  const Groups groups = grouping.allocate(runs.size());
  const auto write = [&](int64_t first, std::span<const int64_t> starts) {
    pick_items(groups.values + (first * size_of(type)), row.data, type, starts);
  };
  runs.write(write, groups.counts, grouping.inverse, places);
}

void group_by_sorting(const Row& row, const Grouping& grouping) {
  memory::Room room;
  const Sorted sorted{room.take(row.count * size_of(row.coding.type)),
                      room.take<int64_t>(row.count)};
  sort_row(sorted, {row.data}, row.count, row.coding);
  group_runs({sorted.values, row.count, row.coding}, sorted.indices, grouping);
}

// Returns false, and allocates nothing, unless the elements repeat often.
bool group_by_hashing(const Row& row, const Grouping& grouping) {
  const Repeats repeats(row.data, row.count, row.coding, grouping.inverse);
  const int64_t found = std::ssize(repeats.firsts());
  if (found == 0) return false;
  memory::Room room;
  char* elements = room.take(found * size_of(row.coding.type));
  auto* numbers = room.take<int64_t>(found);
  pick_items(elements, row.data, row.coding.type, repeats.firsts());
  int64_t* counts = nullptr;
  const auto allocate = [&](int64_t size) {
    const Groups groups = grouping.allocate(size);
    counts = groups.counts;
    if (counts != nullptr) std::fill_n(counts, size, 0);
    return Groups{groups.values, nullptr};
  };
  group_by_sorting({elements, found, row.coding}, {false, numbers, allocate});
  repeats.finish(numbers, counts);
  return true;
}

template <class K>
void group_all(const Row& row, const Grouping& grouping) {
  if (row.coding.type == Type::kBool) return group_by_counting<K>(row, 0, 2, grouping);
  if (!is_floating(row.coding.type)) {
    const Spread<K> spread = survey<K>({row.data}, row.coding, row.count);
    if (spread.in_order) return group_runs(row, nullptr, grouping);
    const uint64_t width = static_cast<uint64_t>(spread.greatest) - spread.least;
    if (std::cmp_less(width, row.count))
      return group_by_counting(row, spread.least, static_cast<int64_t>(width) + 1, grouping);
  }
  if (grouping.inverse == nullptr) return group_by_keys<K>(row, grouping);
  if (!group_by_hashing(row, grouping)) group_by_sorting(row, grouping);
}

}  // namespace

bool unique(const Array& vector, const Grouping& grouping) {
  const Row row{vector.data, vector.sizes[0], {vector.type, /*zeros_tie=*/true}};
  if (grouping.consecutive) {
    group_runs(row, nullptr, grouping);
    return true;
  }
  if (grouping.inverse != nullptr && has_nan(row.data, vector.type, row.count)) return false;
  with_key_type(vector.type, [&]<class K>() { group_all<K>(row, grouping); });
  return true;
}

}  // namespace mylib::order
