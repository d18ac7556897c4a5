// Estimates of scores in float32. screen.cpp bounds their errors, and counts on the order of sums
// only this far: one along a row is spread over a vector's lanes, and one across has leaves.
#include <cmath>

#include "mylib/pairwise/kernels/tile.h"
#include "mylib/simd/prefetch.h"
#include "mylib/simd/transpose.h"
#include "mylib/simd/widen.h"

namespace mylib::pairwise {
namespace {

constexpr int64_t kVector = kLanesOf<Floats>;
constexpr int64_t kLanes = kPanelLanes<float>;
using Four = Vec<float, 4>;

// Fused or not, as the instruction set has it.
constexpr auto kAddProduct = [](Floats sum, Floats a, Floats b)
                                 MYLIB_LAMBDA { return add_exact_product(sum, a, b); };

// Prefetches an equal share at each of some steps.
class Pace {
 public:
  MYLIB_INLINE Pace(Ahead ahead, int64_t steps)
      : ahead_(ahead), share_((ahead.bytes + steps - 1) / steps) {}

  MYLIB_INLINE void step() {
    due_ = std::min(due_ + share_, ahead_.bytes);
    for (; done_ < due_; done_ += kCacheLine) prefetch<kCacheLine, kToL2>(ahead_.data, done_);
  }

