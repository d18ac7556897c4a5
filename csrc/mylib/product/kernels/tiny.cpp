// Small matrices, row by row: a row of the result is a sum of the rows of `right`, which stay in
// registers. Each result has a lane, so the bits are those of a scalar loop.
#include "mylib/product/kernels/sums.h"
#include "mylib/simd/transpose.h"

namespace mylib::product {
namespace {

using V = Vec<double>;
constexpr int kLanes = kLanesOf<V>;

// For pick_words: lane i gets lane i / width * stride, or else i % width.
struct Picks {
  Words by_row{};
  Words by_column{};

  MYLIB_INLINE Picks(int64_t width, int64_t stride) {
    const auto words = iota<Vec<int32_t>>();
    const auto lanes = __builtin_convertvector(words >> 1, Floats);
    const auto rows = __builtin_convertvector(lanes / splat<Floats>(width), Vec<int32_t>);
    by_row = as<Words>((2 * static_cast<int32_t>(stride) * rows) + (words & 1)) % (2 * kLanes);
    by_column = as<Words>(words - (2 * static_cast<int32_t>(width) * rows));
  }
};

// Element k of a row, in all lanes. Two float32 share a conversion.
template <class In, int Depth>
MYLIB_INLINE V spread(const In* row, int k) {
  if constexpr (std::is_same_v<In, float> && kLanes > 2) {
    using Narrow = Vec<float, kLanes>;
    if ((k | 1) >= Depth) return extend<V, float>(splat<Narrow>(row[k]));
    const auto pairs = splat<Vec<uint64_t, kLanes / 2>>(load<uint64_t>(row + (k & ~1)));
    const V both = extend<V, float>(as<Narrow>(pairs));
    return [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
      return k % 2 == 0 ? __builtin_shufflevector(both, both, (I & ~1)...)
                        : __builtin_shufflevector(both, both, (I | 1)...);
    }(std::make_integer_sequence<int, kLanes>());
  } else {
    return splat<V>(row[k]);
  }
}

// Whole vectors overlap the next rows, so the last few are left for this.
template <class In>
__attribute__((noinline)) void multiply_one_by_one(const TinyProducts& job, int64_t first_row) {
  for (int64_t index = first_row / job.rows; index < job.count; ++index) {
    const auto start = [&](const Dense& of) {
      return reinterpret_cast<In*>(of.data) + (index * of.step);
    };
    for (int64_t i = std::max<int64_t>(first_row - (index * job.rows), 0); i < job.rows; ++i) {
      for (int64_t j = 0; j < job.columns; ++j) {
        double sum = 0;
        for (int64_t k = 0; k < job.depth; ++k) {
          const double a = start(job.left)[(i * job.depth) + k];
          const double b = start(job.right)[(k * job.columns) + j];
          sum = std::is_same_v<In, double> ? __builtin_fma(a, b, sum) : sum + (a * b);
        }
        const int64_t at = (i * job.columns) + j;
        if (job.bias.data != nullptr) sum = (job.alpha * sum) + (job.beta * start(job.bias)[at]);
        start(job.result)[at] = static_cast<In>(sum);
      }
    }
  }
}

// A vector has `at_once` rows of the result if it `Packs`, and otherwise a row takes `Vectors`.
template <class In, int Depth, int Vectors, bool Packs>
__attribute__((noinline)) void multiply_rows(const TinyProducts& given, int64_t rows_in_all,
                                             int64_t at_once) {
  const TinyProducts job = given;  // A copy, which no store can alias.
  const Picks picks(job.columns, 1);
  const Words of_left = Picks(job.columns, Depth).by_row;
  const V alpha = splat<V>(job.alpha);
  const V beta = splat<V>(job.beta);
  const auto wide = [](const In* from) MYLIB_LAMBDA {
    return load_as<V, In>(reinterpret_cast<const char*>(from));
  };
  for (int64_t index = 0; rows_in_all > 0; ++index, rows_in_all -= job.rows) {
    const auto start = [&](const Dense& of) MYLIB_LAMBDA {
      return reinterpret_cast<In*>(of.data) + (index * of.step);
    };
    std::array<std::array<V, Vectors>, Depth> right;
    prefetch<Depth * Depth * sizeof(In)>(start(job.right), kPrefetchDistance);
    unroll<Depth>([&](int k) MYLIB_LAMBDA {
      unroll<Vectors>([&](int v) MYLIB_LAMBDA {
        const V row = wide(start(job.right) + (k * job.columns) + (v * kLanes));
        right[k][v] = Packs ? pick_words(row, picks.by_column) : row;
      });
    });
    const In* left = start(job.left);
    In* result = start(job.result);
    const int64_t size = std::min(job.rows, rows_in_all) * job.columns;
    for (int64_t at = 0; at < size; at += at_once * job.columns, left += at_once * Depth) {
      prefetch<1>(left, kPrefetchDistance);
      prefetch<1>(result + at, kPrefetchDistance);
      std::array<V, Vectors> sums{};
      const V rows = Packs ? wide(left) : V{};
      unroll<Depth>([&](int k) MYLIB_LAMBDA {
        const V x = Packs ? pick_words(rows, (of_left + (2 * k)) % (2 * kLanes))
                          : spread<In, Depth>(left, k);
        unroll<Vectors>([&](int v)
                            MYLIB_LAMBDA { sums[v] = add_product<In>(sums[v], x, right[k][v]); });
      });
      unroll<Vectors>([&](int v) MYLIB_LAMBDA {
        const int64_t lane = at + (v * kLanes);
        if (__builtin_expect(job.bias.data != nullptr, 0))
          sums[v] = (alpha * sums[v]) + (beta * wide(start(job.bias) + lane));
        store_as<In>(reinterpret_cast<char*>(result + lane), sums[v]);
      });
    }
  }
}

template <class In>
void multiply_all(const TinyProducts& job) {
  const int64_t at_once = std::min(job.rows, kLanes / std::max(job.depth, job.columns));
  const int64_t spare = detail::ceil_div(kTinySide, std::min(job.depth, job.columns)) - 1;
  const int64_t rows = std::max<int64_t>((job.count * job.rows) - spare, 0);
  with_count<kTinySide>(job.depth, [&]<int Depth>() {
    if constexpr (2 * Depth <= kLanes) {
      if (at_once > 1) return multiply_rows<In, Depth, 1, true>(job, rows, at_once);
    }
    if (job.columns <= kLanes) return multiply_rows<In, Depth, 1, false>(job, rows, 1);
    multiply_rows<In, Depth, kTinySide / kLanes, false>(job, rows, 1);
  });
  multiply_one_by_one<In>(job, rows);
}

void multiply_any(const TinyProducts& job) {
  with_type(WideTypes(), job.type, [&]<class In>() { multiply_all<In>(job); });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(multiply_dense) = multiply_any;

}  // namespace mylib::product
