// Kernels that turn dense columns into dense rows, a strip of rows at a time. A strip is as high as
// 16 bytes of a column.
#pragma once

#include <algorithm>
#include <bit>

#include "mylib/copy/kernels/block.h"
#include "mylib/copy/kernels/loops.h"
#include "mylib/simd/transpose.h"

namespace mylib::copy {
inline namespace MYLIB_ISA {

// The two ways to find columns. walk(from, i) gives a function that returns where column i starts,
// then column i + 1, and so on.
struct EvenColumns {
  int64_t pitch;

  explicit EvenColumns(int64_t bytes) : pitch(bytes) {}
  explicit EvenColumns(const BlockCopy& block) : pitch(block.tile.from_stride[0]) {}

  MYLIB_INLINE auto walk(const char* from, int64_t i) const {
    return [at = from + ((i - 1) * pitch), step = pitch]() mutable MYLIB_LAMBDA {
      at += step;
      // Hides where the pointer came from. Otherwise g++ keeps one for each column, on the stack.
      asm("" : "+r"(at));
      return at;
    };
  }
};

struct ListedColumns {
  const Offsets* list;

  explicit ListedColumns(const BlockCopy& block) : list(block.columns.data()) {}

  MYLIB_INLINE auto walk(const char* from, int64_t i) const {
    return [from, next = list + i]() mutable MYLIB_LAMBDA { return from + (*next++)[1]; };
  }
};

// Pixels of Size bytes, in vectors of Width. Those of 3, 6 and 12 bytes are spread over lanes of 4,
// 8 and 16, so a piece holds 12 bytes of them.
template <int Size, int Width>
class Strips {
  static constexpr int kLane = std::bit_ceil(unsigned{Size});
  static constexpr int kSide = kNarrowestVector / kLane;
  static constexpr int kUsed = kSide * Size;
  static constexpr int kSpare = kNarrowestVector - kUsed;
  static constexpr bool kSpreads = kSpare > 0 && kSide > 1;
  using V = Vec<Unsigned<kLane>, Width / sizeof(Unsigned<kLane>)>;

 public:
  static constexpr int64_t kLeastWidth = Width / kLane;
  // A piece has spare bytes at one end or the other, and they too must be in the column.
  static constexpr int64_t kLeastHeight = (kNarrowestVector + Size - 1) / Size;

  // `block` gives the rows of the result, and the direction of the columns.
  template <class Columns>
  static void turn(const BlockCopy& block, char* to, const char* from, Columns columns,
                   int64_t width, int64_t height) {
    const bool reversed = block.tile.from_stride[1] < 0;
    if (reversed) from -= (height - 1) * Size;
    for (int64_t next = 0; next < height; next += kSide) {
      const int64_t j = std::min(next, height - kSide);
      std::array<char*, kSide> rows;
      unroll<kSide>([&](int k) MYLIB_LAMBDA {
        rows[k] = to + block.row(reversed ? height - 1 - j - k : j + k)[0];
      });
      const int64_t skipped = ((height - j) * Size) < kNarrowestVector ? kSpare : 0;
      const char* in = from + (j * Size) - skipped;
      const auto spread =
          repeat_piece<Bytes<Width>>(kSpread.data()) + static_cast<uint8_t>(skipped);
      int64_t i = 0;
      if constexpr (kSpare > 0) {
        for (; ((i + kLeastWidth) * Size) + kSpare <= width * Size; i += kLeastWidth)
          store_square</*Exact=*/false>(rows, i, load_square(columns.walk(in, i), spread));
      }
      for (; i < width; i += kLeastWidth) {
        const int64_t at = std::min(i, width - kLeastWidth);
        store_square</*Exact=*/true>(rows, at, load_square(columns.walk(in, at), spread));
      }
    }
  }

 private:
  template <class Index>
  static constexpr auto mask_of(Index index) {
    std::array<uint8_t, kNarrowestVector> mask{};
    for (int i = 0; i < kNarrowestVector; ++i) mask[i] = index(i);
    return mask;
  }
  static constexpr auto kSpread =
      mask_of([](int i) { return (i / kLane * Size) + std::min(i % kLane, Size - 1); });
  static constexpr auto kPack =
      mask_of([](int i) { return i < kUsed ? (i / Size * kLane) + (i % Size) : 0; });

  MYLIB_INLINE static V shuffled(V v, Bytes<Width> mask) {
    return as<V>(shuffle_bytes<Width>(as<Bytes<Width>>(v), mask));
  }

  template <class Walk>
  MYLIB_INLINE static std::array<V, kSide> load_square(Walk next_column, Bytes<Width> spread) {
    std::array<V, kSide> square{};
    unroll<kPiecesOf<V>>([&](int piece) MYLIB_LAMBDA {
      unroll<kSide>([&](int k) MYLIB_LAMBDA { load_piece(square[k], piece, next_column()); });
    });
    if constexpr (kSpare > 0)
      unroll<kSide>([&](int k) MYLIB_LAMBDA { square[k] = shuffled(square[k], spread); });
    if constexpr (kSide > 1) transpose_pieces<V>(square);
    return square;
  }

  // The spare bytes of a piece land where the next one belongs. With Exact, the last has none.
  template <bool Exact>
  MYLIB_INLINE static void store_square(const std::array<char*, kSide>& rows, int64_t i,
                                        const std::array<V, kSide>& square) {
    unroll<kSide>([&](int k) MYLIB_LAMBDA {
      char* to = rows[k] + (i * Size);
      if constexpr (kSpare == 0) {
        store(to, square[k]);
      } else {
        const V packed =
            kSpreads ? shuffled(square[k], repeat_piece<Bytes<Width>>(kPack.data())) : square[k];
        unroll<kPiecesOf<V>>([&](int piece) MYLIB_LAMBDA {
          if (!Exact || piece + 1 < kPiecesOf<V>)
            return store_piece(to + (piece * kUsed), piece, packed);
          char last[kNarrowestVector];
          store_piece(last, piece, packed);
          std::memcpy(to + (piece * kUsed), last, kUsed);
        });
      }
    });
  }
};

template <int Size, class Columns>
void turn_tile(const BlockCopy& block, char* to, const char* from, Columns columns, int64_t width,
               int64_t height) {
  with_vector_or_piece(width * std::bit_ceil(unsigned{Size}), [&]<int Width>() {
    Strips<Size, Width>::turn(block, to, from, columns, width, height);
  });
}

// Lays `bytes` of each of Group columns side by side, pixel by pixel.
template <int Size, int Group, class Walk>
MYLIB_INLINE void zip_columns(char* to, Walk& next_column, int64_t bytes) {
  std::array<const char*, Group> columns;
  unroll<Group>([&](int k) MYLIB_LAMBDA { columns[k] = next_column(); });
  with_vector_or_piece(bytes, [&]<int N>() MYLIB_LAMBDA {
    for (int64_t next = 0; next < bytes; next += N) {
      const int64_t at = std::min(next, bytes - N);
      if constexpr (Group == 1) {
        store(to + at, load<Bytes<N>>(columns[0] + at));
      } else {
        std::array<Vec<Unsigned<Size>, N / Size>, Group> parts;
        unroll<Group>([&](int k) MYLIB_LAMBDA { std::memcpy(&parts[k], columns[k] + at, N); });
        transpose_pieces(parts);
        unroll<N / kNarrowestVector>([&](int piece) MYLIB_LAMBDA {
          unroll<Group>([&](int k) MYLIB_LAMBDA {
            store_piece(to + (at * Group) + (((piece * Group) + k) * kNarrowestVector), piece,
                        parts[k]);
          });
        });
      }
    }
  });
}

// For a crowded tile, such as one whose pitch is a power of two. Its columns go to a buffer with a
// better pitch, each cache line at once. On the way, small pixels are zipped into words of 4 bytes,
// so that no more than four columns or rows are ever in use.
template <int Size, class Columns>
void turn_through_buffer(const BlockCopy& block, char* to, const char* from, Columns columns,
                         int64_t width, int64_t height) {
  constexpr int kGroup = Size <= 2 ? 4 / Size : 1;
  constexpr int kWord = kGroup * Size;
  constexpr int64_t kLeast = Strips<Size, kNarrowestVector>::kLeastWidth;
  alignas(kCacheLine) char buffer[72 << 10];
  // An odd number of cache lines spreads the columns over the sets of the cache.
  const int64_t pitch = (((height * kWord + kCacheLine - 1) / kCacheLine) | 1) * kCacheLine;
  const int64_t most = std::ssize(buffer) / pitch * kGroup / kLeast * kLeast;
  const int64_t to_lowest = block.tile.from_stride[1] < 0 ? height - 1 : 0;
  for (int64_t done = 0; done < width;) {
    const int64_t count = std::clamp((width - done) / kGroup * kGroup, kLeast, most);
    const int64_t first = std::min(done, width - count);
    auto next_column = columns.walk(from - (to_lowest * Size), first);
    for (int64_t group = 0; group < count / kGroup; ++group)
      zip_columns<Size, kGroup>(buffer + (group * pitch), next_column, height * Size);
    turn_tile<kWord>(block, to + (first * Size), buffer + (to_lowest * kWord), EvenColumns(pitch),
                     count / kGroup, height);
    done = first + count;
  }
}

template <int Size, class Columns>
void transpose(const BlockCopy& block, char* to, const char* from, const BlockSize& extent) {
  const auto turn =
      block.is_crowded ? turn_through_buffer<Size, Columns> : turn_tile<Size, Columns>;
  for (int64_t plane = 0; plane < extent[2]; ++plane) {
    turn(block, to + (plane * block.plane_stride[0]), from + (plane * block.plane_stride[1]),
         Columns(block), extent[0], extent[1]);
  }
}

// For dense rows and dense columns. Null if the pixel has another size, or the tile is too small.
inline BlockCopy::Kernel choose_transposition(const BlockCopy& block, const BlockSize& least) {
  BlockCopy::Kernel kernel = nullptr;
  const auto consider = [&]<int Size>() {
    using Narrowest = Strips<Size, kNarrowestVector>;
    if (block.tile.pixel.size != Size || least[0] < Narrowest::kLeastWidth ||
        least[1] < Narrowest::kLeastHeight) {
      return;
    }
    if (block.columns.empty()) {
      kernel = transpose<Size, EvenColumns>;
    } else if constexpr (is_lane(Size)) {
      kernel = transpose<Size, ListedColumns>;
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
