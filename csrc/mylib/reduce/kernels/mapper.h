// Compiles the description of an elementwise map into its table of block kernels. A map sees the
// same blocks and coefficients as a reduction, and may write over one of its inputs.
#pragma once

#include "mylib/reduce/kernels/description.h"
#include "mylib/simd/prefetch.h"
#include "mylib/simd/transpose.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

template <class D, class In>
class Mapper {
  using V = Vec<typename D::template Lane<In>>;
  using Pointers = std::array<const char*, D::kInputs>;
  static constexpr int64_t kItem = sizeof(In);
  static constexpr int64_t kWidth = kLanesOf<V>;
  static constexpr int kVectors = 4;  // In one turn of the long loop.
  static constexpr int64_t kStep = kVectors * kWidth;

 public:
  static constexpr Kernels kernels() {
    Kernels all{.inputs = D::kInputs, .along = along, .across = across, .may_overflow = kItem == 2};
    if constexpr (kHasExtras<D>) all.short_rows = short_rows;
    return all;
  }

 private:
  // Fills `count` >= kWidth dense elements at (result, run). The last vector overlaps the one
  // before it, so it is computed while its inputs are sure to be intact.
  template <class ContextAt>
  static MYLIB_INLINE void fill(const Block& block, int64_t result, int64_t run, int64_t count,
                                ContextAt context_at) {
    const auto start = [&](const Block::Array& array) MYLIB_LAMBDA {
      return array.data + (result * array.result_stride) + (run * array.run_stride);
    };
    Pointers in;
    unroll<D::kInputs>([&](int k) MYLIB_LAMBDA { in[k] = start(block.in[k]); });
    char* out = start(block.out);
    const auto compute = [&]<int N>(int64_t at, auto take) MYLIB_LAMBDA {
      const auto context = [&](int v) MYLIB_LAMBDA { return context_at(at + (v * kWidth)); };
      for_vectors<D, N>(
          context,
          [&](int v, int k)
              MYLIB_LAMBDA { return load_as<V, In>(in[k] + ((at + (v * kWidth)) * kItem)); },
          [&](int v, auto... x)
              MYLIB_LAMBDA { take(at + (v * kWidth), D::apply(context(v), x...)); });
    };
    const auto put = [&](int64_t at, V value)
                         MYLIB_LAMBDA { store_as<In>(out + (at * kItem), value); };
    const int64_t last = count - kWidth;
    V tail;
    compute.template operator()<1>(last, [&](int64_t, V value) MYLIB_LAMBDA { tail = value; });
    int64_t at = 0;
    for (; at + kStep <= last; at += kStep) {
      prefetch<kStep * kItem>(out, (at * kItem) + block.ahead);
      unroll<D::kInputs>(
          [&](int k) MYLIB_LAMBDA { prefetch<kStep * kItem>(in[k], (at * kItem) + block.ahead); });
      compute.template operator()<kVectors>(at, put);
    }
    for (; at < last; at += kWidth) compute.template operator()<1>(at, put);
    store_as<In>(out + (last * kItem), tail);
  }

  static void along(const Block& arguments) {
    const Block block = arguments;  // A copy, which no store can alias.
    for (int64_t result = 0; result < block.results; ++result) {
      const auto context = context_along<D, In, V>(block, result);
      for (int64_t run = 0; run < block.runs; ++run) {
        fill(block, result, run, block.length, [&](int64_t) MYLIB_LAMBDA { return context; });
      }
    }
  }

  static void across(const Block& arguments) {
    const Block block = arguments;
    for (int64_t run = 0; run < block.runs; ++run) {
      fill(block, 0, run, block.results,
           [&](int64_t at) MYLIB_LAMBDA { return context_across<D, In, V>(block, at); });
    }
  }

  // A vector of rows is `length` vectors of elements. They stay as they lie, and each of their
  // lanes picks the coefficients of its own row. Not for descriptions that have a `start`.
  static void short_rows(const Block& arguments) {
    constexpr uint32_t kWords = sizeof(LaneOf<V>) / sizeof(uint32_t);  // In a lane.
    const Block block = arguments;
    std::array<Words, kMostAdditions> picks;
    const auto lanes = __builtin_convertvector(as<Vec<int32_t>>(iota<Words>() / kWords), Floats);
    for (int64_t v = 0; v < block.length; ++v) {
      const Floats rows =
          (lanes + static_cast<float>(v * kWidth)) / static_cast<float>(block.length);
      picks[v] = (as<Words>(__builtin_convertvector(rows, Vec<int32_t>)) * kWords) +
                 (iota<Words>() % kWords);
    }
    for (int64_t first = 0, at = 0; first < block.results; first += kWidth) {
      const auto of_rows = context_across<D, In, V>(block, first);
      for (int64_t v = 0; v < block.length; ++v, at += kWidth * kItem) {
        auto context = of_rows;
        for (V& each : context.coefficients) each = pick_words(each, picks[v]);
        prefetch<1>(block.out.data, at + block.ahead);
        store_as<In>(block.out.data + at,
                     with_inputs<D::kInputs>(
                         [&](int k) MYLIB_LAMBDA { return load_as<V, In>(block.in[k].data + at); },
                         [&](auto... x) MYLIB_LAMBDA { return D::apply(context, x...); }));
      }
    }
  }
};

template <class D>
inline constexpr Table kMap =
    tabulate(typename D::Types(), []<class In>() { return Mapper<D, In>::kernels(); });

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
