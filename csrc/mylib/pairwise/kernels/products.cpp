// Products of float32 rows with a few others, along the row and in float64. Column d goes to chain
// d % 8 on every instruction set, and each product is exact, so all give the same bits.
#include "mylib/pairwise/kernels/tile.h"
#include "mylib/simd/prefetch.h"
#include "mylib/simd/widen.h"

namespace mylib::pairwise {
namespace {

using V = Vec<double>;
constexpr int kVectors = kChains / kLanesOf<V>;

template <int Few>
void multiply_by(const ProductRows& given) {
  const ProductRows job = given;  // A copy, which no store can alias.
  const int64_t ahead = detail::prefetching().ahead;
  for (int64_t index = 0; index < job.count; ++index) {
    const char* row = job.rows + (index * job.stride);
    std::array<std::array<V, kVectors>, Few> sums{};
    const auto add = [&](const char* elements, int64_t at) MYLIB_LAMBDA {
      unroll<kVectors>([&](int v) MYLIB_LAMBDA {
        const V x = load_as<V, float>(elements + (v * sizeof(V) / 2));
        unroll<Few>([&](int i) MYLIB_LAMBDA {
          sums[i][v] =
              add_exact_product(sums[i][v], x, lanes_at(job.few + (i * job.pitch) + at, v));
        });
      });
    };
    int64_t at = 0;
    for (; at + kChains <= job.width; at += kChains) {
      prefetch<kCacheLine>(row + (at * sizeof(float)), ahead);
      add(row + (at * sizeof(float)), at);
    }
    if (at < job.width) {
      std::array<char, kChains * sizeof(float)> last{};
      std::memcpy(last.data(), row + (at * sizeof(float)), (job.width - at) * sizeof(float));
      add(last.data(), at);
    }
    unroll<Few>([&](int i) MYLIB_LAMBDA {
      job.to[(i * job.to_pitch) + index] =
          static_cast<float>(sum_of_chains(as<std::array<double, kChains>>(sums[i])));
    });
  }
}

void multiply_rows(const ProductRows& job) {
  static constexpr std::array kByCount{multiply_by<1>, multiply_by<2>, multiply_by<3>,
                                       multiply_by<4>};
  kByCount[job.few_count - 1](job);
}

}  // namespace

MYLIB_DEFINE_PER_ISA(multiply_by_few) = multiply_rows;

}  // namespace mylib::pairwise
