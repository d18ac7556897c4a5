// A rule makes a term of each element, a factor of each line's sum of terms, and then the results.
// One with a single input first subtracts the line's greatest element, and keeps one number for
// each element in between.
#include "mylib/map/kernels/lines.h"

#include <algorithm>

#include "mylib/map/kernels/elementary.h"
#include "mylib/simd/prefetch.h"

namespace mylib::map {
namespace {

template <class V>
MYLIB_INLINE V falling_exp(V x) {
  return Exponential<V>::falling(x).value();
}

struct Softmax {
  static constexpr bool kIsForward = true;
  static MYLIB_INLINE auto keep(auto x) { return falling_exp(x); }
  static MYLIB_INLINE auto term(auto kept) { return kept; }
  static MYLIB_INLINE auto factor(auto sum) { return 1 / sum; }
  static MYLIB_INLINE auto result(auto factor, auto kept) { return kept * factor; }
};

struct LogSoftmax {
  static constexpr bool kIsForward = true;
  static MYLIB_INLINE auto keep(auto x) { return x; }
  static MYLIB_INLINE auto term(auto kept) { return falling_exp(kept); }
  template <class V>
  static MYLIB_INLINE V factor(V sum) {
    return where(sum == sum, Logarithm<V>::of_usual(sum).parts().nearest(), sum);
  }
  static MYLIB_INLINE auto result(auto factor, auto kept) { return kept - factor; }
};

struct SoftmaxGradient {
  static constexpr bool kIsForward = false;
  static MYLIB_INLINE auto term(auto gradient, auto y) { return gradient * y; }
  static MYLIB_INLINE auto factor(auto sum) { return sum; }
  static MYLIB_INLINE auto result(auto sum, auto gradient, auto y) { return (gradient - sum) * y; }
};

struct LogSoftmaxGradient {
  static constexpr bool kIsForward = false;
  static MYLIB_INLINE auto term(auto gradient, auto /*y*/) { return gradient; }
  static MYLIB_INLINE auto factor(auto sum) { return sum; }
  static MYLIB_INLINE auto result(auto sum, auto gradient, auto y) {
    return fused(exponential(y), -sum, gradient);
  }
};

// A NaN need not win: it reaches the sum anyway.
template <class V>
MYLIB_INLINE V greater(V a, V b) {
  return where(a > b, a, b);
}

// Short runs of terms are added plainly. They then join a total, which keeps what it rounds off.
constexpr int64_t kRun = 8;

// The sum of run(first, last) over the runs of `count` terms.
template <class V>
MYLIB_INLINE V sum_of_runs(int64_t count, auto run) {
  V total{};
  V lost{};
  for (int64_t first = 0; first < count; first += kRun) {
    const V some = run(first, std::min(first + kRun, count));
    if (count <= kRun) return some;
    const Precise<V> sum = exact_sum(total, some);
    total = sum.high;
    lost = lost + sum.low;
  }
  return total + where(lost == lost, lost, 0);
}

template <class P>
MYLIB_INLINE P load_pack(const char* data) {
  using V = Vec<LaneOf<P>>;
  return pack_of<kPartsOf<P>>([&](size_t v)
                                  MYLIB_LAMBDA { return load<V>(data + (v * sizeof(V))); });
}

template <class V, size_t N>
MYLIB_INLINE void store_pack(char* data, Pack<V, N> all) {
  unroll<N>([&](int64_t v) MYLIB_LAMBDA { store(data + (v * sizeof(V)), all.parts[v]); });
}

// Where the elements of a pack are.
template <class Rule>
struct Cursor {
  const char* a;
  const char* b;
  char* kept;
  char* out;

  MYLIB_INLINE Cursor moved(int64_t bytes, int64_t in_kept) const {
    return {a + bytes, b + bytes, kept + in_kept, out + bytes};
  }

