// Sorting networks, run on many columns at once.
#pragma once

#include "mylib/order/kernels/kernels.h"

namespace mylib::order {

// Two rows of a network. The lesser keys go to the first.
struct Exchange {
  uint8_t first;
  uint8_t second;
};

// Calls f(exchange, run) for Batcher's odd-even merge sort, where `run` is the length of the sorted
// runs that it merges. The network is that of the next power of two. Rows that do not exist would
// hold the greatest keys and never move, so their exchanges are left out.
template <class F>
constexpr void for_each_exchange(int rows, const F& f) {
  for (int run = 1; run < rows; run *= 2) {
    for (int gap = run; gap > 0; gap /= 2) {
      for (int i = 0; i + gap < rows; ++i) {
        const bool in_one_merge = (i ^ (i + gap)) < 2 * run;
        if (in_one_merge && ((i & gap) == 0) == (gap == run))
          f(Exchange{static_cast<uint8_t>(i), static_cast<uint8_t>(i + gap)}, run);
      }
    }
  }
}

// An exchange in memory is bound by its stores. So blocks of this many rows are sorted in
// registers.
inline constexpr int kRowsInRegisters = 8;

// A network runs on this many columns at a time.
template <class K>
inline constexpr int64_t kStrip = 256 / sizeof(K);

// Columns of keys in rows `pitch` apart, which is a multiple of kStrip.
template <class K>
struct Stack {
  K* keys;
  K* places;  // Move with the keys, and decide between equal ones. May be null.
  int64_t pitch;
  int64_t rows;
  int64_t columns;
};

template <class K>
struct NetworkKernels {
  // Numbers the places, sorts each whole block of kRowsInRegisters, and then makes the exchanges.
  void (*run)(const Stack<K>& stack, std::span<const Exchange> exchanges);
};
MYLIB_DECLARE_CONSTANT_PER_ISA(PerKey<NetworkKernels>, kNetworkKernels, all_network_kernels);

}  // namespace mylib::order
