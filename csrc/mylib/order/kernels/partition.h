// The steps of a quicksort or a quickselect in place.
#pragma once

#include <algorithm>
#include <numeric>

#include "mylib/simd/compress.h"

namespace mylib::order {
inline namespace MYLIB_ISA {

// For each of up to N keys, the number of those that are less. Comparing all pairs has no branch to
// guess wrong, and for so few it is as quick as a sorting network.
template <class K, int N>
class Standings {
  using V = Vec<K>;
  static constexpr int kVectors = N / kLanesOf<V>;

 public:
  MYLIB_INLINE Standings(const K* keys, int64_t count) : present_(low_bits(count)) {
    std::array<V, kVectors> own;
    unroll<kVectors>([&](int k) MYLIB_LAMBDA { own[k] = load<V>(keys + (k * kLanesOf<V>)); });
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; ++i) {
      const V other = splat<V>(keys[i]);
      unroll<kVectors>([&](int k)
                           MYLIB_LAMBDA { below_[k] = count_less(below_[k], other, own[k]); });
    }
  }

  MYLIB_INLINE std::array<K, N> below() const { return as<std::array<K, N>>(below_); }

  // The place of the key at `rank`. That becomes the first rank of the keys that equal it.
  MYLIB_INLINE int place_of(int64_t& rank) const {
    const uint64_t candidates = under(rank + 1) & present_;
    for (;; --rank) {
      if (const uint64_t exact = candidates & ~under(rank)) return std::countr_zero(exact);
    }
  }

 private:
  MYLIB_INLINE uint64_t under(int64_t rank) const {
    uint64_t bits = 0;
    unroll<kVectors>([&](int k) MYLIB_LAMBDA {
      bits |= bits_less(below_[k], splat<V>(rank)) << (k * kLanesOf<V>);
    });
    return bits;
  }

  std::array<V, kVectors> below_{};
  uint64_t present_;
};

// Keys that are finished by their standings, and keys that a pivot is chosen from.
template <class K>
inline constexpr int kLeaf = std::clamp(4 * kLanesOf<Vec<K>>, 16, 32);
inline constexpr int kSample = 16;

// Calls f with the standings of at most kLeaf keys.
template <class K, class F>
MYLIB_INLINE void with_standings(const K* keys, int64_t count, F f) {
  if (kLeaf<K> == kSample || count <= kSample) return f(Standings<K, kSample>(keys, count));
  f(Standings<K, kLeaf<K>>(keys, count));
}

// Moves the keys below the pivot to the front, and returns how many they are. The others follow,
// but may be lost if those are at least `enough`. What lies past the end is written, and put back.
template <class K>
int64_t partition(K* keys, int64_t count, K pivot, int64_t enough) {
  using V = Vec<K>;
  constexpr int64_t kLanes = kLanesOf<V>;
  constexpr int64_t kBlock = 16384 / sizeof(K);  // With its others, it stays in L1.
  alignas(kVectorBytes) K others[kBlock + kLanes];
  const V pivots = splat<V>(pivot);
  int64_t low = 0;
  for (int64_t start = 0; start < count; start += kBlock) {
    K* const block = keys + start;
    const int64_t size = std::min(kBlock, count - start);
    const V beyond = load<V>(block + size);
    K* less_end = block;
    K* others_end = others;
    const auto split = [&](int64_t i, uint64_t present) MYLIB_LAMBDA {
      const V v = load<V>(block + i);
      const uint64_t less = bits_less(v, pivots) & present;
      less_end = append_lanes(less_end, v, less);
      others_end = append_lanes(others_end, v, less ^ present);
    };
    int64_t i = 0;
    for (; i + kLanes < size; i += kLanes) split(i, low_bits(kLanes));
    split(i, low_bits(size - i));
    const int64_t less = less_end - block;
    if (size < count || less < enough) {
      for (i = 0; i < size - less; i += kLanes) store(less_end + i, detached(load<V>(others + i)));
    }
    store(block + size, beyond);
    // The others of earlier blocks make way for this one's lesser keys.
    const int64_t moved = std::min(less, start - low);
    std::swap_ranges(less_end - moved, less_end, keys + low);
    low += less;
  }
  return low;
}

// Keys that no earlier cut has told apart.
template <class K>
struct Part {
  K* keys;
  int64_t count;
  K low = std::numeric_limits<K>::min();  // None is less, and none is greater than `high`.
  K high = std::numeric_limits<K>::max();
  int setbacks = 0;  // Cuts in a row that left nearly all the keys in it.

  // Makes this the part below the pivot, which is about the key at `aim` of kSample. Returns the
  // other part. Needs low < high.
  MYLIB_INLINE Part cut(int64_t aim, int64_t enough = std::numeric_limits<int64_t>::max()) {
    // A sample can be fooled again and again, but a range can be halved only 64 times.
    constexpr int kMostSetbacks = 3;
    const bool halves = setbacks == kMostSetbacks;
    // Where the pivot is the least key there may be, this cuts off all that equal it.
    const K pivot = std::max<K>(halves ? std::midpoint(high, low) : sampled(aim), low + 1);
    const int64_t less = partition(keys, count, pivot, enough);
    const auto after = [&](int64_t left) {
      return !halves && 8 * left > 7 * count ? setbacks + 1 : 0;
    };
    const Part upper{keys + less, count - less, pivot, high, after(count - less)};
    *this = {keys, less, low, static_cast<K>(pivot - 1), after(less)};
    return upper;
  }

 private:
  // One key from each sixteenth, at uneven distances so as not to fall in step with a period.
  MYLIB_INLINE K sampled(int64_t rank) const {
    // For so few, gathering would be a third of the work. The middle ones serve noise and trends.
    constexpr int64_t kFew = 512;
    if (count <= kFew && setbacks == 0) {
      const K* middle = keys + ((count - kSample) / 2);
      return middle[Standings<K, kSample>(middle, kSample).place_of(rank)];
    }
    K sample[kSample];
    unroll<kSample>([&](int i) MYLIB_LAMBDA {
      sample[i] = keys[count * ((i * 256) + (i * i * 157 % 256)) >> 12];
    });
    return sample[Standings<K, kSample>(sample, kSample).place_of(rank)];
  }
};

}  // namespace MYLIB_ISA
}  // namespace mylib::order
