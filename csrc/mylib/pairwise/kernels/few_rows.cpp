// Sums over float32 rows and a few others, along the row and in float64. Column d goes to chain
// d % 8 on every instruction set, and only exact products are fused, so all give the same bits.
#include "mylib/pairwise/kernels/tile.h"
#include "mylib/simd/prefetch.h"
#include "mylib/simd/widen.h"

namespace mylib::pairwise {
namespace {

using V = Vec<double>;
constexpr int kVectors = kChains / kLanesOf<V>;

template <Term Kind>
MYLIB_INLINE V add_term(V sum, V a, V b) {
  return Kind == Term::kProduct ? add_exact_product(sum, a, b) : sum + square(a - b);
}

template <Term Kind, int Few>
void sum_against(const FewRows& given) {
  const FewRows job = given;  // A copy, which no store can alias.
  const int64_t ahead = detail::prefetching().ahead;
  for (int64_t index = 0; index < job.count; ++index) {
    const char* row = job.rows + (index * job.stride);
    std::array<std::array<V, kVectors>, Few> sums{};
    const auto add = [&](const char* elements, int64_t at) MYLIB_LAMBDA {
      unroll<kVectors>([&](int v) MYLIB_LAMBDA {
        const V x = load_as<V, float>(elements + (v * sizeof(V) / 2));
        unroll<Few>([&](int i) MYLIB_LAMBDA {
          sums[i][v] = add_term<Kind>(sums[i][v], x, lanes_at(job.few + (i * job.pitch) + at, v));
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
      const double sum = sum_of_chains(as<std::array<double, kChains>>(sums[i]));
      job.to[(i * job.to_pitch) + index] =
          static_cast<float>(Kind == Term::kProduct ? sum : __builtin_sqrt(sum));
    });
  }
}

template <Term Kind>
constexpr std::array kByCount{sum_against<Kind, 1>, sum_against<Kind, 2>, sum_against<Kind, 3>,
                              sum_against<Kind, 4>};

void sum_rows(const FewRows& job) {
  const auto& kernels =
      job.term == Term::kProduct ? kByCount<Term::kProduct> : kByCount<Term::kSquaredDifference>;
  kernels[job.few_count - 1](job);
}

}  // namespace

MYLIB_DEFINE_PER_ISA(sum_against_few) = sum_rows;

}  // namespace mylib::pairwise
