// The gradient of distances, from the differences themselves.
#include <cmath>

#include "mylib/pairwise/kernels/tile.h"
#include "mylib/simd/power.h"

namespace mylib::pairwise {
namespace {

using V = Vec<double>;
constexpr int64_t kLanes = kPanelLanes<double>;

// For some columns, adds the terms of all rows. `slopes` turns an array of differences into slopes,
// and also gets the distances.
template <int Columns>
MYLIB_INLINE void add_columns(const SlopeTile& tile, int64_t first, auto slopes) {
  Sums<double, Columns> sums;
  double* const totals = tile.sums + (first * kLanes);
  const double* const panel = tile.panel + (first * kLanes);
  for_each_sum<Columns>([&](int i, int, int) MYLIB_LAMBDA { sums[i] = lanes_at(totals, i); });
  for (int64_t row = 0; row < tile.row_count; ++row) {
    const double* elements = tile.rows + (row * tile.width) + first;
    Sums<double, Columns> terms;
    for_each_sum<Columns>([&](int i, int column, int)
                              MYLIB_LAMBDA { terms[i] = lanes_at(panel, i) - elements[column]; });
    slopes(terms, tile.distances + (row * kLanes));
    for_each_sum<Columns>([&](int i, int, int v) MYLIB_LAMBDA {
      sums[i] += terms[i] * lanes_at(tile.gradients + (row * kLanes), v);
    });
  }
  for_each_sum<Columns>([&](int i, int, int)
                            MYLIB_LAMBDA { store(totals + (i * kLanesOf<V>), sums[i]); });
}

__attribute__((noinline)) void add_all_columns(const SlopeTile& tile, auto slopes) {
  constexpr int kColumns = 3;
  int64_t first = 0;
  for (; first + kColumns <= tile.width; first += kColumns)
    add_columns<kColumns>(tile, first, slopes);
  for (; first < tile.width; ++first) add_columns<1>(tile, first, slopes);
}

// Replaces each difference x with slope(x, distance).
template <size_t N>
MYLIB_INLINE void map_terms(std::array<V, N>& terms, const double* distances, auto slope) {
  for_each_sum<N / kPanelVectors>(
      [&](int i, int, int v) MYLIB_LAMBDA { terms[i] = slope(terms[i], lanes_at(distances, v)); });
}

}  // namespace

inline namespace MYLIB_ISA {

void add_slopes(const SlopeTile& tile) {
  const auto add_each = [&](auto slope) {
    add_all_columns(tile, [&](auto& terms, const double* distances)
                              MYLIB_LAMBDA { map_terms(terms, distances, slope); });
  };
  if (tile.p == 2) {
    constexpr double kLeast = 0x1p-1000;  // The reciprocal of a smaller distance may overflow.
    for (int64_t i = 0; i < tile.row_count * kLanes; i += kLanesOf<V>) {
      const V distance = load<V>(tile.distances + i);
      const V share = load<V>(tile.gradients + i) / (distance < kLeast ? kLeast : distance);
      store(tile.gradients + i, distance == 0 ? V{} : share);
    }
    return add_each([](V x, V /*distance*/) MYLIB_LAMBDA { return x; });
  }
  if (tile.p == 1) return add_each([](V x, V /*distance*/) MYLIB_LAMBDA { return sign(x); });
  if (tile.p == HUGE_VAL)
    return add_each([](V x, V distance)
                        MYLIB_LAMBDA { return abs(x) == distance ? sign(x) : V{}; });
  add_all_columns(tile, [&](auto& terms, const double* distances) MYLIB_LAMBDA {
    auto ratios = terms;
    map_terms(ratios, distances, [](V x, V distance) MYLIB_LAMBDA { return abs(x) / distance; });
    powers(ratios.data(), ratios.size(), tile.p - 1);
    for (size_t i = 0; i < terms.size(); ++i)
      terms[i] = terms[i] == 0 ? V{} : sign(terms[i]) * ratios[i];
  });
}

}  // namespace MYLIB_ISA
}  // namespace mylib::pairwise
