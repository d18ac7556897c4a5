// Small matrices, with a lane for each.
#include "mylib/product/kernels/sums.h"

namespace mylib::product {
namespace {

constexpr int kMostColumns = 4;
constexpr int kVectors = 2;

// One row of all results, from this column on.
template <class In, int Columns>
__attribute__((noinline)) void multiply_row(const TinyProducts& given, int64_t row,
                                            int64_t column) {
  using Sum = SumOf<In>;
  using V = Vec<Sum>;
  constexpr int64_t kBytes = kLanesOf<V> * sizeof(In);
  const TinyProducts job = given;  // A copy, which no store can alias.
  const auto start = [](const Planes& planes, int64_t i, int64_t j, int64_t offset) MYLIB_LAMBDA {
    return planes.data + (i * planes.row_stride) + (j * planes.column_stride) +
           (planes.is_shared ? 0 : offset);
  };
  const auto for_each_sum = [](auto f) MYLIB_LAMBDA {
    unroll<Columns>(
        [&](int j) MYLIB_LAMBDA { unroll<kVectors>([&](int64_t v) MYLIB_LAMBDA { f(j, v); }); });
  };
  const V alpha = splat<V>(job.alpha);
  const V beta = splat<V>(job.beta);
  for (int64_t lane = 0; lane < job.count; lane += kVectors * kLanesOf<V>) {
    std::array<std::array<V, kVectors>, Columns> sums;
    for_each_sum([&](int j, int64_t v) MYLIB_LAMBDA { sums[j][v] = V{}; });
    const char* left = start(job.left, row, 0, lane * sizeof(In));
    const char* right = start(job.right, 0, column, lane * sizeof(Sum));
    for (int64_t k = 0; k < job.depth; ++k) {
      const std::array x{load_as<V, In>(left), load_as<V, In>(left + kBytes)};
      for_each_sum([&](int j, int64_t v) MYLIB_LAMBDA {
        const V y = load<V>(right + (j * job.right.column_stride) + (v * kVectorBytes));
        sums[j][v] = add_product<In>(sums[j][v], x[v], y);
      });
      left += job.left.column_stride;
      right += job.right.row_stride;
    }
    if (job.alpha != 1) for_each_sum([&](int j, int64_t v) MYLIB_LAMBDA { sums[j][v] *= alpha; });
    if (job.bias.data != nullptr) {
      for_each_sum([&](int j, int64_t v) MYLIB_LAMBDA {
        const char* bias = start(job.bias, row, column + j, lane * sizeof(In));
        sums[j][v] += beta * load_as<V, In>(bias + (v * kBytes));
      });
    }
    char* result = start(job.result, row, column, lane * sizeof(In));
    for_each_sum([&](int j, int64_t v) MYLIB_LAMBDA {
      store_as<In>(result + (j * job.result.column_stride) + (v * kBytes), sums[j][v]);
    });
  }
}

void multiply_all_rows(const TinyProducts& job) {
  with_type(FloatTypes(), job.type, [&]<class In>() {
    for (int64_t row = 0; row < job.rows; ++row) {
      for (int64_t column = 0; column < job.columns; column += kMostColumns) {
        with_count<kMostColumns>(job.columns - column, [&]<int Columns>() {
          multiply_row<In, Columns>(job, row, column);
        });
      }
    }
  });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(multiply_planes) = multiply_all_rows;

}  // namespace mylib::product
