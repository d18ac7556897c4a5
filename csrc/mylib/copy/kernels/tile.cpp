#include "mylib/copy/kernels/tile.h"

#include <algorithm>
#include <cstdlib>

#include "mylib/simd/bytes.h"
#include "mylib/simd/prefetch.h"

namespace mylib::kernels {
namespace {

template <class Row>
MYLIB_INLINE void for_each_row(const Move& move, char* to, const char* from, int64_t rows,
                               Row row) {
  const int64_t to_step = move.to_stride[1];
  const int64_t from_step = move.from_stride[1];
  const int64_t lookahead = move.lookahead;
#pragma GCC unroll 2
  for (int64_t i = 0; i < rows; ++i) {
    const char* in = from + (i * from_step);
    row(to + (i * to_step), in, Prefetcher{in, lookahead});
  }
}

// Calls f<N>() with the largest power of two N that fits both `bytes` and a vector.
template <int Least, int N = kVectorBytes, class F>
MYLIB_INLINE void with_widest(int64_t bytes, F f) {
  if constexpr (N > Least) {
    if (bytes < N) return with_widest<Least, N / 2>(bytes, f);
  }
  f.template operator()<N>();
}

// Covers [0, bytes) with calls of piece(offset), each for N bytes. Needs bytes > N: the last piece
// overlaps the one before it instead of a scalar tail. `grain` divides N, `bytes` and every offset.
template <int N, class Piece>
MYLIB_INLINE void cover(const char* to, int64_t bytes, int64_t grain, Prefetcher ahead,
                        Piece piece) {
  const int64_t last = bytes - N;
  ahead.fetch<N>(0);
  piece(0);
  // A store that straddles two cache lines costs double, so a long row steps onto a boundary.
  const auto skew = bytes < 8 * N ? 0 : static_cast<int64_t>(reinterpret_cast<uintptr_t>(to) % N);
  int64_t at = (N - skew) & -grain;
  for (; at + (3 * N) < last; at += 4 * N) {
    ahead.fetch<4 * N>(at);
    unroll<4>([&](int64_t i) MYLIB_LAMBDA { piece(at + (i * N)); });
  }
  for (; at < last; at += N) {
    ahead.fetch<N>(at);
    piece(at);
  }
  piece(last);
}

// Fills rows that are dense in the result, `bytes` >= Least each, with vectors from
// fetch<N>(source row, offset in the result's row). Short rows get loops with no inner branch.
template <int Least, int Most = kVectorBytes, class Fetch>
MYLIB_INLINE void fill_rows(const Move& move, char* to, const char* from, int64_t bytes,
                            int64_t rows, int64_t grain, Fetch fetch) {
  with_widest<Least, Most>(bytes, [&]<int N>() {
    const auto put = [fetch]<int M>(char* out, const char* in, int64_t at)
                         MYLIB_LAMBDA { store(out + at, fetch.template operator()<M>(in, at)); };
    const auto short_rows = [&]<int Tail>() MYLIB_LAMBDA {
      for_each_row(move, to, from, rows,
                   [&](char* out, const char* in, Prefetcher ahead) MYLIB_LAMBDA {
                     if constexpr (N + Tail > 16) ahead.fetch<N + Tail>(0);
                     put.template operator()<N>(out, in, 0);
                     if constexpr (Tail > 0) put.template operator()<Tail>(out, in, bytes - Tail);
                   });
    };
    if (bytes == N) return short_rows.template operator()<0>();
    if constexpr (N > 16) {
      if (bytes <= N + 16) return short_rows.template operator()<16>();
    }
    if (bytes <= 2 * N) return short_rows.template operator()<N>();
    if constexpr (N == Most) {
      for_each_row(
          move, to, from, rows, [&](char* out, const char* in, Prefetcher ahead) MYLIB_LAMBDA {
            cover<N>(out, bytes, grain, ahead,
                     [&](int64_t at) MYLIB_LAMBDA { put.template operator()<N>(out, in, at); });
          });
    }
  });
}

// Rows that are dense on both sides and keep their direction.
void copy_rows(const Move& move, char* to, const char* from, int64_t size0, int64_t size1) {
  fill_rows<1>(move, to, from, size0 * move.pixel.size, size1, 1,
               []<int N>(const char* in, int64_t at)
                   MYLIB_LAMBDA { return load<Bytes<N>>(in + at); });
}

template <class Copy>
MYLIB_INLINE void for_each_pixel(const Move& move, char* to, const char* from, int64_t size0,
                                 int64_t size1, Copy copy) {
  const int64_t to_step = move.to_stride[0];
  const int64_t from_step = move.from_stride[0];
  for_each_row(move, to, from, size1, [&](char* out, const char* in, Prefetcher) MYLIB_LAMBDA {
#pragma GCC unroll 4
    for (int64_t i = 0; i < size0; ++i) copy(out + (i * to_step), in + (i * from_step));
  });
}

// Any strides and any size of pixel.
void copy_pixels(const Move& move, char* to, const char* from, int64_t size0, int64_t size1) {
  const int64_t size = move.pixel.size;
  with_widest<1>(size, [&]<int N>() {
    const auto run = [&](auto copy)
                         MYLIB_LAMBDA { for_each_pixel(move, to, from, size0, size1, copy); };
    if (size == N) {
      run([](char* out, const char* in) MYLIB_LAMBDA { store(out, load<Bytes<N>>(in)); });
    } else if (size <= 2 * N) {
      run([size](char* out, const char* in) MYLIB_LAMBDA {
        store(out, load<Bytes<N>>(in));
        store(out + size - N, load<Bytes<N>>(in + size - N));
      });
    } else if constexpr (N == kVectorBytes) {
      run([size](char* out, const char* in) {
        cover<N>(out, size, 1, {}, [&](int64_t at) { store(out + at, load<Bytes<N>>(in + at)); });
      });
    }
  });
}

// Any strides, for shuffled pixels.
void shuffle_pixels(const Move& move, char* to, const char* from, int64_t size0, int64_t size1) {
  const Pixel pixel = move.pixel;
  for_each_pixel(move, to, from, size0, size1, [&](char* out, const char* in) {
    for (int64_t i = 0; i < pixel.size; ++i) out[i] = in[pixel.order[i]];
  });
}

void move_one_by_one(const Move& move, char* to, const char* from, int64_t size0, int64_t size1) {
  (move.pixel.shuffled ? shuffle_pixels : copy_pixels)(move, to, from, size0, size1);
}

// Dense rows of Size-byte pixels, reversed.
template <int Size>
void reverse_rows(const Move& move, char* to, const char* from, int64_t size0, int64_t size1) {
  const int64_t bytes = size0 * Size;
  if (bytes < 16) return copy_pixels(move, to, from, size0, size1);
  fill_rows<16>(move, to, from, bytes, size1, Size,
                []<int N>(const char* in, int64_t at) MYLIB_LAMBDA {
                  return reverse_elements<Size, N>(load<Bytes<N>>(in + (Size - N - at)));
                });
}

// Exchanges dense rows, reversing their Size-byte pixels unless Size is 0. The last vector overlaps
// the one before it, so it is loaded before anything is stored.
template <int Size>
void exchange_rows(const Move& move, char* to, char* from, int64_t size0, int64_t size1) {
  const int64_t bytes = size0 * move.pixel.size;
  const std::array<int64_t, 2> step{move.to_stride[1], move.from_stride[1]};
  const int64_t rows_ahead = move.lookahead == 0 || size1 == 1 ? 0 : 1 + (2048 / bytes);
  const int64_t lowest = Size == 0 ? 0 : Size - bytes;
  with_widest<16>(bytes, [&]<int N>() {
    const auto turned = [](const char* at) MYLIB_LAMBDA {
      return reverse_elements<Size == 0 ? N : Size, N>(load<Bytes<N>>(at));
    };
    for (int64_t row = 0; row < size1; ++row) {
      char* a = to + (row * step[0]);
      char* b = from + (row * step[1]) + lowest;
      const auto image = [&](int64_t at)
                             MYLIB_LAMBDA { return b + (Size == 0 ? at : bytes - N - at); };
      const Prefetcher after_a{a, rows_ahead * step[0]};
      const Prefetcher after_b{b, rows_ahead * step[1]};
      const int64_t last = bytes - N;
      const std::array tail{turned(a + last), turned(image(last))};
      for (int64_t at = 0; at < last; at += N) {
        after_a.fetch<N>(at);
        after_b.fetch<N>(at);
        const Bytes<N> mine = turned(a + at);
        store(a + at, turned(image(at)));
        store(image(at), mine);
      }
      store(a + last, tail[1]);
      store(image(last), tail[0]);
    }
  });
}

template <int Size>
Move::Kernel choose_whole_vectors(Move& move) {
  move.exchange = exchange_rows<Size>;
  if constexpr (Size == 0) {
    return copy_rows;
  } else {
    return reverse_rows<Size>;
  }
}

// Dense rows, in either direction, of shuffled pixels whose size divides 16.
template <bool Reversed>
void shuffle_rows(const Move& move, char* to, const char* from, int64_t size0, int64_t size1) {
  const int64_t size = move.pixel.size;
  const int64_t bytes = size0 * size;
  if (bytes < 16) return shuffle_pixels(move, to, from, size0, size1);
  uint8_t repeated[kVectorBytes];
  for (int i = 0; i < kVectorBytes; i += 16) std::memcpy(repeated + i, move.masks[0].data(), 16);
  const auto mask = load<Bytes<>>(repeated);
  fill_rows<16>(move, to, from, bytes, size1, size,
                [=]<int N>(const char* in, int64_t at) MYLIB_LAMBDA {
                  const auto v = shuffle_bytes<N>(
                      load<Bytes<N>>(in + (Reversed ? size - N - at : at)), load<Bytes<N>>(&mask));
                  return Reversed ? reverse_elements<16, N>(v) : v;
                });
}

// Dense rows, in either direction, of pixels whose size is below 16 and does not divide it. Each
// step stores 16 bytes, of which the whole pixels are right and the rest is overwritten by the
// next. The last 16 bytes of a row must all be right, and are put together from two loads.
template <bool Reversed>
void shuffle_windows(const Move& move, char* to, const char* from, int64_t size0, int64_t size1) {
  using Window = Bytes<16>;
  const int64_t size = move.pixel.size;
  const int64_t last = (size0 * size) - 16;
  if (last < 0) return move_one_by_one(move, to, from, size0, size1);
  const int64_t step = 16 / size * size;
  const int64_t spill = step + size - 16;
  const auto body = load<Window>(move.masks[0].data());
  const auto near = load<Window>(move.masks[1].data());
  const auto far = load<Window>(move.masks[2].data());
  for_each_row(
      move, to, from, size1, [&](char* out, const char* in, Prefetcher ahead) MYLIB_LAMBDA {
        const auto window = [&](int64_t at) MYLIB_LAMBDA {
          return load<Window>(in + (Reversed ? size - 16 - at : at));
        };
        const auto piece = [&](int64_t at) MYLIB_LAMBDA {
          store(out + at, shuffle_bytes<16>(window(at), body));
        };
        int64_t at = 0;
        for (; at + (3 * step) < last; at += 4 * step) {
          ahead.fetch<64>(at);
          unroll<4>([&](int64_t i) MYLIB_LAMBDA { piece(at + (i * step)); });
        }
        ahead.fetch<64>(at);
        for (; at < last; at += step) piece(at);
        store(out + last,
              shuffle_bytes<16>(window(last), near) | shuffle_bytes<16>(window(last - spill), far));
      });
}

// Pixels of 1 or 2 bytes a few apart in the source, such as one channel of an RGB image. Each 16
// bytes of the result come from several loads, which span no more than those pixels do.
struct Spread {
  int64_t count;  // Of pixels in 16 bytes.
  int64_t start;  // From the first of them to the lowest byte.
  int64_t span;

