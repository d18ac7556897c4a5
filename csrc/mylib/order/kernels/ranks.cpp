// Ranks, of keys that are all in one array.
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

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(PerKey<OrderKernels>, kOrderKernels){{find<int32_t>},
                                                                   {find<int64_t>}};

}  // namespace mylib::order
