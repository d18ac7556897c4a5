// Compiles the description of a test into its two kernels: one marks the elements that pass, and
// one looks for an element that fails. A description has kInputs, Types, and passes<In>(x...),
// which gives a mask for vectors of elements of type In.
#pragma once

#include "mylib/reduce/kernels/description.h"
#include "mylib/reduce/kernels/piece.h"
#include "mylib/simd/masks.h"
#include "mylib/simd/prefetch.h"

namespace mylib::reduce {
inline namespace MYLIB_ISA {

// The elements in a batch: a vector of bools on the widest instruction set.
inline constexpr int kBatch = 64;

// Calls f(batch) for each kBatch elements of the piece, until it returns true, and returns whether
// it did. A last batch of fewer is padded with zeros.
template <class In, int Inputs, class Out = bool, class F>
MYLIB_INLINE bool any_batch(const Piece& piece, F f) {
  constexpr int64_t kBytes = kBatch * sizeof(In);
  const int64_t ahead = detail::prefetching().ahead;
  std::array<std::array<char, kBytes>, Inputs> last;
  std::array<char, kBatch * sizeof(Out)> last_out;
  const auto item_size = [](int k) MYLIB_LAMBDA {
    return Inputs > 2 && k == 2 ? sizeof(bool) : sizeof(In);
  };
  Piece batch = piece;
  batch.count = kBatch;
  for (int64_t left = piece.count; left > 0; left -= kBatch) {
    char* out = batch.out;
    if (left < kBatch) [[unlikely]] {
      for (int k = 0; k < Inputs; ++k) {
        last[k] = {};
        batch.in[k] = static_cast<char*>(std::memcpy(&last[k], batch.in[k], left * item_size(k)));
      }
      batch.out = last_out.data();
      batch.count = left;
    }
    unroll<std::min(Inputs, 2)>([&](int k) MYLIB_LAMBDA { prefetch<kBytes>(batch.in[k], ahead); });
    if (f(batch)) return true;
    if (out != nullptr) {
      if (left < kBatch) [[unlikely]]
        std::memcpy(out, last_out.data(), left * sizeof(Out));
      batch.out = out + last_out.size();
    }
    unroll<Inputs>([&](int k) MYLIB_LAMBDA { batch.in[k] += kBatch * item_size(k); });
  }
  return false;
}

template <class... In>
constexpr bool is_among(TypeList<In...> /*types*/, Type type) {
  return ((type == type_of<In>()) || ...);
}

// Calls f<In>() for the type of the list that is `type`.
template <class... In, class F>
MYLIB_INLINE void with_type(TypeList<In...> /*types*/, Type type, F f) {
  ((type == type_of<In>() ? f.template operator()<In>() : void()), ...);
}

// The half types are worked on in float32, and bools as bytes.
template <class In>
using OwnLanes = Vec<std::conditional_t<is_half(type_of<In>()), float,
                                        std::conditional_t<std::is_same_v<In, bool>, uint8_t, In>>>;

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
}  // namespace mylib::reduce
