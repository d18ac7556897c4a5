// Sorting, of keys that are all in one array.
#include <numeric>

#include "mylib/order/kernels/bitonic.h"
#include "mylib/order/kernels/kernels.h"
#include "mylib/order/kernels/partition.h"

namespace mylib::order {
namespace {

template <class K>
void sort_part(Part<K> part) {
  while (part.count > kMostInRegisters<K> && part.low < part.high) sort_part(part.cut(kSample / 2));
  if (part.count > 1 && part.low < part.high) sort_in_registers(part.keys, part.count);
}

template <class K>
void sort(K* keys, int64_t count) {
  sort_part(Part<K>{keys, count});
}

template <class K>
int64_t halve(K* keys, int64_t count) {
  return count - Part<K>{keys, count}.cut(kSample / 2).count;
}

// All bits are set for a negative key.
template <class K>
MYLIB_INLINE K sign_of(K key) {
  return key >> std::numeric_limits<K>::digits;
}

template <class K>
MYLIB_INLINE Spread<K> spread_of(int64_t count, auto key_at) {
  using U = std::make_unsigned_t<K>;
  const auto gap_below = [](K key) MYLIB_LAMBDA { return static_cast<U>(key ^ sign_of(key)) - 1; };
  K least = key_at(0);
  K greatest = least;
  U gap = gap_below(least);
  K falls = 0;
  for (int64_t i = 1; i < count; ++i) {
    const K key = key_at(i);
    least = std::min(least, key);
    greatest = std::max(greatest, key);
    gap = std::min(gap, gap_below(key));
    falls |= key < key_at(i - 1) ? 1 : 0;
  }
  return {least, greatest, gap, falls == 0};
}

template <class K>
Spread<K> survey(const K* keys, int64_t count) {
  return spread_of<K>(count, [keys](int64_t i) MYLIB_LAMBDA { return keys[i]; });
}

// Gives each key of a spread a digit of so many bits, which is no less than that of a lesser key.
template <class K>
class Scale {
  using U = std::make_unsigned_t<K>;

 public:
  MYLIB_INLINE Scale(const Spread<K>& spread, int bits)
      : gap_(std::min<U>(spread.gap, std::numeric_limits<K>::max())),
        origin_(close_gap(spread.least)),
        shift_(std::max(
            static_cast<int>(std::bit_width(close_gap(spread.greatest) - origin_)) - bits, 0)) {}

  MYLIB_INLINE U operator()(K key) const { return (close_gap(key) - origin_) >> shift_; }
  // Whether different keys have different digits.
  MYLIB_INLINE bool is_exact() const { return shift_ == 0; }

 private:
  MYLIB_INLINE U close_gap(K key) const {
    return (std::max<K>(key ^ sign_of(key), gap_) - gap_) ^ sign_of(key);
  }

  K gap_;
  U origin_;
  int shift_;
};

template <class K>
void digits(uint16_t* to, const K* keys, int64_t count, const Spread<K>& spread, int bits) {
  const Scale<K> scale(spread, bits);
  const auto mask = static_cast<K>(low_bits(bits));
  for (int64_t i = 0; i < count; ++i) to[i] = scale(keys[i]) & mask;
}

// Sorts numbers that have a place in their low bits, and its key's digit above. Those whose digits
// are the same, as few are, are sorted again among themselves.
template <class K, class Entry>
class Packing {
  using U = std::make_unsigned_t<Entry>;
  using V = Vec<Entry>;

 public:
  Packing(const K* keys, int64_t last_place)
      : keys_(keys),
        place_bits_(std::bit_width(static_cast<uint64_t>(last_place))),
        place_mask_(static_cast<Entry>(low_bits(place_bits_))) {}

  // Needs place_at to ascend. Returns false, and writes nothing, if its keys do too.
  MYLIB_INLINE bool sort(Entry* entries, int64_t count, auto place_at) const {
    const auto key_at = [&, keys = keys_](int64_t i) MYLIB_LAMBDA { return keys[place_at(i)]; };
    const Spread<K> spread = spread_of<K>(count, key_at);
    if (spread.in_order) return false;
    const int bits = place_bits_;
    const Scale<K> scale(spread, std::numeric_limits<U>::digits - bits);
    for (int64_t i = 0; i < count; ++i) {
      entries[i] = ((static_cast<U>(scale(key_at(i))) << bits) | static_cast<U>(place_at(i))) ^
                   std::numeric_limits<Entry>::min();
    }
    sort_part(Part<Entry>{entries, count});
    if (!scale.is_exact()) settle_ties(entries, count);
    return true;
  }

