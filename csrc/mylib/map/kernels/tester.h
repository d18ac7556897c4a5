// Compiles the description of a test into its two kernels: one marks the elements that pass, and
// one looks for an element that fails. A description has kInputs, Types, and passes<In>(x...),
// which gives a mask for vectors of elements of type In.
#pragma once

#include "mylib/map/kernels/batch.h"
#include "mylib/simd/masks.h"

namespace mylib::map {
inline namespace MYLIB_ISA {

template <class Test, class In>
class Tester {
  using V = OwnLanes<In>;
  using Mask = decltype(V() == V());
  static constexpr int kWidth = kLanesOf<V>;

  static MYLIB_INLINE Mask passes(const Test& test, const Piece& batch, int64_t at) {
    return with_inputs<Test::kInputs>(
        [&](int k) MYLIB_LAMBDA { return load_as<V, In>(batch.in[k] + (at * sizeof(In))); },
        [&](auto... x) MYLIB_LAMBDA { return test.template passes<In>(x...); });
  }

  // Those of as many elements as a vector has bytes.
  static MYLIB_INLINE auto masks_at(const Test& test, const Piece& batch, int64_t at) {
    std::array<Mask, kVectorBytes / kWidth> masks;
    unroll<masks.size()>([&](int v)
                             MYLIB_LAMBDA { masks[v] = passes(test, batch, at + (v * kWidth)); });
    return masks;
  }

 public:
  // The test is a copy, which no store can alias.
  static void mark(const Test test, const Piece& piece) {
    any_batch<In, Test::kInputs>(piece, [&](const Piece& batch) MYLIB_LAMBDA {
#pragma GCC unroll 1
      for (int64_t at = 0; at < kBatch; at += kVectorBytes)
        store(batch.out + at, as_bools<Mask>(masks_at(test, batch, at)));
      return false;
    });
  }

  // Needs zeros to pass.
  static bool any_fails(const Test test, const Piece& piece) {
    return any_batch<In, Test::kInputs>(piece, [&](const Piece& batch) MYLIB_LAMBDA {
      Mask all = ~Mask{};
#pragma GCC unroll 1
      for (int64_t at = 0; at < kBatch; at += kVectorBytes) {
        const auto masks = masks_at(test, batch, at);
        unroll<masks.size()>([&](int v) MYLIB_LAMBDA { all &= masks[v]; });
      }
      return has_any_bit(~all);
    });
  }
};

}  // namespace MYLIB_ISA
}  // namespace mylib::map
