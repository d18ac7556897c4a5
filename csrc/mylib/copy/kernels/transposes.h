// Kernels that turn dense columns into dense rows. They go down a band of columns, a strip at a
// time, and a strip is as high as 16 bytes of a column.
#pragma once

#include <algorithm>
#include <bit>
#include <utility>

#include "mylib/copy/kernels/buffered.h"
#include "mylib/simd/transpose.h"

namespace mylib::copy {
inline namespace MYLIB_ISA {

// Gives `four`, then the address `pitch` after that, and so on. One pointer serves four of them.
// Unless its origin is hidden, g++ keeps one for each, on the stack.
template <class Pointer>
struct EvenWalk {
  Pointer four;
  int64_t pitch;
  int taken = 0;

  MYLIB_INLINE Pointer operator()() {
    if (taken == 4) four += std::exchange(taken, 0) * pitch;
    if (taken == 0) asm("" : "+r"(four));
    return four + (taken++ * pitch);
  }
};

// Gives address_of(0), then address_of(1), and so on.
template <class AddressOf>
struct ListedWalk {
  AddressOf address_of;
  int taken = 0;

  MYLIB_INLINE auto operator()() { return address_of(taken++); }
};

// Pixels of Size bytes, in vectors of Width. Those of 3, 6 and 12 bytes are spread over lanes of 4,
// 8 and 16, so a piece holds 12 bytes of them.
template <int Size, int Width>
class Strips {
  static constexpr int kLane = std::bit_ceil(unsigned{Size});
  static constexpr int kSide = kNarrowestVector / kLane;
  static constexpr int kSpare = kNarrowestVector - (kSide * Size);
  static constexpr int64_t kBand = band_of(Size);
  using V = Vec<Unsigned<kLane>, Width / sizeof(Unsigned<kLane>)>;
  using Square = std::array<V, kSide>;

 public:
  static constexpr int64_t kLeastWidth = Width / kLane;
  // A piece has its spare bytes at one end or the other, and they too must be in the column.
  static constexpr int64_t kLeastHeight = (kNarrowestVector + Size - 1) / Size;

  // `block.from` is the lowest address of the first column, also if the columns are reversed.
  // Listed serves any columns and rows, and else neither may be listed.
  template <bool Listed>
  static void turn(const BlockCopy& copy, Block block) {
    const int64_t width = block.size[0];
    for_each_tile(copy, block, [&](char* to, const char* from) MYLIB_LAMBDA {
      int64_t i = 0;
      if constexpr (Width == kVectorBytes) {
        for (; ((i + kBand) * Size) + kSpare <= width * Size; i += kBand)
          go_down<kBand, /*Exact=*/false, Listed>(copy, to, from, i, block.size[1]);
      }
      for (; i < width; i += kLeastWidth) {
        go_down<kLeastWidth, /*Exact=*/true, Listed>(
            copy, to, from, std::min(i, width - kLeastWidth), block.size[1]);
      }
    });
  }

 private:
  // So many columns from `first` on, from top to bottom.
  template <int Columns, bool Exact, bool Listed>
  MYLIB_INLINE static void go_down(const BlockCopy& copy, char* to, const char* from, int64_t first,
                                   int64_t height) {
    const Starts rows = copy.rows;
    const int64_t direction = rows.stride[1] < 0 ? -1 : 1;
    const int64_t column_pitch = copy.columns.stride[1];
    const Offsets ahead = copy.ahead;
    std::array<int64_t, Listed ? Columns : 0> listed{};
    for (size_t i = 0; i < listed.size(); ++i) listed[i] = copy.columns[first + i][1];
    if (!Listed) from += first * column_pitch;
    to += first * Size;

    const auto columns_from = [&](const char* strip, int64_t i) MYLIB_LAMBDA {
      if constexpr (Listed) {
        const auto column = [&listed, strip, i](int k)
                                MYLIB_LAMBDA { return strip + listed[i + k]; };
        return ListedWalk<decltype(column)>{column};
      } else {
        return EvenWalk<const char*>{strip + (i * column_pitch), column_pitch};
      }
    };
    const auto rows_from = [&](int64_t j, int64_t at) MYLIB_LAMBDA {
      if constexpr (Listed) {
        const auto row = [=](int k) MYLIB_LAMBDA { return to + at + rows[j + (k * direction)][0]; };
        return ListedWalk<decltype(row)>{row};
      } else {
        return EvenWalk<char*>{to + at + (j * rows.stride[0]), direction * rows.stride[0]};
      }
    };
    // First the strips whose pieces end within the columns. Then the rest, which overlap them, and
    // have their spare bytes in front.
    int64_t j = 0;
    int64_t end = height - kLeastHeight;
    for (int skipped = 0; j < height; skipped = kSpare) {
      if (j > end) j = end = std::min(j, height - kSide);
      const auto spread =
          repeat_piece<Bytes<Width>>(kSpread.data()) + static_cast<uint8_t>(skipped);
      for (; j <= end; j += kSide) {
        const char* strip = from + (j * Size) - skipped;
        const int64_t row = direction < 0 ? height - 1 - j : j;
        if (ahead[0] != 0) {
          // The line in which the band starts has come with the one before.
          auto next_row = rows_from(row, ((Columns * Size) - 1) % kCacheLine);
          unroll<kSide>(
              [&](int) MYLIB_LAMBDA { prefetch<Columns * Size, kToL2>(next_row(), ahead[0]); });
        }
        // The four strips that share a line of each column also share the prefetching.
        if (ahead[1] != 0) {
          constexpr int kShare = (Columns + 3) / 4;
          auto next_column =
              columns_from(strip, static_cast<uint64_t>(j) / kSide * kShare % Columns);
          unroll<kShare>([&](int) MYLIB_LAMBDA { prefetch<1>(next_column(), ahead[1]); });
        }
        auto next_column = columns_from(strip, 0);
        unroll<Columns / kLeastWidth>([&](int64_t i) MYLIB_LAMBDA {
          store_square<Exact>(rows_from(row, i * kLeastWidth * Size),
                              load_square(next_column, spread));
        });
      }
    }
  }

  static constexpr auto mask_of(auto index) {
    std::array<uint8_t, kNarrowestVector> mask{};
    for (int i = 0; i < kNarrowestVector; ++i) mask[i] = index(i);
    return mask;
  }
  static constexpr auto kSpread =
      mask_of([](int i) { return (i / kLane * Size) + std::min(i % kLane, Size - 1); });
  static constexpr auto kPack =
      mask_of([](int i) { return ((i / Size * kLane) + (i % Size)) % kNarrowestVector; });

  MYLIB_INLINE static V shuffled(V v, Bytes<Width> mask) {
    return as<V>(shuffle_bytes<Width>(as<Bytes<Width>>(v), mask));
  }

  MYLIB_INLINE static Square load_square(auto& next_column, Bytes<Width> spread) {
    Square square{};
    unroll<kPiecesOf<V>>([&](int piece) MYLIB_LAMBDA {
      unroll<kSide>([&](int k) MYLIB_LAMBDA { load_piece(square[k], piece, next_column()); });
    });
    if constexpr (kSpare > 0)
      unroll<kSide>([&](int k) MYLIB_LAMBDA { square[k] = shuffled(square[k], spread); });
    if constexpr (kSide > 1) transpose_pieces(square);
    return square;
  }

  // The spare bytes of a piece land where the next one belongs. With Exact, the last has none.
  template <bool Exact>
  MYLIB_INLINE static void store_square(auto next_row, const Square& square) {
    constexpr int64_t kUsed = int64_t{kSide} * Size;
    constexpr int kLoose = kPiecesOf<V> - (Exact ? 1 : 0);
    unroll<kSide>([&](int k) MYLIB_LAMBDA {
      char* to = next_row();
      V v = square[k];
      if constexpr (kSpare == 0) {
        store(to, v);
      } else {
        if constexpr (kSide > 1) v = shuffled(v, repeat_piece<Bytes<Width>>(kPack.data()));
        unroll<kLoose>([&](int p) MYLIB_LAMBDA { store_piece(to + (p * kUsed), p, v); });
        if constexpr (Exact) {
          store(to + (kLoose * kUsed), as<Vec<uint64_t, Width / 8>>(v)[2 * kLoose]);
          store(to + (kLoose * kUsed) + 8, as<Vec<uint32_t, Width / 4>>(v)[(4 * kLoose) + 2]);
        }
      }
    });
  }
};

template <int Size, bool Listed>
void turn_in_strips(const BlockCopy& copy, Block block) {
  with_vector_or_piece(block.size[0] * std::bit_ceil(unsigned{Size}), [&]<int Width>() {
    Strips<Size, Width>::template turn<Listed>(copy, block);
  });
}

template <int Size, bool Listed>
void transpose(const BlockCopy& copy, Block block) {
  if (!copy.has_dense_columns || (copy.is_crowded && !is_lane(Size)))
    return turn_from_buffer(copy, block, turn_in_strips<Size, false>);
  if (copy.rows.stride[1] < 0) block.from -= (block.size[1] - 1) * Size;
  if constexpr (is_lane(Size)) {
    if (copy.is_crowded && TwoSteps<Size>::serves(block.size))
      return TwoSteps<Size>::turn(copy, block);
  }
  turn_in_strips<Size, Listed>(copy, block);
}

// For dense rows. Null if the pixel has another size, or the tile is too small.
inline BlockCopy::Kernel choose_transposition(const BlockCopy& copy) {
  BlockCopy::Kernel kernel = nullptr;
  const auto consider = [&]<int Size>() {
    using Narrowest = Strips<Size, kNarrowestVector>;
    if (copy.tile.pixel.size != Size || copy.least[0] < Narrowest::kLeastWidth ||
        copy.least[1] < Narrowest::kLeastHeight) {
      return;
    }
    if (copy.columns.list == nullptr && copy.rows.list == nullptr) {
      kernel = transpose<Size, false>;
    } else if constexpr (is_lane(Size)) {
      kernel = transpose<Size, true>;
    }
  };
  [&]<int... Size>(std::integer_sequence<int, Size...>) {
    (consider.template operator()<Size>(), ...);
  }(std::conditional_t<kFastByteShuffle, std::integer_sequence<int, 1, 2, 3, 4, 6, 8, 12, 16>,
                       std::integer_sequence<int, 1, 2, 4, 8, 16>>());
  return kernel;
}

}  // namespace MYLIB_ISA
}  // namespace mylib::copy