 private:
  Ahead ahead_;
  int64_t share_;
  int64_t due_ = 0;
  int64_t done_ = 0;
};

// The sum of each vector's lanes.
MYLIB_INLINE Four sum_each(Square<Floats> vectors) {
  transpose_pieces<Floats>(vectors);
  Floats sums = (vectors[0] + vectors[1]) + (vectors[2] + vectors[3]);
  if constexpr (kVector > 8) sums += exchange_lanes<8 % kVector>(sums);
  if constexpr (kVector > 4) sums += exchange_lanes<4 % kVector>(sums);
  return __builtin_shufflevector(sums, sums, 0, 1, 2, 3);
}

template <class In>
MYLIB_INLINE Floats centred(const char* row, const char* centre, int64_t at) {
  if constexpr (std::is_same_v<In, double>) {
    const auto half = [&](int64_t i) MYLIB_LAMBDA {
      return load<Vec<double>>(row + (i * 8)) - load<Vec<double>>(centre + (i * 8));
    };
    return narrow_lanes({half(at), half(at + (kVector / 2))});
  } else {
    return load_as<Floats, In>(row + (at * sizeof(In))) - load<Floats>(centre + (at * 4));
  }
}

// Takes four rows at a time. Beyond the last, it takes that one again.
template <class In, bool Multiplies>
void centre_as(const Centring& given) {
  const Centring job = given;  // A copy, which no store can alias.
  // The last vector ends with the row, if that is wide enough.
  const int64_t last = std::max<int64_t>(job.width - kVector, 0);
  const int64_t whole = (job.width - 1) / kVector * kVector;
  const auto lane = iota<Vec<int32_t>>();
  const auto inside = lane < static_cast<int32_t>(job.width - last);
  const auto fresh = lane >= static_cast<int32_t>(whole - last);
  constexpr int64_t kLeastAhead = 4096;
  const int64_t ahead = std::max(4 * job.from_stride, kLeastAhead);
  Pace pace(job.ahead, (job.count + 3) / 4);
  for (int64_t first = 0; first < job.count; first += 4) {
    pace.step();
    std::array<const char*, 4> from;
    unroll<4>([&](int r) MYLIB_LAMBDA {
      from[r] = job.from + (std::min(first + r, job.count - 1) * job.from_stride);
    });
    Square<Floats> sums{};
    Square<Floats> products{};
    // `added` is x without the lanes that an earlier vector had.
    const auto take = [&](int r, int64_t at, Floats x, Floats added) MYLIB_LAMBDA {
      sums[r] = kAddProduct(sums[r], added, added);
      if constexpr (Multiplies) {
        prefetch<kCacheLine>(from[r] + (at * sizeof(In)), ahead);
        products[r] = kAddProduct(products[r], added, load<Floats>(job.query + at));
      } else {
        store(job.to + ((first + r) * job.pitch) + at, x);
      }
    };
    for (int64_t at = 0; at < whole; at += kVector) {
      Square<Floats> x;
      unroll<4>([&](int r) MYLIB_LAMBDA { x[r] = centred<In>(from[r], job.centre, at); });
      unroll<4>([&](int r) MYLIB_LAMBDA { take(r, at, x[r], x[r]); });
    }
    unroll<4>([&](int r) MYLIB_LAMBDA {
      const Floats x = inside != 0 ? centred<In>(from[r], job.centre, last) : Floats{};
      take(r, last, x, fresh != 0 ? x : Floats{});
    });
    store(job.squares + first, sum_each(sums));
    if constexpr (Multiplies) store(job.to + first, sum_each(products));
  }
}

template <class In>
void centre_rows(const Centring& job) {
  job.query == nullptr ? centre_as<In, false>(job) : centre_as<In, true>(job);
}

void invert_norms(float* factors, const float* squares, int64_t count) {
  for (int64_t i = 0; i < count; ++i) factors[i] = -1 / __builtin_sqrtf(squares[i]);
}

void screen_across(const ScreenTile& given) {
  const ScreenTile tile = given;
  const int64_t leaves = (tile.width + kScreenLeaf - 1) / kScreenLeaf;
  const int64_t columns = (tile.width + leaves - 1) / leaves;
  Pace pace(tile.ahead, leaves * ((tile.row_count + kProductRows - 1) / kProductRows));
  for (int64_t first = 0; first < tile.width; first += columns) {
    for (int64_t row = 0; row < tile.row_count; row += kProductRows) {
      pace.step();
      auto sums = sum_columns<kProductRows>(tile.rows + (row * tile.pitch) + first, tile.pitch,
                                            tile.queries + (first * kLanes),
                                            std::min(columns, tile.width - first), kAddProduct);
      float* const scores = tile.scores + (row * kLanes);
      const auto add_to = [&](auto before) MYLIB_LAMBDA {
        for_each_sum<kProductRows>([&](int i, int r, int v) MYLIB_LAMBDA {
          store(scores + (i * kVector),
                kAddProduct(before(i, r, v), sums[i], splat<Floats>(tile.row_factors[row + r])));
        });
      };
      if (first > 0) {
        add_to([&](int i, int, int) MYLIB_LAMBDA { return lanes_at(scores, i); });
      } else {
        add_to([&](int, int r, int v) MYLIB_LAMBDA {
          return tile.row_terms[row + r] + lanes_at(tile.query_terms, v);
        });
      }
    }
  }
}

// A width that is known keeps the queries in registers.
template <int Width>
void subtract_columns(const ScreenTile& given) {
  const ScreenTile tile = given;
  Sums<float, Width> queries;
  for_each_sum<Width>([&](int i, int, int)
                          MYLIB_LAMBDA { queries[i] = lanes_at(tile.queries, i); });
#pragma GCC unroll 2
  for (int64_t row = 0; row < tile.row_count; ++row) {
    std::array<Floats, kPanelVectors> sums;
    for_each_sum<Width>([&](int i, int column, int v) MYLIB_LAMBDA {
      const Floats x = queries[i] - tile.rows[(row * tile.pitch) + column];
      sums[v] = column == 0 ? x * x : kAddProduct(sums[v], x, x);
    });
    unroll<kPanelVectors>(
        [&](int v) MYLIB_LAMBDA { store(tile.scores + (row * kLanes) + (v * kVector), sums[v]); });
  }
}

void screen_by_subtracting(const ScreenTile& tile) {
  static constexpr std::array<void (*)(const ScreenTile&), kMostSubtracted> kByWidth{
      subtract_columns<1>, subtract_columns<2>, subtract_columns<3>, subtract_columns<4>};
  kByWidth[tile.width - 1](tile);
}

// The products of some rows with some queries, which are four in a Square.
template <int Rows, int Queries>
MYLIB_INLINE auto products_along(const float* rows, const float* queries, int64_t pitch) {
  std::array<Square<Floats>, Rows * Queries / 4> sums{};
  for (int64_t at = 0; at < pitch; at += kVector) {
    std::array<Floats, Rows> x;
    unroll<Rows>([&](int r) MYLIB_LAMBDA { x[r] = load<Floats>(rows + (r * pitch) + at); });
    unroll<Queries>([&](int q) MYLIB_LAMBDA {
      const auto query = detached(load<Floats>(queries + (q * pitch) + at));
      unroll<Rows>([&](int r) MYLIB_LAMBDA {
        Floats& sum = sums[((r * Queries) + q) / 4][((r * Queries) + q) % 4];
        sum = kAddProduct(sum, x[r], query);
      });
    });
  }
  std::array<Four, sums.size()> products;
  unroll<sums.size()>([&](int i) MYLIB_LAMBDA { products[i] = sum_each(sums[i]); });
  return products;
}

void screen_one_query(const ScreenTile& tile) {
  for (int64_t row = 0; row < tile.row_count; row += 4) {
    const auto products = load<Four>(tile.rows + row);
    const Four scores = load<Four>(tile.row_terms + row) + tile.query_terms[0] +
                        (load<Four>(tile.row_factors + row) * products);
    unroll<4>([&](int r) MYLIB_LAMBDA { tile.scores[(row + r) * kLanes] = scores[r]; });
  }
}

void screen_along(const ScreenTile& given) {
  constexpr int kRows = 3;
  const ScreenTile tile = given;
  if (tile.query_count == 1) return screen_one_query(tile);
  Pace pace(tile.ahead, (tile.row_count + kRows - 1) / kRows * ((tile.query_count + 3) / 4));
  for (int64_t row = 0; row < tile.row_count; row += kRows) {
    for (int64_t query = 0; query < tile.query_count; query += 4) {
      pace.step();
      const auto products = products_along<kRows, 4>(
          tile.rows + (row * tile.pitch), tile.queries + (query * tile.pitch), tile.pitch);
      unroll<kRows>([&](int r) MYLIB_LAMBDA {
        store(tile.scores + ((row + r) * kLanes) + query,
              tile.row_terms[row + r] + load<Four>(tile.query_terms + query) +
                  (tile.row_factors[row + r] * products[r]));
      });
    }
  }
}

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(ScreenKernels, kScreenKernels){
    kLanes,
    {centre_rows<double>, centre_rows<float>, centre_rows<BFloat16>, centre_rows<Float16>,
     centre_rows<uint8_t>, centre_rows<int8_t>},
    invert_norms,
    screen_across,
    screen_by_subtracting,
    screen_along,
    sift};

}  // namespace mylib::pairwise