  MYLIB_INLINE void unpack(auto* places, const Entry* entries, int64_t count) const {
    const Entry mask = place_mask_;
    for (int64_t i = 0; i < count; ++i) places[i] = entries[i] & mask;
  }

 private:
  // Bit i says whether entry i has the digit of the next. Needs count > 0.
  MYLIB_INLINE uint64_t ties_among(const Entry* entries, int64_t count) const {
    uint64_t bits = 0;
    for (int64_t i = 0; i < std::min<int64_t>(count, 64); i += kLanesOf<V>) {
      const V own = load<V>(entries + i) | place_mask_;
      bits |= bits_less(own, load<V>(entries + i + 1)) << i;
    }
    return ~bits & low_bits(count - 1);
  }

  // Most ties are in order already, since their keys are equal too.
  void settle_ties(Entry* entries, int64_t count) const {
    for (int64_t start = 0, done = 0; start < count; start = std::max(start + 64, done)) {
      uint64_t falls = 0;
      for (uint64_t ties = ties_among(entries + start, count - start); ties != 0;
           ties &= ties - 1) {
        const Entry* pair = entries + start + std::countr_zero(ties);
        falls |= key_of(pair[1]) < key_of(pair[0]) ? ties & -ties : 0;
      }
      for (; falls != 0; falls &= ~low_bits(done - start)) {
        int64_t first = start + std::countr_zero(falls);
        int64_t last = first + 2;
        const Entry own = entries[first];
        while (first > done && entries[first - 1] >= (own & ~place_mask_)) --first;
        while (last < count && entries[last] <= (own | place_mask_)) ++last;
        sort_run(entries + first, last - first);
        done = last;
      }
    }
  }

  MYLIB_INLINE void sort_run(Entry* run, int64_t count) const {
    if (count > 2) return sort_longer_run(run, count);
    std::swap(run[0], run[1]);
  }

  [[gnu::noinline]] void sort_longer_run(Entry* run, int64_t count) const {
    constexpr int64_t kFew = 8;
    if (count > kFew) {
      sort(run, count, [run, mask = place_mask_](int64_t i) MYLIB_LAMBDA { return run[i] & mask; });
      return;
    }
    for (int64_t i = 1; i < count; ++i) {
      for (int64_t j = i; j > 0 && key_of(run[j]) < key_of(run[j - 1]); --j)
        std::swap(run[j], run[j - 1]);
    }
  }

  MYLIB_INLINE K key_of(Entry entry) const { return keys_[entry & place_mask_]; }

  const K* keys_;
  int place_bits_;
  Entry place_mask_;
};

template <class K>
bool arrange(int32_t* places, const K* keys, int64_t count) {
  const Packing<K, int32_t> packing(keys, count - 1);
  if (!packing.sort(places, count, [](int64_t i) MYLIB_LAMBDA { return i; })) return false;
  packing.unpack(places, places, count);
  return true;
}

template <class K>
void order(int64_t* places, int64_t count, const K* keys) {
  if (count < 2) return;
  const auto sort_in = [&]<class Entry>(Entry* entries) {
    const Packing<K, Entry> packing(keys, places[count - 1]);
    if (packing.sort(entries, count, [places](int64_t i) MYLIB_LAMBDA { return places[i]; }))
      packing.unpack(places, entries, count);
  };
  if (places[count - 1] >= kMostArranged) return sort_in(places);
  int32_t entries[kMostArranged + kPadding];
  sort_in(entries);
}

template <class K>
constexpr SortKernels<K> kOwn{sort<K>, halve<K>, survey<K>, digits<K>, arrange<K>, order<K>};

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(PerKey<SortKernels>, kSortKernels){kOwn<int32_t>, kOwn<int64_t>};

}  // namespace mylib::order
