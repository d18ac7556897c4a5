// Sorts as many keys as the registers hold, with Batcher's bitonic network.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "mylib/simd/math.h"

namespace mylib::order {
inline namespace MYLIB_ISA {

// Key i of the network is lane i / N of vector i % N. Most steps pair keys that are near each
// other, and so need no shuffle.
template <class K, int N>
class Bitonic {
  using V = Vec<K>;
  static constexpr int kLanes = kLanesOf<V>;

 public:
  static constexpr int kKeys = N * kLanes;

  // Up to a vector past the end is written, and put back.
  static void sort(K* keys, int64_t count) {
    const V beyond = load<V>(keys + count);
    store(keys + count, highest<V>());
    const auto at = [&](int64_t k) MYLIB_LAMBDA {
      return keys + (2 * k < N ? k * kLanes : std::min(k * kLanes, count));
    };
    Vectors v;
    unroll<N>([&](int k) MYLIB_LAMBDA { v[k] = load<V>(at(k)); });
    merge_up_to<kKeys>(v);
    unroll<std::countr_zero(unsigned{N})>([&](int) MYLIB_LAMBDA { interleave(v); });
    unroll<N>([&](int k) MYLIB_LAMBDA { store(at(k), v[k]); });
    store(keys + count, beyond);
  }

 private:
  using Vectors = std::array<V, N>;

  // Puts each key i in order with key i ^ Mask.
  template <int Mask>
  MYLIB_INLINE static void exchange(Vectors& v) {
    constexpr int kUpperLanes = std::bit_floor(unsigned{Mask / N});
    const Vectors old = v;
    unroll<N>([&](int k) MYLIB_LAMBDA {
      const V own = old[k];
      const V other = exchange_lanes<Mask / N>(old[k ^ (Mask % N)]);
      const V lesser = own < other ? own : other;
      const V greater = own < other ? other : own;
      if constexpr (kUpperLanes == 0) {
        v[k] = k < (k ^ Mask) ? lesser : greater;
      } else {
        v[k] = (iota<V>() & kUpperLanes) == 0 ? lesser : greater;
      }
    });
  }

  template <int Gap>
  MYLIB_INLINE static void settle(Vectors& v) {
    if constexpr (Gap > 0) {
      exchange<Gap>(v);
      settle<Gap / 2>(v);
    }
  }

  template <int Run>
  MYLIB_INLINE static void merge_up_to(Vectors& v) {
    if constexpr (Run > 2) merge_up_to<Run / 2>(v);
    exchange<Run - 1>(v);
    settle<Run / 4>(v);
  }

  // As many of these as N has factors of 2 bring the keys into the order of memory.
  MYLIB_INLINE static void interleave(Vectors& v) {
    const Vectors old = v;
    unroll<N / 2>([&](int k) MYLIB_LAMBDA {
      v[2 * k] = zip<0>(old[k], old[k + (N / 2)]);
      v[(2 * k) + 1] = zip<kLanes / 2>(old[k], old[k + (N / 2)]);
    });
  }

  template <int First>
  MYLIB_INLINE static V zip(V a, V b) {
    return [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
      return __builtin_shufflevector(a, b, (First + (I / 2) + (I % 2 * kLanes))...);
    }(std::make_integer_sequence<int, kLanes>());
  }
};

inline constexpr int kMostVectors = 16;
template <class K>
inline constexpr int kMostInRegisters = Bitonic<K, kMostVectors>::kKeys;

// By the smallest network that has room.
template <class K, int N = kMostVectors>
MYLIB_INLINE void sort_in_registers(K* keys, int64_t count) {
  if constexpr (N > 1) {
    if (count <= Bitonic<K, N / 2>::kKeys) return sort_in_registers<K, N / 2>(keys, count);
  }
  Bitonic<K, N>::sort(keys, count);
}

}  // namespace MYLIB_ISA
}  // namespace mylib::order
