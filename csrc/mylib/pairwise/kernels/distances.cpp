// Distances in float64. Each pair has a lane to itself, so its bits are those of a scalar loop.
#include <cmath>

#include "mylib/pairwise/kernels/tile.h"
#include "mylib/simd/masks.h"
#include "mylib/simd/power.h"
#include "mylib/simd/roots.h"
#include "mylib/simd/widen.h"

namespace mylib::pairwise {
namespace {

using V = Vec<double>;
using Few = Sums<double, kDifferenceRows>;
constexpr int64_t kLanes = kPanelLanes<double>;

// The first of some rows, and a panel.
struct Corner {
  const DistanceTile& tile;
  int64_t row;
  int64_t lane;

  // Combines what leaf(rows, pitch, panel, columns) gives for each leaf, in order.
  MYLIB_INLINE auto over_leaves(auto leaf, auto combine) const {
    const int64_t width = tile.width;
    const auto leaf_at = [&](int64_t first) MYLIB_LAMBDA {
      return leaf(tile.rows + (row * width) + first, width,
                  tile.panels + (lane * width) + (first * kLanes),
                  std::min(kTermsInLeaf, width - first));
    };
    auto total = leaf_at(0);
    for (int64_t first = kTermsInLeaf; first < width; first += kTermsInLeaf) {
      auto part = leaf_at(first);
      for_each_sum<total.size() / kPanelVectors>(
          [&](int i, int, int) MYLIB_LAMBDA { total[i] = combine(total[i], part[i]); });
    }
    return total;
  }

