// Small matrices, row by row: a row of the result is a sum of the rows of `right`, which stay in
// registers. Each result has a lane, so the bits are those of a scalar loop.
#include "mylib/product/kernels/sums.h"
#include "mylib/simd/transpose.h"

namespace mylib::product {
namespace {

template <class In, int Depth>
struct Tiny {
  using Sum = std::conditional_t<Depth <= kShallow, In, double>;
  using V = Vec<Sum>;
  static constexpr int kLanes = kLanesOf<V>;
  static constexpr int kWordsEach = kLanesOf<Words> / kLanes;

  static MYLIB_INLINE In* start(const Dense& of, int64_t index) {
    return reinterpret_cast<In*>(of.data) + (index * of.step);
  }

  static MYLIB_INLINE V lanes_at(const In* from) {
    return load_as<V, In>(reinterpret_cast<const char*>(from));
  }

  // The first `rows` of all matrices together. If it `Packs`, a vector has `at_once` of them, and
  // otherwise each takes `Vectors`.
  template <int Vectors, bool Packs>
  __attribute__((noinline)) static void in_vectors(const TinyProducts& given, int64_t rows,
                                                   int64_t at_once) {
    const TinyProducts job = given;  // A copy, which no store can alias.
    // For each word of a packed result: its row, and the words of the operands that it needs.
    const auto word = iota<Words>();
    const auto width = static_cast<uint32_t>(job.columns * kWordsEach);
    const auto row_of = __builtin_convertvector(iota<Floats>() / splat<Floats>(width), Words);
    const Words of_left = (row_of * (Depth * kWordsEach)) + (word % kWordsEach);
    const Words of_right = word - (row_of * width);
    const bool is_plain = job.bias.data == nullptr && job.alpha == 1;
    const V alpha = splat<V>(job.alpha);
    const V beta = splat<V>(job.beta);
    for (int64_t index = 0; rows > 0; ++index, rows -= job.rows) {
      std::array<std::array<V, Vectors>, Depth> right;
      prefetch<Depth * Depth * sizeof(In)>(start(job.right, index), kPrefetchDistance);
      unroll<Depth>([&](int k) MYLIB_LAMBDA {
        unroll<Vectors>([&](int v) MYLIB_LAMBDA {
          const V row = lanes_at(start(job.right, index) + (k * job.columns) + (v * kLanes));
          right[k][v] = Packs ? pick_words(row, of_right) : row;
        });
      });
      const In* left = start(job.left, index);
      In* result = start(job.result, index);
      const int64_t size = std::min(job.rows, rows) * job.columns;
      for (int64_t at = 0; at < size; at += at_once * job.columns, left += at_once * Depth) {
        prefetch<1>(left, kPrefetchDistance);
        prefetch<1>(result + at, kPrefetchDistance);
        std::array<V, Vectors> sums{};
        unroll<Depth>([&](int k) MYLIB_LAMBDA {
          const V x =
              Packs ? pick_words(lanes_at(left), (of_left + (k * kWordsEach)) % kLanesOf<Words>)
                    : splat<V>(left[k]);
          unroll<Vectors>([&](int v)
                              MYLIB_LAMBDA { sums[v] = multiply_add(x, right[k][v], sums[v]); });
        });
        unroll<Vectors>([&](int v) MYLIB_LAMBDA {
          const int64_t lane = at + (v * kLanes);
          if (__builtin_expect(!is_plain, 0)) {
            const V bias = job.bias.data == nullptr ? V{} : lanes_at(start(job.bias, index) + lane);
            sums[v] = multiply_add(alpha, sums[v], beta * bias);
          }
          store_as<In>(reinterpret_cast<char*>(result + lane), sums[v]);
        });
      }
    }
  }

  // The rows from `first` on.
  static void one_by_one(const TinyProducts& job, int64_t first) {
    for (int64_t index = first / job.rows; index < job.count; ++index) {
      for (int64_t i = std::max<int64_t>(first - (index * job.rows), 0); i < job.rows; ++i) {
        for (int64_t j = 0; j < job.columns; ++j) {
          Sum sum = 0;
          for (int64_t k = 0; k < Depth; ++k) {
            sum = fused(start(job.left, index)[(i * Depth) + k],
                        start(job.right, index)[(k * job.columns) + j], sum);
          }
          const int64_t at = (i * job.columns) + j;
          const Sum bias = job.bias.data == nullptr ? 0 : start(job.bias, index)[at];
          sum = fused(job.alpha, sum, static_cast<Sum>(job.beta) * bias);
          start(job.result, index)[at] = static_cast<In>(sum);
        }
      }
    }
  }

  static MYLIB_INLINE Sum fused(auto a, Sum b, Sum c) {
    if constexpr (std::is_same_v<Sum, float>) {
      return __builtin_fmaf(static_cast<float>(a), b, c);
    } else {
      return __builtin_fma(a, b, c);
    }
  }

  static void run(const TinyProducts& job) {
    constexpr int kWidest = std::max<int>(kTinySide / kLanes, 1);
    // Vectors overlap the rows that follow, so they stop short of the last few.
    const int64_t spare = ((kWidest * kLanes) - 1) / std::min(job.depth, job.columns);
    const int64_t rows = std::max<int64_t>((job.count * job.rows) - spare, 0);
    const int64_t at_once = std::min(job.rows, kLanes / std::max(job.depth, job.columns));
    if (at_once > 1) {
      in_vectors<1, 2 * Depth <= kLanes>(job, rows, at_once);
    } else if (job.columns <= kLanes) {
      in_vectors<1, false>(job, rows, 1);
    } else {
      in_vectors<kWidest, false>(job, rows, 1);
    }
    one_by_one(job, rows);
  }
};

void multiply_any(const TinyProducts& job) {
  with_type(WideTypes(), job.type, [&]<class In>() {
    with_count<kTinySide>(job.depth, [&]<int Depth>() { Tiny<In, Depth>::run(job); });
  });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(multiply_dense) = multiply_any;

}  // namespace mylib::product
