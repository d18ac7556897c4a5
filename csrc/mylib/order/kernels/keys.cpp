// Making keys, and the passes over them that take no decisions.
#include <algorithm>

#include "mylib/order/kernels/kernels.h"
#include "mylib/simd/compress.h"
#include "mylib/simd/prefetch.h"
#include "mylib/simd/widen.h"

namespace mylib::order {
namespace {

template <class K, class In>
int64_t encode_as(K* keys, const char* elements, int64_t count, Coding coding) {
  using V = Vec<K>;
  constexpr int64_t kLanes = kLanesOf<V>;
  constexpr int64_t kSize = sizeof(In);
  constexpr Type kType = type_of<In>();
  const V invert =
      splat<V>((is_shifted(kType) ? std::numeric_limits<K>::min() : 0) ^ -K{coding.descending});
  const V minus_zero = splat<V>(coding.zeros_tie ? 0 : -1);
  V nans{};
  const auto encode_vector = [&](K* to, const char* from, V fresh) MYLIB_LAMBDA {
    if constexpr (is_floating(kType)) {
      constexpr K kSign = K{1} << (8 * kSize - 1);
      const V bits = load_as<V, Unsigned<kSize>>(from);
      const V size = bits & ~kSign;
      const V infinity = splat<V>(infinity_bits(kType));
      const V key = size == bits ? size : minus_zero - size;
      store(to, (infinity < size ? infinity + 1 : key) ^ invert);
      nans = count_less(nans, infinity, size & fresh);
    } else {
      store(to, load_as<V, In>(from) ^ invert);
    }
  };

  int64_t i = 0;
#pragma GCC unroll 2
  for (; i + kLanes <= count; i += kLanes) {
    prefetch<1>(elements, (i * kSize) + kPrefetchDistance);
    encode_vector(keys + i, elements + (i * kSize), ~V{});
  }
  if (i == 0) {
    char padded[kLanes * kSize] = {};
    std::memcpy(padded, elements, count * kSize);
    encode_vector(keys, padded, ~V{});
  } else if (const int64_t last = count - kLanes; i < count) {
    encode_vector(keys + last, elements + (last * kSize), iota<V>() >= static_cast<K>(i - last));
  }
  return sum_lanes(nans);
}

template <class K>
int64_t encode(K* keys, const char* elements, int64_t count, Coding coding) {
  using Encode = int64_t (*)(K*, const char*, int64_t, Coding);
  static constexpr auto kTable = []<class... In>(std::tuple<In...>) {
    const auto entry = []<class T>(T) -> Encode {
      if constexpr ((sizeof(T) == 8) == (sizeof(K) == 8)) return encode_as<K, T>;
      return nullptr;
    };
    return std::array{entry(In{})...};
  }(Elements{});
  return kTable[index_of(coding.type)](keys, elements, count, coding);
}

template <class K>
void tally(Bracket<K>& bracket, const K* keys, int64_t count) {
  using V = Vec<K>;
  const V low = splat<V>(bracket.low);
  const V high = splat<V>(bracket.high);
  V below{};
  V above_low{};
  V above_high{};
  K* end = bracket.inside + bracket.kept;
  const auto add = [&](V v) MYLIB_LAMBDA {
    below = count_less(below, v, low);
    above_low = count_less(above_low, low, v);
    above_high = count_less(above_high, high, v);
    end = append_lanes(end, v, bits_less(low, v) & bits_less(v, high));
  };
  int64_t i = 0;
#pragma GCC unroll 2
  for (; i + kLanesOf<V> <= count; i += kLanesOf<V>) add(load<V>(keys + i));
  // A key that equals `low` counts in no lane.
  if (i < count) add(iota<V>() < static_cast<K>(count - i) ? load<V>(keys + i) : low);
  bracket.below += sum_lanes(below);
  bracket.through_low += count - sum_lanes(above_low);
  bracket.through_high += count - sum_lanes(above_high);
  bracket.kept = end - bracket.inside;
}

template <class K>
void fold(K* least, int64_t groups, const K* keys, int64_t count) {
  using V = Vec<K>;
  for (int64_t group = 0; group < groups; group += kLanesOf<V>) {
    V v = load<V>(keys + group);
    for (int64_t i = group + groups; i + kLanesOf<V> <= count; i += groups)
      v = minimum(v, load<V>(keys + i));
    store(least + group, v);
  }
}

template <class K>
void clamp(K* keys, int64_t count, K least, K greatest) {
  for (int64_t i = 0; i < count; ++i) keys[i] = std::min(std::max(keys[i], least), greatest);
}

template <class K>
int64_t mark_ends(uint64_t* marks, const K* keys, int64_t count, bool ends_row, K greatest_shared) {
  using V = Vec<K>;
  int64_t ends = 0;
  for (int64_t first = 0; first < count; first += kMarksPerWord) {
    uint64_t word = 0;
#pragma GCC unroll 8
    for (int64_t i = 0; i < kMarksPerWord; i += kLanesOf<V>) {
      const V own = load<V>(keys + first + i);
      const V next = load<V>(keys + first + i + 1);
      const auto greatest = splat<V>(greatest_shared);
      word |= (bits_less(own, next) | bits_less(minimum(next, greatest), own)) << i;
    }
    if (first + kMarksPerWord >= count)
      word = (word & low_bits(count - first)) | (uint64_t{ends_row} << (count - first - 1));
    marks[first / kMarksPerWord] = word;
    ends += std::popcount(word);
  }
  return ends;
}

template <class K>
constexpr KeyKernels<K> kOwn{encode<K>, tally<K>, fold<K>, clamp<K>, mark_ends<K>};

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(PerKey<KeyKernels>, kKeyKernels){kOwn<int32_t>, kOwn<int64_t>};

}  // namespace mylib::order
