// What the kernels share: draws as fractions from 0 to below 1, and the writing of a batch.
#pragma once

#include "mylib/random/kernels/kernels.h"
#include "mylib/simd/widen.h"

namespace mylib::random {
inline namespace MYLIB_ISA {

// The low 24 bits of a word.
template <class V>
MYLIB_INLINE V float_fractions(const uint32_t* words) {
  return __builtin_convertvector(load<Vec<int32_t, kLanesOf<V>>>(words) & 0xffffff, V) * 0x1p-24F;
}

// The low 53 bits of two words, of which the first is the higher. Each word becomes the last digits
// of a power of two, since x86 converts no 64-bit lanes before AVX-512.
template <class V>
MYLIB_INLINE V double_fractions(const uint32_t* words) {
  const auto both = load<BitsOf<V>>(words);
  const V high = as<V>((both & 0x1fffff) | as<uint64_t>(0x1p31));
  return (high - (0x1p31 + 0.5)) + as<V>((both >> 32) | as<uint64_t>(0.5));
}

// Those from number i on, among fractions of the type of V's lanes.
template <class V>
MYLIB_INLINE V fractions(const uint32_t* words, int64_t i) {
  if constexpr (sizeof(LaneOf<V>) == sizeof(float)) {
    return float_fractions<V>(words + i);
  } else {
    return double_fractions<V>(words + (2 * i));
  }
}

template <class V>
MYLIB_INLINE V scaled(V x, double factor, double shift, bool fused) {
  return fused ? multiply_add(x, splat<V>(factor), splat<V>(shift))
               : (x * splat<V>(factor)) + splat<V>(shift);
}

// Calls write(to, i), which writes Step values of type T from number i on, until the batch is full.
// What the last call has too many is dropped.
template <class T, int Step>
MYLIB_INLINE void write_all(const Batch& batch, auto write) {
  constexpr int64_t kSize = sizeof(T);
  char* const values = batch.values;
  const int64_t whole = batch.count - (batch.count % Step);
  for (int64_t i = 0; i < whole; i += Step) write(values + (i * kSize), i);
  if (whole == batch.count) return;
  char rest[Step * kSize];
  write(rest, whole);
  std::memcpy(values + (whole * kSize), rest, (batch.count - whole) * kSize);
}

}  // namespace MYLIB_ISA
}  // namespace mylib::random
