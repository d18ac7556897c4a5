// Picks the rows that a screen cannot rule out, for a panel of queries at once.
#include "mylib/pairwise/kernels/tile.h"
#include "mylib/simd/compress.h"
#include "mylib/simd/widen.h"

namespace mylib::pairwise {
namespace {

constexpr int64_t kVector = kLanesOf<Floats>;
constexpr int64_t kLanes = kPanelLanes<float>;
using Lanes = std::array<Floats, kPanelVectors>;

template <class F>
MYLIB_INLINE Lanes make_lanes(F f) {
  return {f(0), f(1)};
}

// A bit for each lane in which a < b.
MYLIB_INLINE uint64_t lanes_below(const Lanes& a, const Lanes& b) {
  return bits_less(a[0], b[0]) | (bits_less(a[1], b[1]) << kVector);
}

MYLIB_INLINE Lanes load_lanes(const float* from) {
  return make_lanes([&](int v) MYLIB_LAMBDA { return lanes_at(from, v); });
}

MYLIB_INLINE void store_lanes(float* to, const Lanes& lanes) {
  unroll<kPanelVectors>([&](int v) MYLIB_LAMBDA { store(to + (v * kVector), lanes[v]); });
}

// A NaN in `a` gives `b`.
template <class V>
MYLIB_INLINE V lesser(V a, V b) {
  return a < b ? a : b;
}

template <class V>
MYLIB_INLINE V greater(V a, V b) {
  return a > b ? a : b;
}

template <class V>
MYLIB_INLINE V error_of(V score, V slack, const Margins& margins) {
  return (abs(score) * margins.relative) + slack;
}

// Never NaN.
template <class V>
MYLIB_INLINE V upper_end(V score, V slack, const Margins& margins) {
  const V upper = score + error_of(score, slack, margins);
  return upper <= margins.ceiling ? greater(upper, splat<V>(margins.floor)) : highest<V>();
}

// The least score of each lane that is not NaN.
MYLIB_INLINE Lanes least_of(const float* scores, int64_t rows) {
  Lanes least{highest<Floats>(), highest<Floats>()};
  Lanes other = least;
  const auto take = [&](Lanes& into, int64_t row) MYLIB_LAMBDA {
    into = make_lanes(
        [&](int v) MYLIB_LAMBDA { return lesser(lanes_at(scores + (row * kLanes), v), into[v]); });
  };
  for (int64_t row = 0; row < rows - 1; row += 2) {
    take(least, row);
    take(other, row + 1);
  }
  take(least, rows - 1);
  return make_lanes([&](int v) MYLIB_LAMBDA { return lesser(least[v], other[v]); });
}

// For each lane, a bit for each row whose score is above its limit. Needs rows <= kLargestGroup.
MYLIB_INLINE std::array<Words, kPanelVectors> rows_beyond(const Lanes& limits, const float* scores,
                                                          int64_t rows) {
  std::array<Words, kPanelVectors> bits{};
#pragma GCC unroll 4
  for (int64_t row = rows - 1; row >= 0; --row) {
    unroll<kPanelVectors>([&](int v) MYLIB_LAMBDA {
      bits[v] = count_less(bits[v] + bits[v], limits[v], lanes_at(scores + (row * kLanes), v));
    });
  }
  return bits;
}

// Puts a value into each lane's sorted list, and returns the new last entries.
MYLIB_INLINE Lanes insert(float* lists, int64_t length, const Lanes& values) {
  Lanes before = values;
  Lanes entries{};
  for (int64_t i = 0; i < length; ++i) {
    const Lanes old = load_lanes(lists + (i * kLanes));
    entries = make_lanes([&](int v) MYLIB_LAMBDA { return lesser(before[v], old[v]); });
    before = make_lanes([&](int v) MYLIB_LAMBDA { return greater(values[v], old[v]); });
    store_lanes(lists + (i * kLanes), entries);
  }
  return entries;
}

}  // namespace

inline namespace MYLIB_ISA {

void sift(const Sifting& given) {
  const Sifting job = given;  // A copy, which no store can alias.
  const Margins& margins = job.margins;
  const Lanes slacks = make_lanes([&](int v) MYLIB_LAMBDA {
    return (lanes_at(job.slacks, v) * margins.reach) + margins.absolute;
  });
  const auto rows_in = [&](int64_t first)
                           MYLIB_LAMBDA { return std::min(job.group, job.row_count - first); };

  Lanes bounds = load_lanes(job.bounds);
  std::array<Lanes, kMostGroups> least;
  for (int64_t first = 0, g = 0; first < job.row_count; first += job.group, ++g) {
    least[g] = least_of(job.scores + (first * kLanes), rows_in(first));
    if (job.kept == 0) continue;
    const Lanes uppers =
        make_lanes([&](int v) MYLIB_LAMBDA { return upper_end(least[g][v], slacks[v], margins); });
    if ((lanes_below(uppers, bounds) & job.open) == 0) continue;
    const Lanes last = insert(job.least, job.kept, uppers);
    bounds = make_lanes([&](int v) MYLIB_LAMBDA { return lesser(last[v], bounds[v]); });
  }
  store_lanes(job.bounds, bounds);

  // A greater score has its lower end above the bound.
  const float stretch = margins.relative / (1 - margins.relative);
  const Lanes limits = make_lanes([&](int v) MYLIB_LAMBDA {
    const Floats reached = bounds[v] + slacks[v];
    return reached + (abs(reached) * stretch);
  });
  const auto slack_of = as<std::array<float, kLanes>>(slacks);
  const auto append = [&](int64_t row, int64_t lane) MYLIB_LAMBDA {
    using One = Vec<float, 4>;  // Only lane 0 counts.
    const One score{job.scores[(row * kLanes) + lane]};
    const One slack{slack_of[lane]};
    job.lists[(lane * job.capacity) + job.sizes[lane]] = {
        (score - error_of(score, slack, margins))[0], upper_end(score, slack, margins)[0],
        job.first_index + row};
    if (++job.sizes[lane] == job.capacity) job.make_room(lane);
  };
  for (int64_t first = 0, g = 0; first < job.row_count; first += job.group, ++g) {
    uint64_t lanes = ~lanes_below(limits, least[g]) & job.open;
    if (lanes == 0) continue;
    const auto beyond = as<std::array<uint32_t, kLanes>>(
        rows_beyond(limits, job.scores + (first * kLanes), rows_in(first)));
    for (; lanes != 0; lanes &= lanes - 1) {
      const int lane = std::countr_zero(lanes);
      for (uint64_t rows = ~beyond[lane] & low_bits(rows_in(first)); rows != 0; rows &= rows - 1)
        append(first + std::countr_zero(rows), lane);
    }
  }
}

}  // namespace MYLIB_ISA
}  // namespace mylib::pairwise
