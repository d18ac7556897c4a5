// From elements to marks, a bit for each, and from marks to places.
#include <algorithm>

#include "mylib/order/kernels/kernels.h"
#include "mylib/simd/compress.h"
#include "mylib/simd/prefetch.h"
#include "mylib/simd/widen.h"

namespace mylib::order {
namespace {

template <class T, bool Floating>
int64_t mark_as(uint64_t* marks, const char* elements, int64_t count, const Interval& interval) {
  using V = Vec<T>;
  using Bits = BitsOf<V>;
  constexpr int64_t kSize = sizeof(T);
  // Moving `low` to the least integer leaves one comparison.
  const auto shift = splat<Bits>(std::numeric_limits<T>::min()) - splat<Bits>(interval.low);
  const auto limit = as<V>(splat<Bits>(interval.high) + shift);
  const auto word_at = [&](const char* from) MYLIB_LAMBDA {
    uint64_t outside = 0;
#pragma GCC unroll 8
    for (int lane = 0; lane < kMarksPerWord; lane += kLanesOf<V>) {
      V v = load<V>(from + (lane * kSize));
      if constexpr (Floating) v ^= (v < 0) & highest<V>();
      outside |= bits_less(limit, as<V>(as<Bits>(v) + shift)) << lane;
    }
    return ~outside;
  };

  const int64_t whole = count / kMarksPerWord;
  int64_t total = 0;
  for (int64_t i = 0; i < whole; ++i) {
    const char* from = elements + (i * kMarksPerWord * kSize);
    prefetch<kMarksPerWord * kSize>(from, kPrefetchDistance);
    marks[i] = word_at(from);
    total += std::popcount(marks[i]);
  }
  const int64_t rest = count % kMarksPerWord;
  if (rest == 0) return total;
  if (whole > 0) {
    marks[whole] = word_at(elements + ((count - kMarksPerWord) * kSize)) >> (kMarksPerWord - rest);
  } else {
    char padded[kMarksPerWord * kSize] = {};
    std::memcpy(padded, elements, count * kSize);
    marks[0] = word_at(padded) & low_bits(count);
  }
  return total + std::popcount(marks[whole]);
}

int64_t mark(uint64_t* marks, const char* elements, int64_t count, const Interval& interval) {
  static constexpr Mark* kBySize[][2] = {{mark_as<int8_t, false>, nullptr},
                                         {mark_as<int16_t, false>, mark_as<int16_t, true>},
                                         {mark_as<int32_t, false>, mark_as<int32_t, true>},
                                         {mark_as<int64_t, false>, mark_as<int64_t, true>}};
  const int size = std::countr_zero(static_cast<uint64_t>(interval.item_size));
  return kBySize[size][interval.floating ? 1 : 0](marks, elements, count, interval);
}

int64_t place_after(const uint64_t* marks, int64_t skip) {
  int64_t i = 0;
  for (; std::popcount(marks[i]) <= skip; ++i) skip -= std::popcount(marks[i]);
  uint64_t word = marks[i];
  for (; skip > 0; --skip) word &= word - 1;
  return (i * kMarksPerWord) + std::countr_zero(word);
}

// Sparse marks would have a branch on each word guessed wrong. So the words that have any are first
// picked out without one, and each of those then gets a few places written, needed or not.
template <class T>
int64_t list(T* places, const uint64_t* marks, int64_t words, int64_t first) {
  const T* const front = places;
  using V = Vec<T>;
  constexpr int64_t kBatch = 256;
  constexpr int kFew = 4;
  for (int64_t start = 0; start < words; start += kBatch) {
    uint8_t used[kBatch];
    int64_t count = 0;
    for (int64_t i = 0; i < std::min(kBatch, words - start); ++i) {
      used[count] = i;
      count += marks[start + i] != 0 ? 1 : 0;
    }
    for (int64_t i = 0; i < count; ++i) {
      uint64_t word = marks[start + used[i]];
      const int64_t base = first + ((start + used[i]) * kMarksPerWord);
      const int set = std::popcount(word);
      if (set <= kFew) {
        unroll<kFew>([&](int k) MYLIB_LAMBDA {
          places[k] = base + std::countr_zero(word | (uint64_t{1} << (kMarksPerWord - 1)));
          word &= word - 1;
        });
        places += set;
        continue;
      }
      V own = iota<V>() + splat<V>(base);
#pragma GCC unroll 8
      for (int lane = 0; lane < kMarksPerWord; lane += kLanesOf<V>, own += kLanesOf<V>)
        places = append_lanes(places, own, (word >> lane) & low_bits(kLanesOf<V>));
    }
  }
  return places - front;
}

// For each byte, how many bits are set below each of its own.
constexpr auto kSetBelow = [] {
  std::array<std::array<uint8_t, 8>, 256> table{};
  for (unsigned byte = 0; byte < table.size(); ++byte) {
    for (int bit = 0; bit < 8; ++bit) table[byte][bit] = std::popcount(byte & ((1U << bit) - 1));
  }
  return table;
}();

void count_before(int64_t* counts, const uint64_t* marks, int64_t count, int64_t first) {
  using V = Vec<int64_t>;
  const auto* bytes = reinterpret_cast<const uint8_t*>(marks);
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const uint8_t byte = bytes[i / 8];
    for (int64_t k = 0; k < 8; k += kLanesOf<V>)
      store(counts + i + k,
            first + load_as<V, uint8_t>(reinterpret_cast<const char*>(&kSetBelow[byte][k])));
    first += std::popcount(byte);
  }
  for (; i < count; ++i) counts[i] = first + kSetBelow[bytes[i / 8]][i % 8];
}

// No offset goes round a longer dimension twice, so its last kMostSpread places stand for it. Then
// all numbers are small enough for float32 to divide them.
void spread(int64_t* __restrict coordinates, int32_t* __restrict offsets, int64_t count,
            int64_t start, int64_t size) {
  const auto length = static_cast<int32_t>(std::min(size, kMostSpread));
  const auto near = static_cast<int32_t>(std::max<int64_t>(start - (size - length), 0));
  const int64_t far = start - near;
  const float inverse = 1.0F / static_cast<float>(length);
  // The result is written in short bursts, a dimension at a time, which the hardware does not
  // follow.
  constexpr int64_t kStep = 64;
  for (int64_t first = 0; first < count; first += kStep) {
    prefetch<kStep * sizeof(int64_t)>(coordinates + first, kPrefetchDistance);
    const int64_t end = std::min(first + kStep, count);
    for (int64_t i = first; i < end; ++i) {
      const int32_t place = near + offsets[i];
      const auto rounds = static_cast<int32_t>((static_cast<float>(place) + 0.5F) * inverse);
      coordinates[i] = (place - (rounds * length)) + (rounds == 0 ? far : 0);
      offsets[i] = rounds;
    }
  }
}

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(MarkKernels, kMarkKernels){mark,          place_after,  list<int64_t>,
                                                         list<int32_t>, count_before, spread};

}  // namespace mylib::order
