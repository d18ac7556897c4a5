// Drawing among numbered things: all of them in some order, or some by their weights.
#include <cstring>
#include <numeric>

#include "mylib/copy/copy.h"
#include "mylib/memory/room.h"
#include "mylib/order/order.h"
#include "mylib/parallel/parallel.h"
#include "mylib/random/fill.h"

namespace mylib::random {
namespace {

// Running sums over their total. Torch adds from left to right, and rounds each sum to T.
template <class T>
void accumulate_shares(T* row, int64_t length) {
  std::partial_sum(row, row + length, row);
  const T total = row[length - 1];
  for (int64_t i = 0; i < length; ++i) row[i] /= total;
}

// A sample is the first column whose running share reaches a uniform number.
template <class T>
void choose_as(int64_t* to, int64_t samples, const Array& weights, Generator& generator) {
  constexpr int64_t kAtOnce = 1 << 16;  // Enough for a team, and few enough for its caches.
  const int64_t columns = weights.sizes[1];
  const int64_t most_rows =
      std::clamp<int64_t>(kAtOnce / std::max(columns, samples), 1, weights.sizes[0]);
  memory::Room room;
  T* const shares = room.take<T>(most_rows * columns);
  T* const thresholds = room.take<T>(most_rows * std::min(samples, kAtOnce));
  const auto transform = [](const Batch& batch, const char*) { to_thresholds(batch); };
  for (int64_t top = 0; top < weights.sizes[0]; top += most_rows) {
    const int64_t rows = std::min(most_rows, weights.sizes[0] - top);
    const std::array sizes{rows, columns};
    const std::array<int64_t, 2> strides{columns, 1};
    const Array table(shares, type_of<T>(), sizes, strides);
    const char* own = weights.data + (top * weights.step(0, 2));
    copy::copy_as({table, Array(own, weights.type, sizes, weights.strides)});
    parallel_for(0, rows, detail::Work(rows, columns, 8), [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row)
        accumulate_shares(shares + (row * columns), columns);
    });
    for (int64_t done = 0; done < samples; done += kAtOnce) {
      const std::array some{rows, std::min(kAtOnce, samples - done)};
      const std::array<int64_t, 2> steps{some[1], 1};
      const Array drawn(thresholds, table.type, some, steps);
      fill(drawn, Source{table.type, 2, 2, transform}, generator);
      const Array places(to + (top * samples) + done, Type::kI64, some, steps);
      order::search_sorted(table, nullptr, drawn, /*right=*/false, places);
    }
  }
}

// Fisher and Yates' shuffle: step i takes one of the numbers that are left, and puts the first of
// them in its place. They are kept in 4 bytes each at the end of the result, which grows towards
// them.
template <class T>
void shuffle(char* to, int64_t count, Twister& twister) {
  constexpr int64_t kAhead = 32;  // Steps for which memory has been asked.
  using Number [[gnu::may_alias, gnu::aligned(1)]] = int32_t;
  auto* left = reinterpret_cast<Number*>(to + (count * sizeof(T))) - count;
  for (int64_t i = 0; i < count; ++i) left[i] = static_cast<int32_t>(i);
  alignas(64) uint32_t picks[kBatchWords];
  for (int64_t done = 0; done < count; done += kBatch) {
    const int64_t steps = std::min(kBatch, count - done);
    const int64_t drawn = std::min(steps, count - done - 1);  // The last number has no rival.
    draw(twister, picks, drawn);
    to_remainders(picks, drawn, static_cast<int32_t>(count - done));
    std::fill_n(picks + drawn, kAhead + 1, 0);
    for (int64_t i = 0; i < steps; ++i, ++left, to += sizeof(T)) {
      __builtin_prefetch(left + picks[i + kAhead] + std::min(kAhead, steps - i), 1);
      const T taken = left[picks[i]];
      left[picks[i]] = *left;
      std::memcpy(to, &taken, sizeof taken);
    }
  }
}

}  // namespace

void permutation(const Array& to, Generator& generator) {
  (to.type == Type::kI32 ? shuffle<int32_t> : shuffle<int64_t>)(to.data, to.sizes[0],
                                                                generator.twister);
}

void choose(int64_t* to, int64_t samples, const Array& weights, Generator& generator) {
  (weights.type == Type::kF64 ? choose_as<double> : choose_as<float>)(to, samples, weights,
                                                                      generator);
}

}  // namespace mylib::random