  // This pass leaves memory idle, so it asks for what comes so many bytes later.
  template <class P>
  MYLIB_INLINE P terms(P greatest, int64_t ahead) const {
    prefetch<sizeof(P)>(a, ahead);
    prefetch<sizeof(P)>(out, ahead);
    if constexpr (Rule::kIsForward) {
      const P all = Rule::keep(load_pack<P>(a) - greatest);
      store_pack(kept, all);
      return Rule::term(all);
    } else {
      prefetch<sizeof(P)>(b, ahead);
      return Rule::term(load_pack<P>(a), load_pack<P>(b));
    }
  }

  template <class P>
  MYLIB_INLINE P results(P factor) const {
    if constexpr (Rule::kIsForward) return Rule::result(factor, load_pack<P>(kept));
    if constexpr (!Rule::kIsForward) return Rule::result(factor, load_pack<P>(a), load_pack<P>(b));
  }
};

template <class Rule, class T>
void run_columns(const LineTile& given) {
  using P = Pack<Vec<T>, 4>;
  constexpr int64_t kStrip = sizeof(P);
  const LineTile tile = given;  // No store can alias a copy.
  const int64_t bytes = tile.count * sizeof(T);
  const int64_t kept_pitch = tile.strip != nullptr ? kStrip : tile.pitch;
  for (int64_t next = 0; next < bytes; next += kStrip) {
    const int64_t start = std::max<int64_t>(std::min(next, bytes - kStrip), 0);
    const Cursor<Rule> top{tile.in[0] + start, tile.in[1] + start,
                           tile.strip != nullptr ? tile.strip : tile.out + start, tile.out + start};
    const auto row = [&](int64_t i)
                         MYLIB_LAMBDA { return top.moved(i * tile.pitch, i * kept_pitch); };
    P greatest = -highest<P>();
    for (int64_t i = 0; Rule::kIsForward && i < tile.length; ++i)
      greatest = greater(greatest, load_pack<P>(row(i).a));
    const P factor =
        Rule::factor(sum_of_runs<P>(tile.length, [&](int64_t i, int64_t end) MYLIB_LAMBDA {
          P sum{};
          for (; i < end; ++i) sum = sum + row(i).terms(greatest, kWidestStrip);
          return sum;
        }));
    for (int64_t i = 0; i < tile.length; ++i) store_pack(row(i).out, row(i).results(factor));
  }
}

// Combines the lanes by halves, which is the same order for any width of vector.
template <class V, size_t N, int Half = N * kLanesOf<V> / 2>
MYLIB_INLINE LaneOf<V> fold(std::array<V, N> all, auto combine) {
  if constexpr (Half == 0) {
    return all[0][0];
  } else {
    constexpr int kVectors = Half / kLanesOf<V>;
    if constexpr (kVectors == 0) all[0] = combine(all[0], exchange_lanes<Half>(all[0]));
    unroll<kVectors>([&](int v) MYLIB_LAMBDA { all[v] = combine(all[v], all[v + kVectors]); });
    return fold<V, N, Half / 2>(all, combine);
  }
}

// A row goes in chunks of kRowLaneBytes, of which the last may overlap the one before.
template <class Rule, class T>
class Row {
  static constexpr size_t kVectors = kRowLaneBytes / kVectorBytes;
  static constexpr int64_t kChunksAtOnce = 4 / kVectors;
  using V = Vec<T>;
  using Chunk = Pack<V, kVectors>;
  using Chunks = Pack<V, 4>;

 public:
  MYLIB_INLINE explicit Row(int64_t bytes)
      : last_(bytes - kRowLaneBytes), before_last_((bytes - 1) / kRowLaneBytes) {
    const auto lanes = pack_of<kVectors>(
        [](size_t v) MYLIB_LAMBDA { return iota<V>() + static_cast<T>(v * kLanesOf<V>); });
    is_new_ = lanes >= ((before_last_ * kRowLaneBytes) - last_) / int64_t{sizeof(T)};
  }

  MYLIB_INLINE T greatest(const char* x) const {
    // From both ends, for two chains.
    Chunk front = -highest<Chunk>();
    Chunk back = front;
    for (int64_t i = 0, at = 0; 2 * i <= before_last_; ++i, at += kRowLaneBytes) {
      front = greater(front, load_pack<Chunk>(x + at));
      back = greater(back, load_pack<Chunk>(x + last_ - at));
    }
    return fold(greater(front, back).parts, [](V a, V b) MYLIB_LAMBDA { return greater(a, b); });
  }

