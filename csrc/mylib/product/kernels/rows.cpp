// Dense rows, each times an element of `left`, with a lane for each column. So the bits are those
// of a scalar loop, at any width of vector.
#include "mylib/product/kernels/sums.h"

namespace mylib::product {
namespace {

constexpr int kMostRows = 6;

// Adds the terms from `start` to `stop` to some vectors of totals, from this row and column on.
template <class In, class Sum, int Rows, int Vectors>
MYLIB_INLINE void add_run(const Block& block, int64_t start, int64_t stop, int64_t row,
                          int64_t column) {
  using V = Vec<Sum>;
  constexpr int64_t kBytes = kLanesOf<V> * sizeof(In);
  // Whether `right` may be far off in memory. Float32 with sums of its own type is a panel in the
  // cache, or else a few planes.
  constexpr bool kIsFar = std::is_same_v<Sum, SumOf<In>>;
  std::array<std::array<V, Vectors>, Rows> sums;
  unroll<Rows>([&](int i) MYLIB_LAMBDA { sums[i] = {}; });
  const char* left = block.left + (row * block.left_pitch) + (start * sizeof(Sum));
  const char* right = block.right + (start * block.right_stride) + (column * sizeof(In));
  char* totals = block.totals + (row * block.totals_pitch) + (column * sizeof(Sum));
  if (!kIsFar && block.result == nullptr) {
    unroll<Rows>([&](int i) MYLIB_LAMBDA {
      prefetch<Vectors * kVectorBytes>(totals, i * block.totals_pitch);
    });
  }
  for (int64_t k = 0; !kIsFar && block.result != nullptr && k < stop; ++k)
    prefetch<Vectors * kBytes>(right + (k * block.right_stride), block.ahead);
  for (int64_t k = 0; k < stop - start; ++k) {
    const char* from = right + (k * block.right_stride);
    if constexpr (kIsFar) prefetch<Vectors * kBytes>(from, block.ahead);
    std::array<V, Vectors> x;
    unroll<Vectors>([&](int v) MYLIB_LAMBDA { x[v] = load_as<V, In>(from + (v * kBytes)); });
    unroll<Rows>([&](int i) MYLIB_LAMBDA {
      const V y = splat<V>(load<Sum>(left + (i * block.left_pitch) + (k * sizeof(Sum))));
      unroll<Vectors>([&](int v)
                          MYLIB_LAMBDA { sums[i][v] = add_product<In>(sums[i][v], x[v], y); });
    });
  }
  const V alpha = splat<V>(block.alpha);
  const auto write = [&](bool adds, auto to) MYLIB_LAMBDA {
    unroll<Rows>([&](int i) MYLIB_LAMBDA {
      unroll<Vectors>([&](int64_t v) MYLIB_LAMBDA {
        char* own = totals + (i * block.totals_pitch) + (v * kVectorBytes);
        to(own, i, v, new_totals(own, sums[i][v], alpha, adds));
      });
    });
  };
  if (block.result != nullptr) {
    return write(block.adds, [&](char* /*own*/, int i, int64_t v, V total) MYLIB_LAMBDA {
      char* to = block.result + ((row + i) * block.result_stride) + (column * sizeof(In));
      if (v * kBytes % kCacheLine == 0) prefetch<1>(to + (v * kBytes), block.ahead);
      store_as<In>(to + (v * kBytes), total);
    });
  }
  const auto back = [](char* own, int, int64_t, V total) MYLIB_LAMBDA { store(own, total); };
  block.adds || start > 0 ? write(true, back) : write(false, back);
}

template <class In, class Sum, int Rows>
__attribute__((noinline)) void add_runs(const Block& given, int64_t run) {
  const Block block = given;  // A copy, which no store can alias.
  constexpr int64_t kLanes = kLanesOf<Vec<Sum>>;
  constexpr int kMostVectors = Rows <= 2 ? 4 : kSumRegisters / kMostRows;
  for (int64_t start = 0; start < block.depth; start += run) {
    const int64_t stop = std::min(start + run, block.depth);
    int64_t column = 0;
    const auto add_columns = [&]<int Vectors>() MYLIB_LAMBDA {
      for (; column + ((Vectors - 1) * kLanes) < block.columns; column += Vectors * kLanes) {
        for (int64_t row = 0; row < block.rows; row += Rows)
          add_run<In, Sum, Rows, Vectors>(block, start, stop, row, column);
      }
    };
    add_columns.template operator()<kMostVectors>();
    if constexpr (kMostVectors > 2) add_columns.template operator()<2>();
    add_columns.template operator()<1>();
  }
}

template <class In, class Sum>
void add_rows_of(const Block& block, int64_t run) {
  in_groups<kMostRows>(block,
                       [&]<int Rows>(const Block& part) { add_runs<In, Sum, Rows>(part, run); });
}

void add_any_rows(const Block& block, int64_t run) {
  if (block.sums != sums_of(block.type)) return add_rows_of<float, float>(block, run);
  with_type(FloatTypes(), block.type, [&]<class In>() { add_rows_of<In, SumOf<In>>(block, run); });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(add_rows) = add_any_rows;

}  // namespace mylib::product
