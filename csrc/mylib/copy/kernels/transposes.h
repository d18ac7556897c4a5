// Kernels that turn dense columns into dense rows, a strip of rows at a time. A strip is as high as
// 16 bytes of a column.
#pragma once

#include <algorithm>
#include <bit>
#include <utility>

#include "mylib/copy/kernels/loops.h"
#include "mylib/simd/transpose.h"

namespace mylib::copy {
inline namespace MYLIB_ISA {

// A function that returns `first`, then the address `pitch` after that, and so on. One pointer
// serves four of them. Unless its origin is hidden, g++ keeps one for each, on the stack.
template <class Pointer>
MYLIB_INLINE auto walk(Pointer first, int64_t pitch) {
  return [four = first, pitch, taken = 0]() mutable MYLIB_LAMBDA {
    if (taken == 4) four += std::exchange(taken, 0) * pitch;
    if (taken == 0) asm("" : "+r"(four));
    return four + (taken++ * pitch);
  };
}

// The N rows that get pixels `first` and on of each column, counted from its lowest address.
template <int N>
MYLIB_INLINE std::array<char*, N> rows_of(const Starts& rows, char* to, int64_t first,
                                          int64_t height) {
  const int64_t direction = rows.stride[1] < 0 ? -1 : 1;
  if (direction < 0) first = height - 1 - first;
  std::array<char*, N> starts;
  if (rows.list != nullptr) {
    unroll<N>([&](int k) MYLIB_LAMBDA { starts[k] = to + rows.list[first + (k * direction)][0]; });
  } else {
    const int64_t pitch = rows.stride[0];
    unroll<N>([&](int k)
                  MYLIB_LAMBDA { starts[k] = to + (first * pitch) + (k * (direction * pitch)); });
  }
  return starts;
}

// Once for each cache line, as `at` goes along the rows a vector at a time.
template <class Pointer, size_t N>
MYLIB_INLINE void prefetch_rows(const std::array<Pointer, N>& rows, int64_t at, int64_t distance) {
  if ((at & (kCacheLine - 1)) >= kVectorBytes) return;
  unroll<N>([&](int k) MYLIB_LAMBDA { prefetch<1, kToL2>(rows[k], at + distance); });
}

// Pixels of Size bytes, in vectors of Width. Those of 3, 6 and 12 bytes are spread over lanes of 4,
// 8 and 16, so a piece holds 12 bytes of them.
template <int Size, int Width>
class Strips {
  static constexpr int kLane = std::bit_ceil(unsigned{Size});
  static constexpr int kSide = kNarrowestVector / kLane;
  static constexpr int kSpare = kNarrowestVector - (kSide * Size);
  using V = Vec<Unsigned<kLane>, Width / sizeof(Unsigned<kLane>)>;
  static constexpr int64_t kBand = band_of(Size);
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
    const int64_t row_pitch = direction * rows.stride[0];
    const int64_t column_pitch = copy.columns.stride[1];
    const Offsets ahead = copy.ahead;
    std::array<int64_t, Listed ? Columns : 0> listed{};
    for (size_t i = 0; i < listed.size(); ++i) listed[i] = copy.columns[first + i][1];
    if (!Listed) from += first * column_pitch;
    to += first * Size;

    const auto columns_from = [&](const char* strip, int64_t i) MYLIB_LAMBDA {
      if constexpr (Listed) {
        return [strip, next = &listed[i]]() mutable MYLIB_LAMBDA { return strip + *next++; };
      } else {
        return walk(strip + (i * column_pitch), column_pitch);
      }
    };
    const auto rows_from = [&](int64_t row, int64_t at) MYLIB_LAMBDA {
      if constexpr (Listed) {
        return [=]() mutable MYLIB_LAMBDA {
          return to + at + rows[std::exchange(row, row + direction)][0];
        };
      } else {
        return walk(to + at + (row * rows.stride[0]), row_pitch);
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
          auto next_row = rows_from(row, (Columns * Size) - 1);
          unroll<kSide>([&](int) MYLIB_LAMBDA { prefetch<1, kToL2>(next_row(), ahead[0]); });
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

inline constexpr int64_t kBufferBytes = int64_t{80} << 10;

// Room for `bytes` in an odd number of cache lines, which spreads runs over the sets of the cache.
MYLIB_INLINE int64_t spread_pitch(int64_t bytes) {
  return (((bytes + kCacheLine - 1) / kCacheLine) | 1) * kCacheLine;
}

// Covers `width` columns with calls of f(first, count), where each count is a multiple of `unit`
// from `least` to `most`. The last may overlap the one before it.
template <class F>
MYLIB_INLINE void for_each_part(int64_t width, int64_t unit, int64_t least, int64_t most, F f) {
  for (int64_t done = 0; done < width;) {
    const int64_t count = std::clamp((width - done) / unit * unit, std::min(least, width), most);
    const int64_t first = std::min(done, width - count);
    f(first, count);
    done = first + count;
  }
}

// A crowded tile takes two steps, each with at most four columns or rows in use, so that no pitch
// makes them push each other out of the cache. The first zips groups of columns into words, in a
// buffer. The second turns the words, and so has the rest of the shuffles.
template <int Size>
class TwoSteps {
  static constexpr int kGroup = std::min(4, kNarrowestVector / Size);
  static constexpr int kWord = kGroup * Size;
  static constexpr int kRows = kNarrowestVector / kWord;  // In a piece of the buffer.
  static constexpr int64_t kLanes = kVectorBytes / Size;
  static constexpr int64_t kZipped = int64_t{kGroup} * kVectorBytes;
  using Pixels = Vec<Unsigned<Size>>;
  using Words = Vec<Unsigned<kWord>>;

 public:
  static bool serves(const BlockSize& least) { return std::min(least[0], least[1]) >= kLanes; }

  static void turn(const BlockCopy& copy, Block block) {
    alignas(kCacheLine) char buffer[kBufferBytes];
    const int64_t width = block.size[0];
    const int64_t height = block.size[1];
    const int64_t pitch = spread_pitch((height + kLanes - 1) / kLanes * kZipped);
    const int64_t most = kBufferBytes / pitch * kGroup / kLanes * kLanes;
    for_each_tile(copy, block, [&](char* to, const char* from) MYLIB_LAMBDA {
      for_each_part(width, kGroup, kLanes, most, [&](int64_t first, int64_t count) MYLIB_LAMBDA {
        zip(from, copy.columns, first, count / kGroup, height * Size, buffer, pitch, copy.ahead[1]);
        turn_words(buffer, pitch, copy, to + (first * Size), count * Size, height);
      });
    });
  }

 private:
  // Each vector of a column goes into kGroup vectors. The last overlaps the one before it.
  MYLIB_INLINE static void zip(const char* from, const Starts starts, int64_t first, int64_t groups,
                               int64_t bytes, char* buffer, int64_t pitch, int64_t ahead) {
    for (int64_t group = 0; group < groups; ++group) {
      std::array<const char*, kGroup> columns;
      unroll<kGroup>(
          [&](int k) MYLIB_LAMBDA { columns[k] = from + starts[first + (group * kGroup) + k][1]; });
      char* to = buffer + (group * pitch);
      for (int64_t next = 0; next < bytes; next += kVectorBytes, to += kZipped) {
        const int64_t at = std::min(next, bytes - kVectorBytes);
        if (ahead != 0) prefetch_rows(columns, next, ahead);
        std::array<Pixels, kGroup> parts;
        unroll<kGroup>([&](int k) MYLIB_LAMBDA { parts[k] = load<Pixels>(columns[k] + at); });
        transpose_pieces(parts);
        unroll<kGroup>([&](int64_t k) MYLIB_LAMBDA { store(to + (k * kVectorBytes), parts[k]); });
      }
    }
  }

  static void turn_words(const char* buffer, int64_t pitch, const BlockCopy& copy, char* to,
                         int64_t bytes, int64_t height) {
    constexpr int64_t kSide = kNarrowestVector / Size;
    const Starts starts = copy.rows;
    const int64_t ahead = copy.ahead[0];
    const int64_t last = bytes - kVectorBytes;
    const int64_t whole = height - (height % kLanes);
    for (int64_t next = 0; next < height; next += kRows) {
      // The rows of the last vector, if it overlaps, have their place after the whole ones.
      const int64_t shift = next < whole ? 0 : whole + kLanes - height;
      const auto place = static_cast<uint64_t>(next + shift) / kRows * kRows;
      const char* strip = buffer + (place / kLanes * kZipped) +
                          (place % kSide / kRows * kVectorBytes) +
                          (place % kLanes / kSide * kNarrowestVector);
      const std::array rows =
          rows_of<kRows>(starts, to, static_cast<int64_t>(place) - shift, height);
      const auto move = [&](int64_t at, const char* from) MYLIB_LAMBDA {
        std::array<Words, kRows> words{};
        if constexpr (kRows == 1) {
          unroll<kPiecesOf<Words>>(
              [&](int p) MYLIB_LAMBDA { load_piece(words[0], p, from + (p * pitch)); });
        } else {
          words = split_rows<Words>(from, pitch);
        }
        unroll<kRows>([&](int k) MYLIB_LAMBDA { store(rows[k] + at, words[k]); });
      };
      const char* from = strip;
#pragma GCC unroll 2
      for (int64_t at = 0; at < last; at += kVectorBytes, from += kVectorBytes / kWord * pitch) {
        if (ahead != 0) prefetch_rows(rows, at, ahead);
        move(at, from);
      }
      move(last, strip + (last / kWord * pitch));
    }
  }
};

template <int Size, bool Listed>
void turn_in_strips(const BlockCopy& copy, Block block) {
  with_vector_or_piece(block.size[0] * std::bit_ceil(unsigned{Size}), [&]<int Width>() {
    Strips<Size, Width>::template turn<Listed>(copy, block);
  });
}

// Copies the columns to a buffer first, where they are dense and have a good pitch.
inline void turn_from_buffer(const BlockCopy& copy, Block block, BlockCopy::Kernel turn) {
  alignas(kCacheLine) char buffer[kBufferBytes];
  const int64_t size = copy.tile.pixel.size;
  const int64_t height = block.size[1];
  const int64_t pitch = spread_pitch(height * size);
  TileCopy columns{.pixel = copy.tile.pixel,
                   .to_stride = {size, pitch},
                   .from_stride = {copy.rows.stride[1], copy.columns.stride[1]},
                   .lookahead = copy.ahead[1]};
  choose_kernel(columns);
  const BlockCopy of_buffer{.tile = copy.tile,
                            .columns = {{size, pitch}},
                            .rows = {{copy.rows.stride[0], size}},
                            .tiles = {},
                            .ahead = {copy.rows.stride[1] < 0 ? -copy.ahead[0] : copy.ahead[0], 0}};
  for_each_tile(copy, block, [&](char* to, const char* from) {
    const int64_t least = (kNarrowestVector + size - 1) / size;
    for_each_part(block.size[0], 1, least, kBufferBytes / pitch, [&](int64_t first, int64_t count) {
      columns(buffer, from + (first * copy.columns.stride[1]), height, count);
      turn(of_buffer, {to + (first * size), buffer, {count, height, 1}});
    });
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
