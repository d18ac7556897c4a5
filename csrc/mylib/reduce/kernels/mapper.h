// Compiles the description of an elementwise map into its table of block kernels. A map sees the
// same blocks and coefficients as a reduction, and may write over one of its inputs.
#pragma once

#include "mylib/reduce/kernels/description.h"
#include "mylib/simd/prefetch.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

template <class D, class In>
class Mapper {
  using V = Vec<SumLane<In>>;
  using Pointers = std::array<const char*, D::kInputs>;
  static constexpr int64_t kItem = sizeof(In);
  static constexpr int64_t kWidth = kLanesOf<V>;

 public:
  static constexpr Kernels kernels() {
    return {.inputs = D::kInputs, .along = along, .across = across, .may_overflow = kItem == 2};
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
    const auto value = [&](int64_t at) MYLIB_LAMBDA {
      return with_inputs<D::kInputs>(
          [&](int k) MYLIB_LAMBDA { return load_as<V, In>(in[k] + (at * kItem)); },
          [&](auto... x) MYLIB_LAMBDA { return D::apply(context_at(at), x...); });
    };
    const int64_t last = count - kWidth;
    const V tail = value(last);
    const auto put = [&](int64_t at) MYLIB_LAMBDA { store_as<In>(out + (at * kItem), value(at)); };
    constexpr int64_t kLine = kCacheLine / kItem;
    int64_t at = 0;
    for (; at + kLine <= last; at += kLine) {
      prefetch<kCacheLine>(out, (at * kItem) + kPrefetchDistance);
      unroll<D::kInputs>([&](int k) MYLIB_LAMBDA {
        prefetch<kCacheLine>(in[k], (at * kItem) + kPrefetchDistance);
      });
      unroll<kLine / kWidth>([&](int64_t v) MYLIB_LAMBDA { put(at + (v * kWidth)); });
    }
    for (; at < last; at += kWidth) put(at);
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
};

template <class D>
inline constexpr Table kMap =
    tabulate(typename D::Types(), []<class In>() { return Mapper<D, In>::kernels(); });

}  // namespace MYLIB_ISA
}  // namespace mylib::reduce