  MYLIB_INLINE T sum(Cursor<Rule> row, T greatest, int64_t ahead) const {
    const auto chunk = [&](int64_t i)
                           MYLIB_LAMBDA { return row.moved(i * kRowLaneBytes, i * kRowLaneBytes); };
    const auto front = sum_of_runs<Chunk>(before_last_, [&](int64_t i, int64_t end) MYLIB_LAMBDA {
      Chunk sum{};
      for (; i + kChunksAtOnce <= end; i += kChunksAtOnce) {
        const Chunks terms = chunk(i).terms(splat<Chunks>(greatest), ahead);
        unroll<4>([&](int v) MYLIB_LAMBDA { sum.parts[v % kVectors] += terms.parts[v]; });
      }
      for (; i < end; ++i) sum = sum + chunk(i).terms(splat<Chunk>(greatest), ahead);
      return sum;
    });
    const Chunk back = row.moved(last_, last_).terms(splat<Chunk>(greatest), ahead);
    return fold((front + where(is_new_, back, 0)).parts,
                [](V a, V b) MYLIB_LAMBDA { return a + b; });
  }

  MYLIB_INLINE void finish(Cursor<Rule> row, T factor) const {
    const Chunk back = row.moved(last_, last_).results(splat<Chunk>(factor));
    int64_t at = 0;
    for (; at + int64_t{sizeof(Chunks)} <= last_; at += sizeof(Chunks))
      store_pack(row.out + at, row.moved(at, at).results(splat<Chunks>(factor)));
    for (; at < last_; at += kRowLaneBytes)
      store_pack(row.out + at, row.moved(at, at).results(splat<Chunk>(factor)));
    store_pack(row.out + last_, back);
  }

 private:
  int64_t last_;                        // Where the last chunk starts.
  int64_t before_last_;                 // In chunks.
  decltype(Chunk() < Chunk()) is_new_;  // In the last chunk.
};

// Each pass takes a band of rows, whose chains of operations can then overlap.
template <class Rule, class T>
void run_rows(const LineTile& given) {
  constexpr int64_t kMostInBand = 16;
  constexpr int64_t kBytesInL1 = 8192;
  const LineTile tile = given;
  const int64_t bytes = tile.length * sizeof(T);
  const int64_t band = std::clamp<int64_t>(kBytesInL1 / bytes, 1, kMostInBand);
  const int64_t ahead = bytes <= detail::kFitsL2 ? band * bytes : kPrefetchDistance;
  const Row<Rule, T> shape(bytes);
  const Cursor<Rule> top{tile.in[0], tile.in[1], tile.out, tile.out};
  std::array<T, kMostInBand> of_rows{};
  for (int64_t first = 0; first < tile.count; first += band) {
    const int64_t rows = std::min(band, tile.count - first);
    const auto row = [&](int64_t r) MYLIB_LAMBDA {
      return top.moved((first + r) * bytes, (first + r) * bytes);
    };
    for (int64_t r = 0; Rule::kIsForward && r < rows; ++r) of_rows[r] = shape.greatest(row(r).a);
    for (int64_t r = 0; r < rows; ++r) of_rows[r] = shape.sum(row(r), of_rows[r], ahead);
    for (int64_t r = 0; r < rows; r += kLanesOf<Vec<T>>)
      store(&of_rows[r], Rule::factor(load<Vec<T>>(&of_rows[r])));
    for (int64_t r = 0; r < rows; ++r) shape.finish(row(r), of_rows[r]);
  }
}

template <class Rule>
constexpr std::array<LineKernels, 2> kKernelsOf{
    {{run_rows<Rule, double>, run_columns<Rule, double>},
     {run_rows<Rule, float>, run_columns<Rule, float>}}};

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(LineTable, of_lines) = {kKernelsOf<Softmax>, kKernelsOf<LogSoftmax>,
                                                      kKernelsOf<SoftmaxGradient>,
                                                      kKernelsOf<LogSoftmaxGradient>};

}  // namespace mylib::map
