#include "mylib/copy/kernels/sequences.h"

#include <algorithm>

#include "mylib/copy/kernels/loops.h"
#include "mylib/simd/transpose.h"

namespace mylib::copy {
namespace {

// From both ends, with narrower vectors for what is left in the middle.
template <int Size, int N = kVectorBytes>
MYLIB_INLINE void reverse_in_place(char* first, char* last) {
  if constexpr (N >= Size) {
    // The two vectors of the last turn may overlap.
    for (; last - first >= N; first += N, last -= N) {
      const auto low = load<Bytes<N>>(first);
      store(first, reverse_elements<Size, N>(load<Bytes<N>>(last - N)));
      store(last - N, reverse_elements<Size, N>(low));
    }
    reverse_in_place<Size, (N > kNarrowestVector ? kNarrowestVector : (N > Size ? Size : 0))>(first,
                                                                                              last);
  }
}

// Calls f(time, column) for squares that cover the band, and prefetches the `rows` that follow. The
// last squares overlap those before them.
template <class V, class F>
MYLIB_INLINE void for_each_square(const SequenceBand& band, const char* rows, int64_t pitch, F f) {
  constexpr int64_t kSide = std::tuple_size_v<Square<V>>;
  constexpr int64_t kRowsAhead = 16;
  for (int64_t next_time = 0; next_time < band.steps; next_time += kSide) {
    const int64_t time = std::min(next_time, band.steps - kSide);
    for (int64_t next = 0; next < band.columns; next += kLanesOf<V>) {
      const int64_t column = std::min(next, band.columns - kLanesOf<V>);
      unroll<kSide>([&](int k) MYLIB_LAMBDA {
        prefetch<1>(rows, ((time + k + kRowsAhead) * pitch) + (column * sizeof(LaneOf<V>)));
      });
      f(time, column);
    }
  }
}

template <class V>
void reverse_in_vectors(const SequenceBand& arguments) {
  constexpr int64_t kWord = sizeof(LaneOf<V>);
  constexpr int kSide = std::tuple_size_v<Square<V>>;
  const SequenceBand band = arguments;  // A copy, which no store can alias.
  const auto in_buffer = [&](int64_t time, int64_t column) MYLIB_LAMBDA {
    return band.buffer + (column * band.buffer_pitch) + (time * kWord);
  };
  for_each_square<V>(
      band, band.from, band.from_pitch, [&](int64_t time, int64_t column) MYLIB_LAMBDA {
        Square<V> square;
        unroll<kSide>([&](int k) MYLIB_LAMBDA {
          square[k] = load<V>(band.from + ((time + k) * band.from_pitch) + (column * kWord));
        });
        join_rows<V>(in_buffer(time, column), band.buffer_pitch, square);
      });
  for (int64_t column = 0; column < band.columns; ++column)
    reverse_in_place<kWord>(in_buffer(0, column), in_buffer(band.lengths[column], column));
  for_each_square<V>(band, band.to, band.to_pitch, [&](int64_t time, int64_t column) MYLIB_LAMBDA {
    const Square<V> square = split_rows<V>(in_buffer(time, column), band.buffer_pitch);
    unroll<kSide>([&](int k) MYLIB_LAMBDA {
      store(band.to + ((time + k) * band.to_pitch) + (column * kWord), square[k]);
    });
  });
}

template <class T>
void reverse_words(const SequenceBand& band) {
  if (band.columns >= kLanesOf<Vec<T>>) return reverse_in_vectors<Vec<T>>(band);
  reverse_in_vectors<Vec<T, kNarrowestVector / sizeof(T)>>(band);
}

void reverse_any_words(const SequenceBand& band) {
  with_widest<1, sizeof(uint64_t)>(band.word, [&]<int N>() { reverse_words<Unsigned<N>>(band); });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(reverse_band) = reverse_any_words;

}  // namespace mylib::copy
