// A rule makes a term of each element, a factor of each line's sum of terms, and then the results.
// One with a single input first subtracts the line's greatest element, and keeps one number for
// each element in between.
#include "mylib/map/kernels/lines.h"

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
    return sum == sum ? Logarithm<V>::of_usual(sum).parts().nearest() : sum;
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
  return a > b ? a : b;
}

// The sums of terms(i) for i below `count`, in N vectors. Short runs are added plainly, and then
// join a total that keeps what it rounds off.
template <class V, int N>
MYLIB_INLINE std::array<V, N> sums(int64_t count, auto terms) {
  constexpr int64_t kRun = 8;
  std::array<V, N> total{};
  std::array<V, N> lost{};
  for (int64_t first = 0; first < count; first += kRun) {
    std::array<V, N> run{};
    const int64_t last = std::min(first + kRun, count);
#pragma GCC unroll 1
    for (int64_t i = first; i < last; ++i) {
      const std::array<V, N> each = terms(i);
      unroll<N>([&](int v) MYLIB_LAMBDA { run[v] += each[v]; });
    }
    if (count <= kRun) return run;
    unroll<N>([&](int v) MYLIB_LAMBDA {
      const Precise<V> sum = exact_sum(total[v], run[v]);
      total[v] = sum.high;
      lost[v] += sum.low;
    });
  }
  unroll<N>([&](int v) MYLIB_LAMBDA { total[v] += lost[v] == lost[v] ? lost[v] : V{}; });
  return total;
}

// The passes of a rule, on N vectors side by side at a time.
template <class Rule, class T, int N>
struct Passes {
  using V = Vec<T>;
  using Vectors = std::array<V, N>;
  static constexpr int64_t kBytes = sizeof(Vectors);

  static MYLIB_INLINE Vectors each(auto f) {
    Vectors all;
    unroll<N>([&](int v) MYLIB_LAMBDA { all[v] = f(v); });
    return all;
  }
  static MYLIB_INLINE V at(const char* data, int64_t v) { return load<V>(data + (v * sizeof(V))); }
  static MYLIB_INLINE void put(char* data, const Vectors& all) {
    unroll<N>([&](int64_t v) MYLIB_LAMBDA { store(data + (v * sizeof(V)), all[v]); });
  }

  static MYLIB_INLINE Vectors greatest(const Vectors& so_far, const char* x) {
    return each([&](int v) MYLIB_LAMBDA { return greater(so_far[v], at(x, v)); });
  }

  static MYLIB_INLINE Vectors terms(const char* a, const char* b, const Vectors& most, char* kept) {
    if constexpr (Rule::kIsForward) {
      const Vectors all = each([&](int v) MYLIB_LAMBDA { return Rule::keep(at(a, v) - most[v]); });
      put(kept, all);
      return each([&](int v) MYLIB_LAMBDA { return Rule::term(all[v]); });
    } else {
      return each([&](int v) MYLIB_LAMBDA { return Rule::term(at(a, v), at(b, v)); });
    }
  }

  static MYLIB_INLINE Vectors results(const char* a, const char* b, const char* kept,
                                      const Vectors& factors) {
    return each([&](int v) MYLIB_LAMBDA {
      if constexpr (Rule::kIsForward) return Rule::result(factors[v], at(kept, v));
      if constexpr (!Rule::kIsForward) return Rule::result(factors[v], at(a, v), at(b, v));
    });
  }

  // The pass that computes leaves memory idle, so it asks for what comes later.
  static MYLIB_INLINE void fetch(const char* a, const char* b, const char* out, int64_t ahead) {
    prefetch<kBytes>(a, ahead);
    if constexpr (!Rule::kIsForward) prefetch<kBytes>(b, ahead);
    prefetch<kBytes>(out, ahead);
  }
};

