// Turning rows into lanes, in registers. The hardware moves lanes cheaply only within a piece of 16
// bytes, so wider vectors do the same in each of their pieces.
#pragma once

#include <array>

#include "mylib/simd/bytes.h"
#include "mylib/simd/isa.h"
#include "mylib/simd/math.h"

namespace mylib {
inline namespace MYLIB_ISA {

using detail::kNarrowestVector;

// As many vectors as a piece has lanes.
template <class V>
using Square = std::array<V, kNarrowestVector / sizeof(LaneOf<V>)>;

// Within each piece, deals the lanes of N vectors out in turn: the first of each, then the second
// of each. In a Square, lane i of vector k so changes places with lane k of vector i.
template <class V, size_t N>
MYLIB_INLINE void transpose_pieces(std::array<V, N>& vectors) {
  constexpr int kSide = std::tuple_size_v<Square<V>>;
  const auto zip = []<int Half>(V a, V b) MYLIB_LAMBDA {
    return [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
      return __builtin_shufflevector(
          a, b,
          ((I / kSide * kSide) + ((I % kSide + Half * kSide) / 2) + (I % 2 * kLanesOf<V>))...);
    }(std::make_integer_sequence<int, kLanesOf<V>>());
  };
  unroll<__builtin_ctz(N)>([&](int) MYLIB_LAMBDA {
    const std::array<V, N> old = vectors;
    unroll<N / 2>([&](int k) MYLIB_LAMBDA {
      vectors[2 * k] = zip.template operator()<0>(old[k], old[k + (N / 2)]);
      vectors[(2 * k) + 1] = zip.template operator()<1>(old[k], old[k + (N / 2)]);
    });
  });
}

// Of a whole vector, or of one piece alone.
template <class V>
inline constexpr int kPiecesOf = sizeof(V) / kNarrowestVector;

// Replaces a piece of v. Needs the pieces to come in order, since the first one unsets the rest.
template <class V>
MYLIB_INLINE void load_piece(V& v, [[maybe_unused]] int piece, const char* from) {
  if constexpr (kPiecesOf<V> == 1) {
    v = load<V>(from);
  } else {
#if defined(MYLIB_ISA_AVX512)
    const auto bytes = load<__m128i>(from);
    if (piece == 0) v = as<V>(_mm512_castsi128_si512(bytes));
    if (piece == 1) v = as<V>(_mm512_inserti32x4(as<__m512i>(v), bytes, 1));
    if (piece == 2) v = as<V>(_mm512_inserti32x4(as<__m512i>(v), bytes, 2));
    if (piece == 3) v = as<V>(_mm512_inserti32x4(as<__m512i>(v), bytes, 3));
#elif defined(MYLIB_ISA_AVX2)
    const auto bytes = load<__m128i>(from);
    v = as<V>(piece == 0 ? _mm256_castsi128_si256(bytes)
                         : _mm256_inserti128_si256(as<__m256i>(v), bytes, 1));
#endif
  }
}

// The same piece all over.
template <class V>
MYLIB_INLINE V repeat_piece(const void* from) {
  V v{};
  unroll<kPiecesOf<V>>([&](int piece)
                           MYLIB_LAMBDA { load_piece(v, piece, static_cast<const char*>(from)); });
  return v;
}

template <class V>
MYLIB_INLINE void store_piece(char* to, [[maybe_unused]] int piece, V v) {
  if constexpr (kPiecesOf<V> == 1) {
    store(to, v);
  } else {
#if defined(MYLIB_ISA_AVX512)
    if (piece == 0) store(to, _mm512_castsi512_si128(as<__m512i>(v)));
    if (piece == 1) store(to, _mm512_extracti32x4_epi32(as<__m512i>(v), 1));
    if (piece == 2) store(to, _mm512_extracti32x4_epi32(as<__m512i>(v), 2));
    if (piece == 3) store(to, _mm512_extracti32x4_epi32(as<__m512i>(v), 3));
#elif defined(MYLIB_ISA_AVX2)
    store(to, piece == 0 ? _mm256_castsi256_si128(as<__m256i>(v))
                         : _mm256_extracti128_si256(as<__m256i>(v), 1));
#endif
  }
}

// Calls f(k, piece, row) for as many rows as V has lanes: the place of each in a Square.
template <class V, class Pointer, class F>
MYLIB_INLINE void for_each_piece(Pointer rows, int64_t stride, F f) {
  constexpr int kSide = std::tuple_size_v<Square<V>>;
  unroll<kPiecesOf<V>>([&](int piece) MYLIB_LAMBDA {
    // Hides where the pointer came from. Otherwise g++ keeps one for each row, on the stack.
    asm("" : "+r"(rows));
    unroll<kSide>([&](int k) MYLIB_LAMBDA { f(k, piece, rows + (k * stride)); });
    rows += kSide * stride;
  });
}

// Reads a piece of as many rows as V has lanes. Lane i of vector k is lane k of row i's piece.
template <class V>
MYLIB_INLINE Square<V> split_rows(const char* from, int64_t stride) {
  Square<V> square{};
  for_each_piece<V>(from, stride, [&](int k, int piece, const char* row) MYLIB_LAMBDA {
    load_piece(square[k], piece, row);
  });
  transpose_pieces<V>(square);
  return square;
}

// The inverse of split_rows.
template <class V>
MYLIB_INLINE void join_rows(char* to, int64_t stride, Square<V> square) {
  transpose_pieces<V>(square);
  for_each_piece<V>(to, stride, [&](int k, int piece, char* row) MYLIB_LAMBDA {
    store_piece(row, piece, square[k]);
  });
}

// Rows of bytes so close together that a piece holds four of them.
class PackedRows {
  using Words = Vec<uint32_t>;

 public:
  static constexpr bool serves(int64_t stride) { return stride <= 4; }

  MYLIB_INLINE explicit PackedRows(int64_t stride)
      : stride_(stride),
        by_row_(as<Bytes<>>(((iota<Words>() & 3) * static_cast<uint32_t>(stride * 0x01010101)) +
                            0x03020100)),
        by_column_(as<Bytes<>>(((iota<Words>() & 3) * 0x01010101) +
                               static_cast<uint32_t>(stride * 0x03020100))) {}

  // Word i is the first four bytes of row i.
  MYLIB_INLINE Words first_words(const char* from) const {
    Bytes<> rows{};
    unroll<kPiecesOf<Words>>(
        [&](int piece) MYLIB_LAMBDA { load_piece(rows, piece, from + (4 * stride_ * piece)); });
    return as<Words>(shuffle_bytes<kVectorBytes>(rows, by_row_));
  }

  // Byte i of vector k is byte k of row i.
  MYLIB_INLINE Square<Words> columns(const char* from) const {
    Square<Words> square{};
    for_each_piece<Words>(from, 4 * stride_, [&](int k, int piece, const char* rows) MYLIB_LAMBDA {
      load_piece(square[k], piece, rows);
    });
    unroll<4>([&](int k) MYLIB_LAMBDA {
      square[k] = as<Words>(shuffle_bytes<kVectorBytes>(as<Bytes<>>(square[k]), by_column_));
    });
    transpose_pieces<Words>(square);
    return square;
  }

 private:
  int64_t stride_;
  Bytes<> by_row_;
  Bytes<> by_column_;
};

// Word i of the result is word index[i] of v, whatever the size of v's lanes.
template <class V>
MYLIB_INLINE V pick_words(V v, Vec<uint32_t> index) {
#if defined(MYLIB_ISA_AVX512)
  return as<V>(_mm512_permutexvar_epi32(as<__m512i>(index), as<__m512i>(v)));
#elif defined(MYLIB_ISA_AVX2)
  return as<V>(_mm256_permutevar8x32_epi32(as<__m256i>(v), as<__m256i>(index)));
#else
  const auto words = as<Vec<uint32_t>>(v);
  return as<V>(Vec<uint32_t>{words[index[0]], words[index[1]], words[index[2]], words[index[3]]});
#endif
}

}  // namespace MYLIB_ISA
}  // namespace mylib
