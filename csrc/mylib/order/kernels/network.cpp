#include "mylib/order/kernels/network.h"

#include <array>

#include "mylib/simd/math.h"

namespace mylib::order {
namespace {

constexpr auto kBlockNetwork = [] {
  std::array<Exchange, 19> network{};
  size_t count = 0;
  for_each_exchange(kRowsInRegisters, [&](Exchange rows, int) { network.at(count++) = rows; });
  return network;
}();

// One vector of a row.
template <class K, bool Placed>
struct Lanes {
  using V = Vec<K>;
  V keys;
  V places;

  MYLIB_INLINE static Lanes at(const Stack<K>& stack, int64_t offset) {
    return {load<V>(stack.keys + offset), Placed ? load<V>(stack.places + offset) : V{}};
  }

  MYLIB_INLINE void put(const Stack<K>& stack, int64_t offset) const {
    store(stack.keys + offset, keys);
    if constexpr (Placed) store(stack.places + offset, places);
  }

  MYLIB_INLINE void exchange(Lanes& upper) {
    const V a = keys;
    const V b = upper.keys;
    if constexpr (Placed) {
      const V change = (places ^ upper.places) & ((b < a) | ((b == a) & (upper.places < places)));
      places ^= change;
      upper.places ^= change;
    }
    keys = b < a ? b : a;
    upper.keys = b < a ? a : b;
  }
};

template <class K, bool Placed>
MYLIB_INLINE void sort_blocks(const Stack<K>& stack, int64_t column) {
  using V = Vec<K>;
  int64_t row = 0;
  const auto offset = [&](int64_t k) { return ((row + k) * stack.pitch) + column; };
  for (; row + kRowsInRegisters <= stack.rows; row += kRowsInRegisters) {
    std::array<Lanes<K, Placed>, kRowsInRegisters> block;
    unroll<kRowsInRegisters>([&](int k) MYLIB_LAMBDA {
      block[k] = {load<V>(stack.keys + offset(k)), splat<V>(row + k)};
    });
    [&]<size_t... I>(std::index_sequence<I...>) MYLIB_LAMBDA {
      (block[kBlockNetwork[I].first].exchange(block[kBlockNetwork[I].second]), ...);
    }(std::make_index_sequence<kBlockNetwork.size()>());
    unroll<kRowsInRegisters>([&](int k) MYLIB_LAMBDA { block[k].put(stack, offset(k)); });
  }
  for (; Placed && row < stack.rows; ++row) store(stack.places + offset(0), splat<V>(row));
}

template <class K, bool Placed>
void run_as(const Stack<K> stack, std::span<const Exchange> exchanges) {
  constexpr int64_t kLanes = kLanesOf<Vec<K>>;
  // Four vectors share the reading of an exchange, and hide the wait for the one before.
  constexpr int kVectors = 4;
  for (int64_t column = 0; column < stack.columns; column += kVectors * kLanes) {
    for (int64_t k = 0; k < kVectors; ++k) sort_blocks<K, Placed>(stack, column + (k * kLanes));
    for (const Exchange rows : exchanges) {
      unroll<kVectors>([&](int64_t k) MYLIB_LAMBDA {
        const int64_t first = (rows.first * stack.pitch) + column + (k * kLanes);
        const int64_t second = (rows.second * stack.pitch) + column + (k * kLanes);
        auto lower = Lanes<K, Placed>::at(stack, first);
        auto upper = Lanes<K, Placed>::at(stack, second);
        lower.exchange(upper);
        lower.put(stack, first);
        upper.put(stack, second);
      });
    }
  }
}

template <class K>
void run(const Stack<K>& stack, std::span<const Exchange> exchanges) {
  (stack.places != nullptr ? run_as<K, true> : run_as<K, false>)(stack, exchanges);
}

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(PerKey<NetworkKernels>, kNetworkKernels){{run<int32_t>},
                                                                       {run<int64_t>}};

}  // namespace mylib::order