template <class Rule, class T>
void run_columns(const LineTile& given) {
  using P = Passes<Rule, T, 4>;
  using Vectors = P::Vectors;
  const auto [in, all_out, length, count, pitch, strip] = given;
  const int64_t bytes = count * sizeof(T);
  const int64_t kept_pitch = strip != nullptr ? P::kBytes : pitch;
  for (int64_t first = 0; first < bytes; first += P::kBytes) {
    const int64_t start = std::max<int64_t>(std::min(first, bytes - P::kBytes), 0);
    const char* a = in[0] + start;
    const char* b = in[1] + start;
    char* out = all_out + start;
    char* kept = strip != nullptr ? strip : out;
    Vectors most = P::each([](int) MYLIB_LAMBDA { return -highest<Vec<T>>(); });
    if constexpr (Rule::kIsForward) {
      for (int64_t i = 0; i < length; ++i) most = P::greatest(most, a + (i * pitch));
    }
    const Vectors total = sums<Vec<T>, 4>(length, [&, pitch = pitch](int64_t i) MYLIB_LAMBDA {
      const int64_t row = i * pitch;
      P::fetch(a + row, b + row, out + row, kWidestStrip);
      return P::terms(a + row, b + row, most, kept + (i * kept_pitch));
    });
    const Vectors factors = P::each([&](int v) MYLIB_LAMBDA { return Rule::factor(total[v]); });
    for (int64_t i = 0, row = 0; i < length; ++i, row += pitch)
      P::put(out + row, P::results(a + row, b + row, kept + (i * kept_pitch), factors));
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

// A row goes in chunks, of which the last may overlap the one before. Each pass takes a band of
// rows, since a core cannot see past the end of one row to its next pass.
template <class Rule, class T>
class Rows {
  static constexpr int kVectors = kRowLaneBytes / kVectorBytes;
  static constexpr int64_t kMostInBand = 16;
  using P = Passes<Rule, T, kVectors>;
  using V = P::V;
  using Vectors = P::Vectors;

  static MYLIB_INLINE Vectors all(T value) {
    return P::each([&](int) MYLIB_LAMBDA { return splat<V>(value); });
  }

  static MYLIB_INLINE T greatest(const char* x, int64_t last) {
    // Two chains, of which each takes a half of the row.
    Vectors front = all(-HUGE_VAL);
    Vectors back = front;
    for (int64_t at = 0; 2 * at <= last + kRowLaneBytes - 1 && at <= last; at += kRowLaneBytes) {
      front = P::greatest(front, x + at);
      back = P::greatest(back, x + last - at);
    }
    return fold(P::each([&](int v) MYLIB_LAMBDA { return greater(front[v], back[v]); }),
                [](V a, V b) MYLIB_LAMBDA { return greater(a, b); });
  }

 public:
  static void run(const LineTile& tile) {
    constexpr int64_t kBytesInL1 = 8192;
    const int64_t bytes = tile.length * sizeof(T);
    const int64_t last = bytes - kRowLaneBytes;
    const int64_t before_last = (bytes - 1) / kRowLaneBytes;  // In chunks.
    const int64_t band = std::clamp<int64_t>(kBytesInL1 / bytes, 1, kMostInBand);
    const auto seen = static_cast<T>(((before_last * kRowLaneBytes) - last) / int64_t{sizeof(T)});
    const int64_t ahead = bytes <= detail::kFitsL2 ? band * bytes : kPrefetchDistance;
    std::array<T, kMostInBand> of_rows{};
    for (int64_t first = 0; first < tile.count; first += band) {
      const int64_t rows = std::min(band, tile.count - first);
      const auto each_row = [&](auto body) MYLIB_LAMBDA {
        for (int64_t r = 0, at = first * bytes; r < rows; ++r, at += bytes)
          body(of_rows[r], tile.in[0] + at, tile.in[1] + at, tile.out + at);
      };
      if constexpr (Rule::kIsForward) {
        each_row([&](T& most, const char* x, const char*, char*)
                     MYLIB_LAMBDA { most = greatest(x, last); });
      }
      each_row([&](T& of_row, const char* a, const char* b, char* out) MYLIB_LAMBDA {
        const Vectors most = all(of_row);
        const auto terms = [&](int64_t at) MYLIB_LAMBDA {
          P::fetch(a + at, b + at, out + at, ahead);
          return P::terms(a + at, b + at, most, out + at);
        };
        const Vectors front = sums<V, kVectors>(
            before_last, [&](int64_t i) MYLIB_LAMBDA { return terms(i * kRowLaneBytes); });
        const Vectors end = terms(last);
        of_row = fold(P::each([&](int v) MYLIB_LAMBDA {
                        const V lane = iota<V>() + static_cast<T>(v * kLanesOf<V>);
                        return front[v] + (lane < seen ? V{} : end[v]);
                      }),
                      [](V x, V y) MYLIB_LAMBDA { return x + y; });
      });
      for (int64_t r = 0; r < rows; r += kLanesOf<V>)
        store(&of_rows[r], Rule::factor(load<V>(&of_rows[r])));
      each_row([&](T& factor, const char* a, const char* b, char* out) MYLIB_LAMBDA {
        const Vectors factors = all(factor);
        const Vectors end = P::results(a + last, b + last, out + last, factors);
        for (int64_t at = 0; at < last; at += kRowLaneBytes)
          P::put(out + at, P::results(a + at, b + at, out + at, factors));
        P::put(out + last, end);
      });
    }
  }
};

template <class Rule>
constexpr std::array<LineKernels, 2> kKernelsOf{
    {{Rows<Rule, double>::run, run_columns<Rule, double>},
     {Rows<Rule, float>::run, run_columns<Rule, float>}}};

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(LineTable, of_lines) = {kKernelsOf<Softmax>, kKernelsOf<LogSoftmax>,
                                                      kKernelsOf<SoftmaxGradient>,
                                                      kKernelsOf<LogSoftmaxGradient>};

}  // namespace mylib::map
