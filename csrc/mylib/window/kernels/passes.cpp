// The one loop of pools, resizes and filters. A tap is a vector of neighbours with a common weight.
#include <algorithm>

#include "mylib/simd/prefetch.h"
#include "mylib/simd/transpose.h"
#include "mylib/simd/type_list.h"
#include "mylib/window/kernels/kernels.h"

namespace mylib::window {
inline namespace MYLIB_ISA {
namespace {

MYLIB_INLINE void take_step(Fetcher* fetcher) {
  if (fetcher == nullptr) return;
  ++fetcher->steps;
  if (fetcher->next == fetcher->end) return;
  const auto [data, bytes] = *fetcher->next;
  int64_t done = fetcher->done;
  const int64_t stop = std::min(done + (fetcher->pace * kCacheLine), bytes);
#pragma GCC unroll 1
  for (; done < stop; done += kCacheLine) prefetch<kCacheLine, kToL2>(data, done);
  fetcher->done = stop < bytes ? stop : 0;
  if (stop == bytes) ++fetcher->next;
}

// The taps of one result.
struct Window {
  int64_t base = 0;  // Their positions count from here.
  int64_t first;     // In the table.
  int64_t last;
  int64_t missing = 0;  // How many lie outside of what is counted.
};

MYLIB_INLINE Window window_of(const TapTable& taps, int64_t i) {
  if (taps.starts != nullptr) return {0, taps.starts[i], taps.starts[i + 1]};
  const Slide& slide = taps.slide;
  const int64_t start = (i * slide.stride) - slide.padding;
  const int64_t end = start + ((slide.count - 1) * slide.dilation) + 1;
  if (start >= 0 && end <= taps.inputs) return {start, 0, slide.count};
  const auto taps_in = [&](int64_t length) MYLIB_LAMBDA {
    if (length <= 0) return int64_t{0};
    return slide.dilation == 1 ? length : ((length - 1) / slide.dilation) + 1;
  };
  return {
      start, taps_in(-start), slide.count - taps_in(end - taps.inputs),
      taps_in(taps.counted.first - start) + taps_in(end - taps.counted.first - taps.counted.count)};
}

// Where N vectors of results go, and where their taps come from. Both offsets are in bytes.
template <class V, int N, int kStep>
struct Vectors {
  const Pass& pass;
  const Window& window;
  int64_t to;
  int64_t from;  // Of position 0.
  int64_t element;
  int64_t to_last;  // In elements: the last vector may overlap the one before.

  MYLIB_INLINE int64_t lane_of(int64_t j) const { return j == N - 1 ? to_last : j * kLanesOf<V>; }
  MYLIB_INLINE int64_t offset_of(int64_t tap) const {
    return from + (pass.taps.positions[tap] * pass.from_stride);
  }
  template <class As = V>
  MYLIB_INLINE As read(const char* array, int64_t offset, int j) const {
    const char* at = array + (offset + (lane_of(j) * kStep * int64_t{sizeof(LaneOf<V>)}));
    if constexpr (kStep == 1) {
      return load<As>(at);
    } else {  // The second load ends at the last element that is wanted.
      return [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
        return __builtin_shufflevector(load<As>(at), load<As>(at + sizeof(V) - sizeof(LaneOf<V>)),
                                       ((2 * I) + (2 * I >= kLanesOf<V> ? 1 : 0))...);
      }(std::make_integer_sequence<int, kLanesOf<V>>());
    }
  }
  MYLIB_INLINE void write(char* array, int j, auto v) const {
    store(array + to + (lane_of(j) * int64_t{sizeof(LaneOf<V>)}), v);
  }
};

struct Sum {
  static constexpr int kMostVectors = 4;

  template <class V, int N, int kStep>
  MYLIB_INLINE static void run(const Vectors<V, N, kStep>& at) {
    const auto& [pass, window] = std::tie(at.pass, at.window);
    std::array<V, N> sums;
    unroll<N>([&](int j) MYLIB_LAMBDA { sums[j] = splat<V>(pass.bias); });
    for (int64_t tap = window.first; tap < window.last; ++tap) {
      const V weight = splat<V>(static_cast<const LaneOf<V>*>(pass.taps.weights)[tap]);
      const int64_t offset = at.offset_of(tap);
      unroll<N>([&](int j) MYLIB_LAMBDA {
        sums[j] = multiply_add(at.read(pass.from, offset, j), weight, sums[j]);
      });
    }
    if (window.missing > 0) {
      const int64_t all = pass.taps.slide.count;
      unroll<N>([&](int j) MYLIB_LAMBDA {
        sums[j] = sums[j] / splat<V>(all - window.missing) * splat<V>(all);
      });
    }
    if (pass.divisor != 1)
      unroll<N>([&](int j) MYLIB_LAMBDA { sums[j] /= splat<V>(pass.divisor); });
    unroll<N>([&](int j) MYLIB_LAMBDA { at.write(pass.to, j, sums[j]); });
  }
};

struct ByteSum {
  static constexpr int kMostVectors = 2;
  using Ints = Vec<int32_t>;

  template <class V, int N, int kStep>
  MYLIB_INLINE static void run(const Vectors<V, N, kStep>& at) {
    const auto& [pass, window] = std::tie(at.pass, at.window);
    std::array<std::array<Ints, 4>, N> sums;
    unroll<4 * N>(
        [&](int k) MYLIB_LAMBDA { sums[k / 4][k % 4] = splat<Ints>(1 << (pass.precision - 1)); });
    for (int64_t tap = window.first; tap < window.last; tap += 2) {
      const auto weights = as<Vec<int16_t>>(
          splat<Ints>(load<int32_t>(static_cast<const int16_t*>(pass.taps.weights) + tap)));
      unroll<N>([&](int j) MYLIB_LAMBDA {
        std::array pairs{at.read(pass.from, at.offset_of(tap), j),
                         at.read(pass.from, at.offset_of(tap + 1), j)};
        transpose_pieces(pairs);
        unroll<2>([&](int half) MYLIB_LAMBDA {
          std::array wide{pairs[half], V{}};
          transpose_pieces(wide);
          unroll<2>([&](int k) MYLIB_LAMBDA {
            sums[j][(2 * half) + k] += multiply_neighbours(as<Vec<int16_t>>(wide[k]), weights);
          });
        });
      });
    }
    unroll<N>([&](int j) MYLIB_LAMBDA {
      unroll<4>([&](int k) MYLIB_LAMBDA { sums[j][k] >>= splat<Ints>(pass.precision); });
      at.write(pass.to, j, clamp_to_bytes(sums[j]));
    });
  }

  MYLIB_INLINE static Ints multiply_neighbours(Vec<int16_t> a, Vec<int16_t> b) {
#if defined(__aarch64__)
    return vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
#else
    return multiply_pairs(a, b);
#endif
  }

  // Each piece of the result has that piece of each vector in turn.
  MYLIB_INLINE static Bytes<> clamp_to_bytes(const std::array<Ints, 4>& v) {
#if defined(__aarch64__)
    return vqmovun_high_s16(vqmovun_s16(vqmovn_high_s32(vqmovn_s32(v[0]), v[1])),
                            vqmovn_high_s32(vqmovn_s32(v[2]), v[3]));
#else
    const auto raw = as<std::array<Vec<long long>, 4>>(v);
#if defined(MYLIB_ISA_AVX512)
    return as<Bytes<>>(_mm512_packus_epi16(_mm512_packs_epi32(raw[0], raw[1]),
                                           _mm512_packs_epi32(raw[2], raw[3])));
#elif defined(MYLIB_ISA_AVX2)
    return as<Bytes<>>(_mm256_packus_epi16(_mm256_packs_epi32(raw[0], raw[1]),
                                           _mm256_packs_epi32(raw[2], raw[3])));
#else
    return as<Bytes<>>(
        _mm_packus_epi16(_mm_packs_epi32(raw[0], raw[1]), _mm_packs_epi32(raw[2], raw[3])));
#endif
#endif
  }
};

// NaNs are followed apart from the numbers, which keeps the chain from tap to tap short.
template <bool kIndices>
struct Maximum {
  static constexpr int kMostVectors = kIndices && kVectorBytes < 64 ? 2 : 4;

  template <class V, int N, int kStep>
  MYLIB_INLINE static void run(const Vectors<V, N, kStep>& at) {
    using Indices = BitsOf<V>;
    const auto& [pass, window] = std::tie(at.pass, at.window);
    const auto index_of = [&](int64_t tap, int64_t offset, int j) MYLIB_LAMBDA {
      const auto own = splat<Indices>((window.base + pass.taps.positions[tap]) * pass.index_stride);
      if (pass.from_indices == nullptr) return own;
      return own + at.template read<Indices>(pass.from_indices, offset, j);
    };
    std::array<V, N> best;
    std::array<V, N> nans{};
    std::array<Indices, N> indices;
    std::array<Indices, N> nan_indices{};
    const int64_t first = at.offset_of(window.first);
    unroll<N>([&](int j) MYLIB_LAMBDA {
      best[j] = at.read(pass.from, first, j);
      if constexpr (kIndices) indices[j] = index_of(window.first, first, j);
    });
    for (int64_t tap = window.first + 1; tap < window.last; ++tap) {
      const int64_t offset = at.offset_of(tap);
      unroll<N>([&](int j) MYLIB_LAMBDA {
        const V v = at.read(pass.from, offset, j);
        if constexpr (kIndices) {
          const Indices index = index_of(tap, offset, j);
          indices[j] = v > best[j] ? index : indices[j];
          nan_indices[j] = v != v ? index : nan_indices[j];
        }
        best[j] = greater_or(v, best[j]);
        nans[j] = v != v ? v : nans[j];
      });
    }
    unroll<N>([&](int j) MYLIB_LAMBDA {
      at.write(pass.to, j, nans[j] != nans[j] ? nans[j] : best[j]);
      if constexpr (kIndices) {
        Indices index = nans[j] != nans[j] ? nan_indices[j] : indices[j];
        if (pass.index_step != 0) {
          index += (iota<Indices>() + splat<Indices>(at.element + at.lane_of(j))) *
                   splat<Indices>(pass.index_step);
        }
        at.write(pass.to_indices, j, index);
      }
    });
  }

  // x86 has an instruction for just this, which g++ does not always find.
  template <class V>
  MYLIB_INLINE static V greater_or(V v, V other) {
#if defined(MYLIB_ISA_AVX512)
    if constexpr (std::is_same_v<LaneOf<V>, float>) return _mm512_max_ps(v, other);
#elif defined(MYLIB_ISA_AVX2)
    if constexpr (std::is_same_v<LaneOf<V>, float>) return _mm256_max_ps(v, other);
#endif
    return v > other ? v : other;
  }
};

// Several vectors at a time share the reading of the table, and overlap their chains of additions.
// The last of them is moved back so that it ends with the width.
template <class Combine, class V, int kStep>
void run_in_steps(const Pass& given) {
  constexpr int64_t kLanes = kLanesOf<V>;
  constexpr int64_t kSize = sizeof(LaneOf<V>);
  constexpr int kMost = Combine::kMostVectors;
  const Pass pass = given;  // No store can change a copy.
  for (int64_t row = 0; row < pass.rows; ++row) {
    for (int64_t i = 0; i < pass.windows.count; ++i) {
      const Window window = window_of(pass.taps, pass.windows.first + i);
      const int64_t to = (row * pass.to_pitch) + (i * pass.to_stride);
      const int64_t from =
          (row * pass.from_pitch) + ((window.base - pass.origin) * pass.from_stride);
      int64_t x = 0;
      const auto run = [&]<int N>() MYLIB_LAMBDA {
        const int64_t last = std::min((N - 1) * kLanes, pass.width - kLanes - x);
        Combine::run(Vectors<V, N, kStep>{pass, window, to + (x * kSize),
                                          from + (x * kSize * kStep), x, last});
        x += N * kLanes;
        take_step(pass.fetcher);
      };
      while (pass.width - x > (kMost - 1) * kLanes) run.template operator()<kMost>();
      if (kMost > 2 && pass.width - x > kLanes) run.template operator()<2>();
      if (pass.width > x) run.template operator()<1>();
    }
  }
}

template <class Combine, class T>
void run_pass(const Pass& pass) {
  if constexpr (std::is_floating_point_v<T>) {
    if (pass.step == 2) return run_in_steps<Combine, Vec<T>, 2>(pass);
  }
  run_in_steps<Combine, Vec<T>, 1>(pass);
}

void run_any_pass(const Pass& pass, Rule rule, Type lanes) {
  if (rule == Rule::kByteSum) return run_pass<ByteSum, uint8_t>(pass);
  with_type(TypeList<double, float, int16_t, uint8_t>(), lanes, [&]<class T>() {
    if constexpr (std::is_floating_point_v<T>) {
      if (rule == Rule::kSum) return run_pass<Sum, T>(pass);
      if (pass.to_indices != nullptr) return run_pass<Maximum<true>, T>(pass);
    }
    run_pass<Maximum<false>, T>(pass);
  });
}

// Word i of the result is word words[i] of so many vectors.
template <int kSources>
MYLIB_INLINE Vec<uint32_t> pick_from(const char* from, Vec<uint32_t> words) {
#if defined(MYLIB_ISA_AVX512)
  if constexpr (kSources == 2) {
    return as<Vec<uint32_t>>(_mm512_permutex2var_epi32(load<__m512i>(from), as<__m512i>(words),
                                                       load<__m512i>(from + kVectorBytes)));
  }
#endif
  if constexpr (kSources == 1) {
    return pick_words(load<Vec<uint32_t>>(from), words);
  } else {
    constexpr int kHalf = kSources / 2;
    const auto in_second = as<Vec<int32_t>>(words << __builtin_clz(kHalf * kVectorBytes / 4)) < 0;
    const auto first = pick_from<kHalf>(from, words);
    const auto second = pick_from<kHalf>(from + (kHalf * kVectorBytes), words);
    return in_second ? second : first;
  }
}

// Several rows at a time share the reading of the table. Past the last row, that one is done again.
template <class T, int kSources>
void shuffle_rows(const Pass& given, const ShuffleTable& of, bool only_picks) {
  using V = Vec<T>;
  constexpr int kRows = 4;
  const Pass pass = given;  // No store can change a copy.
  const ShuffleTable table = of;
  for (int64_t first = 0; first < pass.rows; first += kRows) {
    std::array<int64_t, kRows> rows;
    unroll<kRows>([&](int j) MYLIB_LAMBDA { rows[j] = std::min(first + j, pass.rows - 1); });
    for (int64_t x = 0, entry = 0; x < table.width; x += kLanesOf<V>) {
      std::array<V, kRows> sums{};
      for (const int64_t end = entry + table.taps; entry < end; ++entry) {
        const auto words = load<Vec<uint32_t>>(table.words + (entry * kVectorBytes / 4));
        const auto weights =
            load<V>(static_cast<const char*>(table.weights) + (entry * kVectorBytes));
        const char* from = pass.from + (table.starts[entry] * int64_t{sizeof(T)});
        unroll<kRows>([&](int j) MYLIB_LAMBDA {
          const auto picked = pick_from<kSources>(from + (rows[j] * pass.from_pitch), words);
          const auto taps = as<V>(as<Vec<int32_t>>(words) < 0 ? Vec<uint32_t>{} : picked);
          sums[j] = only_picks ? taps : multiply_add(taps, weights, sums[j]);
        });
      }
      if (pass.divisor != 1)
        unroll<kRows>([&](int j) MYLIB_LAMBDA { sums[j] /= splat<V>(pass.divisor); });
      char* to = pass.to + (std::min(x, table.width - kLanesOf<V>) * int64_t{sizeof(T)});
      unroll<kRows>([&](int j) MYLIB_LAMBDA { store(to + (rows[j] * pass.to_pitch), sums[j]); });
      take_step(pass.fetcher);
    }
  }
}

void shuffle_any_rows(const Pass& pass, const ShuffleTable& table, Rule rule, Type lanes) {
  with_type(WideTypes(), lanes, [&]<class T>() {
    const auto kernel =
        table.sources == 1
            ? shuffle_rows<T, 1>
            : (table.sources == 2 ? shuffle_rows<T, 2> : shuffle_rows<T, kMostSources>);
    kernel(pass, table, rule == Rule::kPick);
  });
}

}  // namespace
}  // namespace MYLIB_ISA

MYLIB_DEFINE_CONSTANT_PER_ISA(Passes, kPasses){
    kVectorBytes, run_any_pass, kVectorBytes > kNarrowestVector ? shuffle_any_rows : nullptr};

}  // namespace mylib::window
