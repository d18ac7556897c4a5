// The loop over a piece, in batches that fill whole vectors.
#pragma once

#include "mylib/map/kernels/piece.h"
#include "mylib/simd/prefetch.h"
#include "mylib/simd/type_list.h"
#include "mylib/simd/widen.h"

namespace mylib::map {
inline namespace MYLIB_ISA {

// Calls f(batch) for each kBatch elements of the piece, until it returns true, and returns whether
// it did. A last batch of fewer is padded with zeros.
template <class In, int Inputs, class F>
MYLIB_INLINE bool any_batch(const Piece& piece, F f) {
  constexpr int64_t kBytes = kBatch * sizeof(In);
  const int64_t ahead = detail::prefetching().ahead;
  std::array<std::array<char, kBytes>, Inputs> last;
  std::array<char, kBatch> last_out;
  Piece batch = piece;
  batch.count = kBatch;
  for (int64_t left = piece.count; left > 0; left -= kBatch) {
    char* out = batch.out;
    if (left < kBatch) [[unlikely]] {
      for (int k = 0; k < Inputs; ++k) {
        last[k] = {};
        batch.in[k] = static_cast<char*>(std::memcpy(&last[k], batch.in[k], left * sizeof(In)));
      }
      batch.out = last_out.data();
      batch.count = left;
    }
    unroll<Inputs>([&](int k) MYLIB_LAMBDA { prefetch<kBytes>(batch.in[k], ahead); });
    if (f(batch)) return true;
    if (out != nullptr) {
      if (left < kBatch) [[unlikely]]
        std::memcpy(out, last_out.data(), left);
      batch.out = out + last_out.size();
    }
    unroll<Inputs>([&](int k) MYLIB_LAMBDA { batch.in[k] += kBytes; });
  }
  return false;
}

// All but the unsigned types beyond a byte.
using Comparable =
    TypeList<double, float, BFloat16, Float16, bool, uint8_t, int8_t, int16_t, int32_t, int64_t>;

// The half types are worked on in float32, and bools as bytes.
template <class In>
using OwnLanes = Vec<std::conditional_t<is_half(type_of<In>()), float,
                                        std::conditional_t<std::is_same_v<In, bool>, uint8_t, In>>>;

}  // namespace MYLIB_ISA
}  // namespace mylib::map
