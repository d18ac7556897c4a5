// Transpositions by way of a buffer, for columns that are crowded or not dense.
#pragma once

#include <algorithm>

#include "mylib/copy/kernels/loops.h"
#include "mylib/simd/transpose.h"

namespace mylib::copy {
inline namespace MYLIB_ISA {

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
    char* buffer = block.buffer;
    const int64_t width = block.size[0];
    const int64_t height = block.size[1];
    const int64_t pitch = spread_pitch((height + kLanes - 1) / kLanes * kZipped);
    const int64_t most = Block::kBufferBytes / pitch * kGroup / kLanes * kLanes;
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

// Copies the columns to a buffer first, where they are dense and have a good pitch.
inline void turn_from_buffer(const BlockCopy& copy, Block block, BlockCopy::Kernel turn) {
  char* buffer = block.buffer;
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
    for_each_part(block.size[0], 1, least, Block::kBufferBytes / pitch,
                  [&](int64_t first, int64_t count) {
                    columns(buffer, from + (first * copy.columns.stride[1]), height, count);
                    turn(of_buffer, {to + (first * size), buffer, {count, height, 1}, nullptr});
                  });
  });
}

}  // namespace MYLIB_ISA
}  // namespace mylib::copy