  explicit Spread(const Move& move)
      : count(16 / move.pixel.size),
        start(std::min<int64_t>((count - 1) * move.from_stride[0], 0)),
        span(((count - 1) * std::abs(move.from_stride[0])) + move.pixel.size) {}

  int64_t loads() const { return (span + 15) / 16; }
  int64_t load_at(int64_t k) const { return start + std::min(16 * k, span - 16); }
};

template <int Loads>
void gather_rows(const Move& move, char* to, const char* from, int64_t size0, int64_t size1) {
  const int64_t size = move.pixel.size;
  if (size0 * size < 16) return copy_pixels(move, to, from, size0, size1);
  const Spread spread(move);
  const int64_t step = move.from_stride[0] / size;
  const auto masks = move.masks;
  fill_rows<16, 16>(move, to, from, size0 * size, size1, size,
                    [=]<int N>(const char* in, int64_t at) MYLIB_LAMBDA {
                      Bytes<16> v{};
                      unroll<Loads>([&](int k) MYLIB_LAMBDA {
                        v |= shuffle_bytes<16>(
                            load<Bytes<16>>(in + ((at * step) + spread.load_at(k))),
                            load<Bytes<16>>(masks[k].data()));
                      });
                      return v;
                    });
}

Move::Kernel choose_gather(Move& move) {
  const int64_t size = move.pixel.size;
  const int64_t stride = move.from_stride[0];
  if (!kFastByteShuffle || move.pixel.shuffled || size > 2 || stride % size != 0)
    return move_one_by_one;
  const Spread spread(move);
  if (spread.loads() < 2 || spread.loads() > 4) return move_one_by_one;
  for (int k = 0; k < spread.loads(); ++k) {
    for (int i = 0; i < 16; ++i) {
      const int64_t byte = (i / size * stride) + (i % size) - spread.load_at(k);
      move.masks[k][i] = 0 <= byte && byte < 16 ? byte : kNoByte;
    }
  }
  return std::array{gather_rows<2>, gather_rows<3>, gather_rows<4>}[spread.loads() - 2];
}

// Fills the masks: [0] for a window that starts on a pixel, [1] and [2] for the one that ends a
// row.
void make_masks(Move& move, bool reversed) {
  const int size = static_cast<int>(move.pixel.size);
  const int spill = (size - (16 % size)) % size;
  const auto index = [&](int distance) -> uint8_t {
    if (distance < 0 || distance >= 16) return kNoByte;
    return reversed ? 15 - distance : distance;
  };
  // `distance` is how far along the source, in its direction of travel, byte i of the result lies.
  for (int i = 0, within = 0; i < 16 + spill; ++i, within = within + 1 == size ? 0 : within + 1) {
    const int byte = move.pixel.shuffled ? move.pixel.order[within] : within;
    const int distance = i - within + (reversed ? size - 1 - byte : byte);
    if (i < 16) move.masks[0][i] = index(distance);
    if (i < spill) continue;
    move.masks[1][i - spill] = index(distance - spill);
    move.masks[2][i - spill] = distance < spill ? index(distance) : kNoByte;
  }
}

Move::Kernel choose(Move& move) {
  const int64_t size = move.pixel.size;
  const bool reversed = move.from_stride[0] == -size;
  if (move.to_stride[0] != size) return move_one_by_one;
  if (move.from_stride[0] != size && !reversed) return choose_gather(move);
  if (!move.pixel.shuffled) {
    if (!reversed) return choose_whole_vectors<0>(move);
    if (size == 1) return choose_whole_vectors<1>(move);
    if (size == 2) return choose_whole_vectors<2>(move);
    if (size == 4) return choose_whole_vectors<4>(move);
    if (size == 8) return choose_whole_vectors<8>(move);
    if (size == 16) return choose_whole_vectors<16>(move);
  }
  if (size > 16 || !kFastByteShuffle) return move_one_by_one;
  make_masks(move, reversed);
  if (16 % size == 0) return reversed ? shuffle_rows<true> : shuffle_rows<false>;
  return reversed ? shuffle_windows<true> : shuffle_windows<false>;
}

}  // namespace

MYLIB_DEFINE_PER_ISA(MoveKernels, move_kernels){[](Move& move) { move.kernel = choose(move); }};

}  // namespace mylib::kernels
