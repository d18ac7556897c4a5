// Ranks and sorting, of keys that are all in one array.
#include <numeric>
#include <utility>

#include "mylib/order/kernels/kernels.h"
#include "mylib/order/kernels/partition.h"

namespace mylib::order {
namespace {

// Where in a sample to cut for ranks `first` to `last`: just beyond them, on the side that leaves
// them in the smaller part.
int64_t aim_for(int64_t first, int64_t last, int64_t count) {
  constexpr int64_t kMiddle = kSample / 2;
  const float scale = kSample / static_cast<float>(count);
  const auto after = static_cast<int64_t>((static_cast<float>(last) * scale) + 1.7F);
  const auto before = static_cast<int64_t>((static_cast<float>(first) * scale) - 1.7F);
  return after < kMiddle ? after : std::max(before, kMiddle);
}

// The part begins at rank `base`, and has all the ranks.
template <class K>
void find_in(Part<K> part, int64_t base, std::span<const int64_t> ranks, Found* found) {
  while (part.count > kLeaf<K> && part.low < part.high) {
    const int64_t last = ranks.back() - base;
    const Part<K> upper = part.cut(aim_for(ranks.front() - base, last, part.count), last + 1);
    const int64_t middle = base + part.count;
    if (ranks.front() >= middle) {
      part = upper;
      base = middle;
    } else if (ranks.back() >= middle) {
      const size_t lower = std::ranges::lower_bound(ranks, middle) - ranks.begin();
      find_in(upper, middle, ranks.subspan(lower), found + lower);
      ranks = ranks.first(lower);
    }
  }
  if (part.low == part.high) {
    std::fill_n(found, ranks.size(), Found{part.low, base});
    return;
  }
  with_standings(part.keys, part.count, [&](const auto& standings) MYLIB_LAMBDA {
    for (size_t i = 0; i < ranks.size(); ++i) {
      int64_t rank = ranks[i] - base;
      const K key = part.keys[standings.place_of(rank)];
      found[i] = {key, base + rank};
    }
  });
}

template <class K>
void find(Found* found, std::span<const int64_t> ranks, K* keys, int64_t count) {
  find_in(Part<K>{keys, count}, 0, ranks, found);
}

// The keys must all differ.
template <class K>
void sort(Part<K> part) {
  while (part.count > kLeaf<K>) sort(part.cut(kSample / 2));
  with_standings(part.keys, part.count, [&](const auto& standings) MYLIB_LAMBDA {
    const auto below = standings.below();
    const auto keys = load<decltype(standings.below())>(part.keys);
    for (int64_t i = 0; i < part.count; ++i) part.keys[below[i]] = keys[i];
  });
}

// Sorts numbers that have a place in their low bits, and as much of its key as fits above. Those
// whose keys then look the same, as few do, are sorted again among themselves. The entries may be
// the places' own memory.
template <class K, class Entry>
void order_as(Entry* entries, int64_t* places, int64_t count, const K* keys);

// The lengths of the runs of equal keys at both ends, or 0 for one that would save little.
template <class K>
std::pair<int64_t, int64_t> padding_of(const int64_t* places, int64_t count, const K* keys) {
  int64_t tail = 1;
  while (tail < count && keys[places[count - 1 - tail]] == keys[places[count - 1]]) ++tail;
  int64_t head = tail < count ? 1 : 0;
  while (head + tail < count && keys[places[head]] == keys[places[0]]) ++head;
  const int64_t least = std::max<int64_t>(count / 8, kSample);
  return {head >= least ? head : 0, tail >= least ? tail : 0};
}

template <class K>
void order(int64_t* places, int64_t count, const K* keys) {
  // Entries of 32 bits sort twice as fast. For so few places, they leave enough of the keys.
  constexpr int64_t kFewPlaces = 4096;
  if (count < 2) return;
  if (const auto [head, tail] = padding_of(places, count, keys); head + tail > 0) {
    // Padding is in order, so it only has to move to its place among the rest.
    int64_t* const first = places + head;
    int64_t* const last = places + count - tail;
    const auto key = [keys](int64_t place) { return keys[place]; };
    order(first, last - first, keys);
    if (head > 0)
      std::rotate(places, first, std::ranges::lower_bound(first, last, key(*places), {}, key));
    if (tail > 0)
      std::rotate(std::ranges::upper_bound(places, last, key(*last), {}, key), last,
                  places + count);
    return;
  }
  if (places[count - 1] >= kFewPlaces) return order_as(places, places, count, keys);
  int32_t entries[kFewPlaces + kPadding];
  order_as(entries, places, count, keys);
}

constexpr int64_t kMostLabels = 1024;

// Orders all places up to `count`, for keys that are less than `labels` above the least.
template <class K>
[[gnu::noinline]] void order_labels(int64_t* places, int64_t count, const K* keys, K least,
                                    int64_t labels) {
  int64_t next[kMostLabels];
  std::fill_n(next, labels, 0);
  for (int64_t i = 0; i < count; ++i) ++next[keys[i] - least];
  std::exclusive_scan(next, next + labels, next, int64_t{0});
  for (int64_t i = 0; i < count; ++i) places[next[keys[i] - least]++] = i;
}

template <class K, class Entry>
void order_as(Entry* entries, int64_t* places, int64_t count, const K* keys) {
  K least = keys[places[0]];
  K greatest = least;
  for (int64_t i = 1; i < count; ++i) {
    least = std::min(least, keys[places[i]]);
    greatest = std::max(greatest, keys[places[i]]);
  }
  if (least == greatest) return;
  const auto distance = [least](K key) { return static_cast<uint64_t>(key) - least; };
  if (places[count - 1] == count - 1 &&
      std::cmp_less(distance(greatest), std::min(count, kMostLabels)))
    return order_labels(places, count, keys, least, greatest - least + 1);
  const int place_bits = std::bit_width(static_cast<uint64_t>(places[count - 1]));
  const int key_bits = std::numeric_limits<Entry>::digits - place_bits;
  const int lost = std::max(static_cast<int>(std::bit_width(distance(greatest))) - key_bits, 0);
  for (int64_t i = 0; i < count; ++i)
    entries[i] = (distance(keys[places[i]]) >> lost << place_bits) | places[i];
  sort(Part<Entry>{entries, count});

  const auto place_mask = static_cast<Entry>(low_bits(place_bits));
  const auto alike = [&](int64_t i) { return (entries[i] ^ entries[i + 1]) <= place_mask; };
  Entry unsettled = 0;
  if (lost > 0) {
    for (int64_t i = 0; i < count - 1; ++i) unsettled += alike(i) ? 1 : 0;
  }
  int64_t done = 0;
  const auto unpack_to = [&](int64_t end) {
    for (int64_t i = done; i < end; ++i) places[i] = entries[i] & place_mask;
    done = end;
  };
  for (int64_t first = 0; unsettled > 0; first = done) {
    while (!alike(first)) ++first;
    int64_t last = first + 1;
    while (last + 1 < count && alike(last)) ++last;
    unsettled -= last - first;
    unpack_to(last + 1);
    order(places + first, last + 1 - first, keys);
  }
  unpack_to(count);
}

template <class K>
constexpr OrderKernels<K> kOwn{find<K>, order<K>};

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(PerKey<OrderKernels>, kOrderKernels){kOwn<int32_t>, kOwn<int64_t>};

}  // namespace mylib::order
