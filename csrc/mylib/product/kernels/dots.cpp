// A few rows against dense columns, with vectors along both. Element d goes to chain d % 8, or
// d % 16 for sums of float32, and the chains are folded in halves. So all instruction sets give the
// same bits.
#include <algorithm>
#include <bit>

#include "mylib/product/kernels/sums.h"

namespace mylib::product {
namespace {

constexpr int kVectors = kCacheLine / kVectorBytes;  // That hold the chains of one sum.
constexpr int kMostRows = kVectors == 1 ? 6 : 3;

// The vectors hold runs of 2 * Half lanes. Adds up each run, into the first lanes of one vector.
template <int Half, class V, size_t N>
MYLIB_INLINE V fold(std::array<V, N> runs) {
  if constexpr (Half == 0) {
    return runs[0];
  } else {
    std::array<V, (N + 1) / 2> halves;
    unroll<(N + 1) / 2>([&](int i) MYLIB_LAMBDA {
      const V a = runs[2 * i % N];
      const V b = runs[((2 * i) + 1) % N];
      halves[i] = [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
        return __builtin_shufflevector(a, b, (I + (I / Half * Half))...) +
               __builtin_shufflevector(a, b, (I + (I / Half * Half) + Half)...);
      }(std::make_integer_sequence<int, kLanesOf<V>>());
    });
    return fold<Half / 2>(halves);
  }
}

// Rows of `left` against as many columns as the registers allow.
template <class In, Term Kind, int Rows>
struct Dots {
  using Sum = SumOf<In>;
  using V = Vec<Sum>;
  static constexpr int64_t kLanes = kLanesOf<V>;
  static constexpr int64_t kChains = kVectors * kLanes;
  static constexpr int64_t kInLine = kCacheLine / sizeof(In);
  static constexpr int kColumns = std::bit_floor(
      static_cast<unsigned>(std::min({kSumRegisters / (Rows * kVectors), kLanesOf<V>, 4})));

  std::array<std::array<std::array<V, kVectors>, kColumns>, Rows> sums;
  std::array<const char*, kColumns> columns;
  const char* left;
  int64_t pitch;

  // One element for each chain. `keep` gets those of a column, and the place of the first.
  MYLIB_INLINE void add(int64_t at, auto keep) {
    unroll<kVectors>([&](int v) MYLIB_LAMBDA {
      const int64_t first = at + (v * kLanes);
      std::array<V, kColumns> x;
      unroll<kColumns>([&](int j) MYLIB_LAMBDA {
        x[j] = keep(load_as<V, In>(columns[j] + (first * sizeof(In))), first);
      });
      unroll<Rows>([&](int i) MYLIB_LAMBDA {
        const V y = detached(load<V>(left + (i * pitch) + (first * sizeof(Sum))));
        unroll<kColumns>([&](int j) MYLIB_LAMBDA {
          V& sum = sums[i][j][v];
          sum = Kind == Term::kProduct ? add_product<In>(sum, x[j], y) : sum + square(x[j] - y);
        });
      });
    });
  }

  MYLIB_INLINE void add_all(int64_t depth, int64_t ahead) {
    unroll<Rows>([&](int i) MYLIB_LAMBDA {
      unroll<kColumns>([&](int j) MYLIB_LAMBDA { sums[i][j] = {}; });
    });
    const auto fetch = [&](int64_t at) MYLIB_LAMBDA {
      unroll<kColumns>(
          [&](int j) MYLIB_LAMBDA { prefetch<kCacheLine>(columns[j] + (at * sizeof(In)), ahead); });
    };
    int64_t at = 0;
    for (; at + kInLine <= depth; at += kInLine) {
      fetch(at);
      unroll<kInLine / kChains>([&](int step) MYLIB_LAMBDA {
        add(at + (step * kChains), [](V x, int64_t /*first*/) MYLIB_LAMBDA { return x; });
      });
    }
    for (; at < depth; at += kChains) {
      fetch(at);
      add(at, [&](V x, int64_t first)
                  MYLIB_LAMBDA { return iota<V>() < splat<V>(depth - first) ? x : V{}; });
    }
  }

  MYLIB_INLINE Vec<Sum, kColumns> totals_of(int row) {
    std::array<V, kColumns> runs;
    unroll<kColumns>([&](int j) MYLIB_LAMBDA {
      std::array<V, kVectors> chains = sums[row][j];
      if constexpr (kVectors == 4) chains = {chains[0] + chains[2], chains[1] + chains[3]};
      if constexpr (kVectors >= 2) chains[0] += chains[1];
      runs[j] = detached(chains[0]);
    });
    const V all = fold<kLanes / 2>(runs);
    return load<Vec<Sum, kColumns>>(&all);
  }

  __attribute__((noinline)) static void run(const Block& given) {
    const Block block = given;  // A copy, which no store can alias.
    const auto alpha = splat<Vec<Sum, kColumns>>(block.alpha);
    for (int64_t row = 0; row < block.rows; row += Rows) {
      for (int64_t first = 0; first < block.columns; first += kColumns) {
        Dots dots;
        dots.left = block.left + (row * block.left_pitch);
        dots.pitch = block.left_pitch;
        unroll<kColumns>([&](int j) MYLIB_LAMBDA {
          dots.columns[j] =
              block.right + (std::min(first + j, block.columns - 1) * block.right_stride);
        });
        dots.add_all(block.depth, block.ahead);
        unroll<Rows>([&](int i) MYLIB_LAMBDA {
          char* totals = block.totals + ((row + i) * block.totals_pitch) + (first * sizeof(Sum));
          store(totals, new_totals(totals, dots.totals_of(i), alpha, block.adds));
        });
      }
    }
  }
};

template <class In, Term Kind>
void add_dots_of(const Block& block) {
  in_groups<kMostRows>(block, []<int Rows>(const Block& part) { Dots<In, Kind, Rows>::run(part); });
}

void add_any_dots(const Block& block, Term term) {
  if (term == Term::kSquaredDifference) return add_dots_of<float, Term::kSquaredDifference>(block);
  with_type(FloatTypes(), block.type, [&]<class In>() { add_dots_of<In, Term::kProduct>(block); });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(add_dots) = add_any_dots;

}  // namespace mylib::product
