// Moves rows of any number of bytes, by a list or by a mask.
#include "mylib/index/kernels/pairs.h"
#include "mylib/simd/bytes.h"
#include "mylib/simd/compress.h"
#include "mylib/simd/widen.h"

namespace mylib::index {
namespace {

template <int N>
MYLIB_INLINE void move_piece(char* to, const char* from) {
  constexpr int kPart = std::min(N, kVectorBytes);
  unroll<N / kPart>([&](int64_t k) MYLIB_LAMBDA {
    store(to + (k * kPart), load<Bytes<kPart>>(from + (k * kPart)));
  });
}

// Needs a cache line or more. The last piece overlaps the one before it.
MYLIB_INLINE void move_long(char* to, const char* from, int64_t bytes) {
  for (int64_t at = 0; at < bytes - kCacheLine; at += kCacheLine)
    move_piece<kCacheLine>(to + at, from + at);
  move_piece<kCacheLine>(to + (bytes - kCacheLine), from + (bytes - kCacheLine));
}

// Calls f(bytes, move), where move(to, from) copies a row: as one piece of a power of two, or as
// two that overlap. For one piece, `bytes` is a constant.
template <int N = 1, class F>
MYLIB_INLINE void with_mover(int64_t bytes, F f) {
  if (bytes == N) {
    f(std::integral_constant<int64_t, N>(),
      [](char* to, const char* from) MYLIB_LAMBDA { move_piece<N>(to, from); });
  } else if constexpr (N == kCacheLine) {
    f(bytes, [bytes](char* to, const char* from) MYLIB_LAMBDA { move_long(to, from, bytes); });
  } else if (N > 1 && bytes < int64_t{2} * N) {
    f(bytes, [last = bytes - N](char* to, const char* from) MYLIB_LAMBDA {
      move_piece<N>(to, from);
      move_piece<N>(to + last, from + last);
    });
  } else {
    with_mover<2 * N>(bytes, f);
  }
}

template <bool Writes>
MYLIB_INLINE auto directed(auto move) {
  return [move](char* in_table, char* item)
             MYLIB_LAMBDA { Writes ? move(in_table, item) : move(item, in_table); };
}

// Collects single elements in a vector, and leaves the last few pairs. A core can hold only so many
// stores that wait for a load, so with fewer of them it has more loads under way.
template <class T>
MYLIB_INLINE bool read_in_vectors(Pairs& pairs) {
  using V = Vec<T, detail::kNarrowestVector / sizeof(T)>;
  const NamedRows table = pairs.table;  // Copies, which no store can alias.
  char* const items = pairs.items.data;
  const int64_t count = pairs.count - (pairs.count % kLanesOf<V>);
#pragma GCC unroll 2
  for (int64_t i = 0; i < count; i += kLanesOf<V>) {
    V some{};
#pragma GCC unroll 16
    for (int k = 0; k < kLanesOf<V>; ++k) {
      const auto read = [&](char* row) MYLIB_LAMBDA { some[k] = load<T>(row); };
      if (!with_row(table, table.indices[i + k], read)) return false;
    }
    store(items + (i * sizeof(T)), some);
  }
  pairs.table.indices += count;
  pairs.items.data += count * sizeof(T);
  pairs.count -= count;
  return true;
}

// Whether `bytes` of this type are a constant that a lane has room for.
template <class Size>
constexpr bool kIsLane = false;
template <int64_t N>
constexpr bool kIsLane<std::integral_constant<int64_t, N>> = N <= int64_t{sizeof(uint64_t)};

template <bool Writes>
bool move_pairs(const Pairs& all, int64_t item_size) {
  Pairs pairs = all;
  bool in_range = true;
  with_mover(pairs.width * item_size, [&](auto bytes, auto move) MYLIB_LAMBDA {
    if constexpr (!Writes && kIsLane<decltype(bytes)>) {
      if (pairs.items.offsets == nullptr && pairs.items.step == bytes)
        in_range = read_in_vectors<Unsigned<decltype(bytes)::value>>(pairs);
    }
    in_range = in_range && for_each_pair(pairs, bytes, bytes, directed<Writes>(move));
  });
  return in_range;
}

constexpr int kWord = 64;  // The rows that one word of marks stands for.

// A bit for each of the next bytes of a mask, of which `left` exist.
MYLIB_INLINE uint64_t marks_at(const char* mask, int64_t left) {
  using V = Vec<int8_t>;
  std::array<char, kWord> padded;
  if (left < kWord) [[unlikely]] {
    padded = {};
    mask = static_cast<const char*>(std::memcpy(padded.data(), mask, left));
  }
  uint64_t marks = 0;
  unroll<kWord / kVectorBytes>([&](int64_t k) MYLIB_LAMBDA {
    marks |= bits_less(as<V>(load<V>(mask + (k * kVectorBytes)) != 0), V{}) << (k * kVectorBytes);
  });
  return marks;
}

int64_t count_marks(const char* mask, int64_t count) {
  int64_t total = 0;
  for (int64_t i = 0; i < count; i += kWord) total += std::popcount(marks_at(mask + i, count - i));
  return total;
}

// Packs the marked ones of kWord dense elements, in lanes of 4 bytes or more. It may write as many.
template <class T>
MYLIB_INLINE void pack_word(char* to, const char* from, uint64_t marks) {
  using V = std::conditional_t<sizeof(T) == sizeof(uint64_t), Vec<uint64_t>, Words>;
  prefetch<kWord * sizeof(T)>(from, kPrefetchDistance);
#pragma GCC unroll 8
  for (int lane = 0; lane < kWord; lane += kLanesOf<V>) {
    const uint64_t bits = (marks >> lane) & low_bits(kLanesOf<V>);
    const V packed = compress(load_as<V, T>(from + (lane * sizeof(T))), bits);
    if constexpr (sizeof(T) == sizeof(uint16_t)) {
      store_low_halves(to, packed);
    } else {
      store_as<T>(to, packed);
    }
    to += std::popcount(bits) * sizeof(T);
  }
}

template <bool Writes>
void move_marked(const Marked& arguments) {
  constexpr int kFewMarks = 8;    // One by one, these are quicker than all vectors of a word.
  const Marked rows = arguments;  // A copy, which no store can alias.
  const bool is_dense = rows.table.offsets == nullptr && rows.table.step == rows.bytes;
  with_mover(rows.bytes, [&](auto bytes, auto move) MYLIB_LAMBDA {
    const auto move_row = directed<Writes>(move);
    int64_t done = 0;
    for (int64_t first = 0; first < rows.count; first += kWord) {
      uint64_t marks = marks_at(rows.mask + first, rows.count - first);
      char* packed = rows.items.data + (rows.are_packed ? done * bytes : 0);
      char* dense = rows.table.data + (is_dense ? first * bytes : 0);
      const bool has_room = std::min(rows.count - first, rows.most - done) >= kWord;
      const int marked = std::popcount(marks);
      done += marked;
      if (done > rows.most) return;
      if (!is_dense || !rows.are_packed) {
        for (; marks != 0; marks &= marks - 1, packed += rows.are_packed ? bytes : 0) {
          const int64_t i = first + std::countr_zero(marks);
          move_row(rows.table.data + offset_of(rows.table, i),
                   rows.are_packed ? packed : rows.items.data + offset_of(rows.items, i));
        }
        continue;
      }
      if (marked == kWord) {
        move_long(Writes ? dense : packed, Writes ? packed : dense, kWord * bytes);
        continue;
      }
      if constexpr (!Writes && kIsLane<decltype(bytes)>) {
        if (has_room && marked > kFewMarks) {
          pack_word<Unsigned<decltype(bytes)::value>>(packed, dense, marks);
          continue;
        }
      }
      for (; marks != 0; marks &= marks - 1, packed += bytes)
        move_row(dense + (std::countr_zero(marks) * bytes), packed);
    }
  });
}

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(MoveKernels, kMoveKernels){
    move_pairs<false>, move_pairs<true>, count_marks, move_marked<false>, move_marked<true>};

}  // namespace mylib::index