  template <int Rows = kDifferenceRows>
  MYLIB_INLINE Sums<double, Rows> fold(auto add, auto combine) const {
    return over_leaves([&](auto... leaf) MYLIB_LAMBDA { return sum_columns<Rows>(leaf..., add); },
                       combine);
  }
};

constexpr auto kPlus = [](V a, V b) MYLIB_LAMBDA { return a + b; };

// The sum of term(a - b).
MYLIB_INLINE Few sum_of(const Corner& at, auto term) {
  return at.fold([&](V sum, V a, V b) MYLIB_LAMBDA { return sum + term(a - b); }, kPlus);
}

template <size_t N>
MYLIB_INLINE std::array<V, N> roots_of(std::array<V, N> sums) {
  for_each_sum<N / kPanelVectors>([&](int i, int, int)
                                      MYLIB_LAMBDA { sums[i] = square_root(sums[i]); });
  return sums;
}

// `for_floats` allows the roots of roots_for_floats.
template <size_t N>
MYLIB_INLINE std::array<V, N> roots_of(std::array<V, N> sums, bool for_floats) {
  constexpr int kAtOnce = 6;  // Their squares stay in registers until they are certain.
  if (!for_floats) return roots_of(sums);
  unroll<N / kAtOnce>([&](int part) MYLIB_LAMBDA {
    std::array<V, kAtOnce> some;
    unroll<kAtOnce>([&](int i) MYLIB_LAMBDA { some[i] = sums[(part * kAtOnce) + i]; });
    some = roots_for_floats(some);
    unroll<kAtOnce>([&](int i) MYLIB_LAMBDA { sums[(part * kAtOnce) + i] = some[i]; });
  });
  return sums;
}

MYLIB_INLINE Few squares(const Corner& at) {
  return sum_of(at, [](V x) MYLIB_LAMBDA { return square(x); });
}

__attribute__((noinline)) Few greatest_sizes(const Corner& at) {
  // As minima of minus the sizes, which takes fewer instructions.
  Few least = at.fold([](V m, V a, V b) MYLIB_LAMBDA { return minimum(m, -abs(a - b)); },
                      [](V a, V b) MYLIB_LAMBDA { return minimum(a, b); });
  for (V& each : least) each = abs(each);
  return least;
}

// Of size(i, difference) for sum i.
MYLIB_INLINE Few powers_summed(const Corner& at, auto size) {
  const auto leaf = [&](auto... place) MYLIB_LAMBDA {
    Few sums{};
    Few sizes;
    walk_columns<kDifferenceRows>(
        place..., [&](int i, V a, V b) MYLIB_LAMBDA { sizes[i] = size(i, a - b); },
        [&]() MYLIB_LAMBDA {
          powers(sizes.data(), sizes.size(), at.tile.p);
          for (size_t i = 0; i < sums.size(); ++i) sums[i] += sizes[i];
        });
    return sums;
  };
  return at.over_leaves(leaf, kPlus);
}

// The distances from differences that are divided by the greatest of each pair's, so that no power
// leaves the range.
__attribute__((noinline)) Few rescaled(const Corner& at, const Few& sizes) {
  Few roots = powers_summed(at, [&](int i, V x) MYLIB_LAMBDA { return abs(x) / sizes[i]; });
  real_powers(roots.data(), roots.size(), Exponent::of_root(at.tile.p));
  for (size_t i = 0; i < roots.size(); ++i) roots[i] *= sizes[i];
  return roots;
}

// The same for a p of 2, where one power of two serves all that are too small, and one all the
// rest.
__attribute__((noinline)) Few rescaled_squares(const Corner& at, const Few& sizes) {
  Few scales;
  for (size_t i = 0; i < scales.size(); ++i)
    scales[i] = sizes[i] < 1 ? splat<V>(0x1p600) : splat<V>(0x1p-600);
  const auto leaf = [&](auto... place) MYLIB_LAMBDA {
    Few sums{};
    walk_columns<kDifferenceRows>(
        place..., [&](int i, V a, V b) MYLIB_LAMBDA { sums[i] += square((a - b) * scales[i]); },
        [] {});
    return sums;
  };
  Few roots = roots_of(at.over_leaves(leaf, kPlus));
  for (size_t i = 0; i < roots.size(); ++i) roots[i] /= scales[i];
  return roots;
}

// Redoes the roots of sums that may have overflowed, or lost terms to underflow. A sum is right
// anyway if the greatest difference is 0, infinite or NaN.
MYLIB_INLINE Few in_range(const Corner& at, const Few& sums, Few roots) {
  constexpr double kSafe = 0x1p900;
  const auto is_doubtful = [&](int i)
                               MYLIB_LAMBDA { return (sums[i] < 1 / kSafe) | (sums[i] > kSafe); };
  Vec<int64_t> any{};
  for_each_sum<kDifferenceRows>([&](int i, int, int) MYLIB_LAMBDA { any |= is_doubtful(i); });
  if (!has_any_bit(any)) return roots;
  const Few sizes = greatest_sizes(at);
  const auto is_wrong = [&](int i) MYLIB_LAMBDA {
    return is_doubtful(i) & (sizes[i] > 0) & (sizes[i] < highest<V>());
  };
  any = Vec<int64_t>{};
  for_each_sum<kDifferenceRows>([&](int i, int, int) MYLIB_LAMBDA { any |= is_wrong(i); });
  if (!has_any_bit(any)) return roots;
  const Few redone = at.tile.p == 2 ? rescaled_squares(at, sizes) : rescaled(at, sizes);
  for_each_sum<kDifferenceRows>(
      [&](int i, int, int) MYLIB_LAMBDA { roots[i] = is_wrong(i) != 0 ? redone[i] : roots[i]; });
  return roots;
}

// Replaces the sums that are below 0 or NaN.
__attribute__((noinline)) void redo_from_differences(const Corner& at, V* sums, int rows) {
  for (int row = 0; row < rows; row += kDifferenceRows, sums += std::tuple_size_v<Few>) {
    Vec<int64_t> good = ~Vec<int64_t>{};
    for_each_sum<kDifferenceRows>([&](int i, int, int) MYLIB_LAMBDA { good &= sums[i] >= 0; });
    if (!has_any_bit(~good)) continue;
    Few direct = squares({at.tile, at.row + row, at.lane});
    for_each_sum<kDifferenceRows>(
        [&](int i, int, int) MYLIB_LAMBDA { sums[i] = sums[i] >= 0 ? sums[i] : direct[i]; });
  }
}

// With S = |a|^2 + |b|^2, the two squares are off by 2^-46 S together. Twice the product is at most
// S, and takes up to 64 + 64 roundings of 2^-53. So the square of the distance is off by 2^-45 S,
// and if it is above S / 32, its root is within 2^-40.
template <int Rows>
MYLIB_INLINE Sums<double, Rows> expanded_squares(const Corner& at) {
  constexpr double kLeastShare = 1.0 / 32;
  auto sums = at.fold<Rows>(
      [](V sum, V a, V b) MYLIB_LAMBDA { return add_exact_product(sum, a, b); }, kPlus);
  const auto both = [&](int r, int v) MYLIB_LAMBDA {
    return at.tile.row_squares[at.row + r] + lanes_at(at.tile.lane_squares + at.lane, v);
  };
  Vec<int64_t> good = ~Vec<int64_t>{};
  for_each_sum<Rows>([&](int i, int r, int v) MYLIB_LAMBDA {
    sums[i] = add_exact_product(both(r, v), sums[i], splat<V>(-2));
    good &= sums[i] >= both(r, v) * kLeastShare;
  });
  if (!has_any_bit(~good)) [[likely]]
    return sums;
  Sums<double, Rows> marked;
  for_each_sum<Rows>([&](int i, int r, int v) MYLIB_LAMBDA {
    marked[i] = sums[i] >= both(r, v) * kLeastShare ? sums[i] : splat<V>(-1);
  });
  redo_from_differences(at, marked.data(), Rows);
  return marked;
}

// `found` has a row of kLanes for each row of the corner.
__attribute__((noinline)) void write_some(const Corner& at, const void* found, int64_t rows) {
  const DistanceTile& tile = at.tile;
  const int64_t lanes = std::min(kLanes, tile.lane_count - at.lane);
  for (int64_t r = 0; r < std::min(rows, tile.row_count - at.row); ++r) {
    char* to = tile.to + ((at.row + r) * tile.to_stride) + (at.lane * size_of(tile.to_type));
    for (int64_t i = 0; i < lanes; ++i) {
      const auto value =
          load<double>(static_cast<const char*>(found) + (((r * kLanes) + i) * sizeof(double)));
      if (tile.to_type == Type::kF64) store(to + (i * sizeof(double)), value);
      if (tile.to_type == Type::kF32) store(to + (i * sizeof(float)), static_cast<float>(value));
    }
  }
}

// Writes what `distances_at` gives for each corner, in the rows from `first` to `end`.
template <int Rows>
__attribute__((noinline)) double write_tile(const DistanceTile& given, int64_t first, int64_t end,
                                            auto distances_at) {
  const DistanceTile tile = given;  // A copy, which no store can alias.
  // The least is sought among the numbers just below the distances, where a 0 becomes a NaN.
  const auto step = [](V v, int64_t by) MYLIB_LAMBDA { return as<V>(as<Vec<int64_t>>(v) + by); };
  std::array least{step(highest<V>(), -1), step(highest<V>(), -1)};
  for (int64_t row = first; row < end; row += Rows) {
    for (int64_t lane = 0; lane < tile.lane_count; lane += kLanes) {
      Sums<double, Rows> found = distances_at(Corner{tile, row, lane});
      for_each_sum<Rows>([&](int i, int, int v) MYLIB_LAMBDA {
        const V below = step(found[i], -1);
        least[v] = below < least[v] ? below : least[v];
      });
      char* to = tile.to + (row * tile.to_stride);
      if (row + Rows > tile.row_count || lane + kLanes > tile.lane_count) {
        const Sums<double, Rows> copy = found;  // So that `found` needs no address.
        write_some({given, row, lane}, &copy, Rows);
      } else if (tile.to_type == Type::kF32) {
        for_each_sum<Rows>([&](int i, int r, int v) MYLIB_LAMBDA {
          store_as<float>(to + (r * tile.to_stride) + ((lane + (v * kLanesOf<V>)) * sizeof(float)),
                          found[i]);
        });
      } else {
        for_each_sum<Rows>([&](int i, int r, int v) MYLIB_LAMBDA {
          store(to + (r * tile.to_stride) + ((lane + (v * kLanesOf<V>)) * sizeof(double)),
                found[i]);
        });
      }
    }
  }
  const V both = step(minimum(least[0], least[1]), 1);
  double result = both[0];
  for (int i = 1; i < kLanesOf<V>; ++i) result = both[i] < result ? both[i] : result;
  return result;
}

// The 2-norms of the two formulas whose squares stay in range.
double write_roots(const DistanceTile& tile, bool for_floats) {
  if (tile.formula == Formula::kSquares) {
    return write_tile<kDifferenceRows>(tile, 0, tile.row_count, [=](const Corner& at) MYLIB_LAMBDA {
      return roots_of(squares(at), for_floats);
    });
  }
  const auto expand = [&]<int Rows>(int64_t first, int64_t end) {
    return write_tile<Rows>(tile, first, end, [=](const Corner& at) MYLIB_LAMBDA {
      return roots_of(expanded_squares<Rows>(at), for_floats);
    });
  };
  const int64_t most = (tile.row_count + kDifferenceRows - 1) / kProductRows * kProductRows;
  const double least = expand.operator()<kProductRows>(0, most);
  const double other = expand.operator()<kDifferenceRows>(most, tile.row_count);
  return least < other ? least : other;
}

double distances_of(const DistanceTile& tile) {
  if (tile.formula != Formula::kAny) {
    if (tile.to_type == Type::kF32) {
      const auto least = static_cast<float>(write_roots(tile, /*for_floats=*/true));
      if (least > std::numeric_limits<float>::min()) return least;
    }
    return write_roots(tile, /*for_floats=*/false);
  }
  const auto write = [&](auto distances_at) {
    return write_tile<kDifferenceRows>(tile, 0, tile.row_count, distances_at);
  };
  if (tile.p == 0) {
    return write([](const Corner& at) MYLIB_LAMBDA {
      return sum_of(at, [](V x) MYLIB_LAMBDA { return x != 0 ? splat<V>(1) : V{}; });
    });
  }
  if (tile.p == 1) {
    return write([](const Corner& at)
                     MYLIB_LAMBDA { return sum_of(at, [](V x) MYLIB_LAMBDA { return abs(x); }); });
  }
  if (tile.p == 2) {
    return write([](const Corner& at) MYLIB_LAMBDA {
      Few sums = squares(at);
      return in_range(at, sums, roots_of(sums));
    });
  }
  if (tile.p == HUGE_VAL) return write(greatest_sizes);
  return write([root = Exponent::of_root(tile.p)](const Corner& at) MYLIB_LAMBDA {
    const Few sums = powers_summed(at, [](int /*i*/, V x) MYLIB_LAMBDA { return abs(x); });
    Few roots = sums;
    real_powers(roots.data(), roots.size(), root);
    return in_range(at, sums, roots);
  });
}

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(DistanceKernels, kDistanceKernels){
    kLanes, kDifferenceRows, distances_of, square_rows, square_lanes, add_slopes};

}  // namespace mylib::pairwise
