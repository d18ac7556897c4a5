// Sampling at the points of a grid. Each lane is a point, and reads the corners of a cell of 2 x 2
// (x 2) pixels. A cell that hangs over the edge is moved inside, so that every read is in bounds,
// and the corners that it then has no business with are masked.
#include <algorithm>

#include "mylib/simd/compress.h"
#include "mylib/simd/exp.h"
#include "mylib/simd/masks.h"
#include "mylib/simd/prefetch.h"
#include "mylib/simd/transpose.h"
#include "mylib/simd/type_list.h"
#include "mylib/simd/widen.h"
#include "mylib/window/kernels/kernels.h"

namespace mylib::window {
inline namespace MYLIB_ISA {
namespace {

template <class V>
MYLIB_INLINE V nearest_whole(V v) {
  return v + kRounderOf<LaneOf<V>> - kRounderOf<LaneOf<V>>;
}

template <class V>
MYLIB_INLINE V whole_below(V v) {
  const V near = nearest_whole(v);
  return near > v ? near - 1 : near;
}

template <class V>
MYLIB_INLINE V clamped(V v, V low, V high) {
  v = v > low ? v : low;
  return v < high ? v : high;
}

template <class V>
MYLIB_INLINE V masked(V v, BitsOf<V> mask) {
  return as<V>(as<BitsOf<V>>(v) & mask);
}

// What one dimension of the input does to coordinates.
template <class V>
class Side {
  using T = LaneOf<V>;

 public:
  Side() = default;
  MYLIB_INLINE Side(const Warp& warp, int64_t size)
      : warp_(warp),
        last_(size - 1),
        span_(warp.align_corners ? size - 1 : size),
        low_(warp.align_corners ? 0 : -0.5) {}

  // In pixels, and reflected if that is the padding. `slope` is the derivative of that.
  MYLIB_INLINE V place(V coordinate, V& slope, BitsOf<V>& is_odd) const {
    slope = splat<V>(span_ / 2);
    const V x = warp_.fused ? multiply_add(coordinate + 1, slope, splat<V>(low_))
                            : ((coordinate + 1) * slope) + low_;
    if (warp_.padding != Padding::kReflection || span_ == 0) return x;
    is_odd |= ~as<BitsOf<V>>(abs(x) < 2 * T{kLongestSide});
    const V period = splat<V>(2 * span_);
    const V away = abs(x - low_);
    const V rest = away - (whole_below(away / period) * period);
    slope = x < low_ ? -slope : slope;
    slope = rest > period - rest ? -slope : slope;
    return (rest < period - rest ? rest : period - rest) + low_;
  }

  // Whether all lie strictly between the first pixel and the last.
  MYLIB_INLINE bool holds(V x) const {
    using Ints =
        decltype(x < x);  // Numbers with no sign are in the order of their bits, and NaN last.
    const V half = splat<V>(last_ / 2);
    return bits_less(as<Ints>(abs(x - half)), as<Ints>(half)) == low_bits(kLanesOf<V>);
  }

  // With the padding applied, and at most 2 pixels outside.
  MYLIB_INLINE V confined(V x, V& slope, BitsOf<V>& is_odd) const {
    is_odd |= ~as<BitsOf<V>>(abs(x) < highest<V>());
    if (warp_.padding == Padding::kZeros) return clamped(x, splat<V>(-2), splat<V>(last_ + 2));
    slope = x > 0 ? (x < last_ ? slope : V{}) : V{};
    return clamped(x, V{}, splat<V>(last_));
  }

  // To be added to a weight. As in torch, a coordinate that is not finite samples NaN from zeros.
  MYLIB_INLINE V taint(V x) const { return warp_.padding == Padding::kZeros ? x * 0 : V{}; }

  T last() const { return last_; }

 private:
  Warp warp_;
  T last_;
  T span_;
  T low_;
};

// The cells of a vector of points. Bit d of a corner's number is its end along dimension d. The
// nearest pixel is a cell with one corner.
template <class V, int kRank, bool kNearest>
struct Cells {
  using Mask = BitsOf<V>;
  using Offsets = Vec<int32_t, kLanesOf<V>>;
  static constexpr int kCorners = kNearest ? 1 : 1 << kRank;

  std::array<int32_t, kLanesOf<V>> offsets;  // Of corner 0.
  std::array<std::array<V, 2>, kRank> weights;
  std::array<std::array<Mask, 2>, kRank> masks;
  std::array<V, kRank> slopes;  // Of the weight of end 1, by the coordinate.

  MYLIB_INLINE void find(const Points& points, const std::array<Side<V>, kRank>& sides, int64_t i,
                         Mask& is_odd) {
    Offsets sum{};
    unroll<kRank>([&](int d) MYLIB_LAMBDA {
      const auto* row = reinterpret_cast<const LaneOf<V>*>(points.grid) + (d * points.count);
      V x = sides[d].place(load<V>(row + i), slopes[d], is_odd);
      if (sides[d].holds(x)) {
        const auto start = __builtin_convertvector(kNearest ? nearest_whole(x) : x, Offsets);
        const V high = x - __builtin_convertvector(start, V);
        sum += start * static_cast<int32_t>(points.strides[d]);
        weights[d] = {1 - high, high};
        masks[d] = {~Mask{}, ~Mask{}};
        return;
      }
      const V taint = sides[d].taint(x);
      x = sides[d].confined(x, slopes[d], is_odd);
      const V last = splat<V>(sides[d].last());
      const V below = kNearest ? nearest_whole(x) : whole_below(x);
      const V start = clamped(below, V{}, kNearest || sides[d].last() == 0 ? last : last - 1);
      sum += __builtin_convertvector(start, Offsets) * static_cast<int32_t>(points.strides[d]);
      if constexpr (kNearest) {
        masks[d][0] = as<Mask>(below == start);
      } else {
        const V moved = below - start;
        const V high = x - below + taint;
        weights[d] = {moved == 0 ? 1 - high : high, moved == 0 ? high : 1 - high};
        masks[d] = {as<Mask>(abs(moved + 0.5F) < 1),
                    sides[d].last() == 0 ? Mask{} : as<Mask>(abs(moved - 0.5F) < 1)};
        slopes[d] = moved == 0 ? slopes[d] : -slopes[d];
      }
    });
    store(offsets.data(), sum);
  }

  MYLIB_INLINE Mask mask(int corner) const {
    Mask all = masks[0][corner & 1];
    unroll<kRank - 1>([&](int d) MYLIB_LAMBDA { all &= masks[d + 1][(corner >> (d + 1)) & 1]; });
    return all;
  }

  MYLIB_INLINE V weight(int corner, int but = -1) const {
    V product = splat<V>(1);
    unroll<kNearest ? 0 : kRank>([&](int d) MYLIB_LAMBDA {
      if (d != but) product *= weights[d][(corner >> d) & 1];
    });
    return product;
  }

  MYLIB_INLINE static int64_t offset(const Points& points, int corner) {
    int64_t sum = 0;
    unroll<kRank>([&](int d) MYLIB_LAMBDA { sum += ((corner >> d) & 1) * points.strides[d]; });
    return sum;
  }

  // A warp that turns an image a little reaches new lines here and there, which the CPU does not
  // foresee. It may be going up or down. Interleaved channels each ask for other lanes' pixels.
  template <class In>
  MYLIB_INLINE void fetch_other_rows(const Points& points, int64_t channel) const {
    constexpr int64_t kRows = 8;
    constexpr int kHalf = kLanesOf<V> / 2;
    const In* plane = reinterpret_cast<const In*>(points.input) + (channel * points.channel_stride);
    const int64_t distance = kRows * points.strides[1] * int64_t{sizeof(In)};
    unroll<2>([&](int half) MYLIB_LAMBDA {
      const In* pixel = plane + offsets[(half * kHalf) + ((3 * channel) & (kHalf - 1))];
      prefetch<kCacheLine, kToL2>(pixel, distance);
      prefetch<kCacheLine, kToL2>(pixel, -distance);
    });
  }

  // A vector of what lies at the offsets from lane `first` on. The hardware's gathers are slower
  // than these loads on most CPUs.
  template <class Lane, class Element, class In>
  MYLIB_INLINE Vec<Lane> gather(const In* from, int first = 0) const {
    // To load an offset again is cheaper than to keep it, which g++ would do on the stack.
    const int32_t* at = offsets.data() + first;
    asm volatile("" : "+r"(at));
    return [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
      return Vec<Lane>{load<Element>(from + at[I])...};
    }(std::make_integer_sequence<int, kLanesOf<Vec<Lane>>>());
  }

  template <class In>
  MYLIB_INLINE std::array<V, kCorners> read(const Points& points, int64_t channel) const {
    const In* plane = reinterpret_cast<const In*>(points.input) + (channel * points.channel_stride);
    std::array<V, kCorners> corners;
    if constexpr (sizeof(In) > 2 && !kNearest) {
      if (offset(points, 1) == 1) {  // Both ends along x come with one load.
        unroll<kCorners / 2>([&](int k) MYLIB_LAMBDA {
          const std::array<V, 2> ends = gather_pairs(plane + offset(points, 2 * k));
          corners[2 * k] = masked(ends[0], mask(2 * k));
          corners[(2 * k) + 1] = masked(ends[1], mask((2 * k) + 1));
        });
        return corners;
      }
    }
#pragma GCC unroll 1
    for (int k = 0; k < kCorners; ++k) {
      if constexpr (sizeof(In) == 2) {
        corners[k] = low_elements<In>(gather<uint32_t, uint16_t>(plane + offset(points, k)));
      } else {
        corners[k] = gather<In, In>(plane + offset(points, k));
      }
    }
    unroll<kCorners>([&](int k) MYLIB_LAMBDA { corners[k] = masked(corners[k], mask(k)); });
    return corners;
  }

  // The 16 bytes at each offset, with a vector for each of their elements.
  MYLIB_INLINE Square<V> gather_pieces(const LaneOf<V>* from) const {
    constexpr int kSide = std::tuple_size_v<Square<V>>;
    const int32_t* at = offsets.data();
    asm volatile("" : "+r"(at));
    Square<V> square{};
    unroll<kLanesOf<V>>([&](int lane) MYLIB_LAMBDA {
      load_piece(square[lane % kSide], lane / kSide,
                 reinterpret_cast<const char*>(from + at[lane]));
    });
    transpose_pieces(square);
    return square;
  }

  MYLIB_INLINE std::array<V, 2> gather_pairs(const LaneOf<V>* from) const {
    if constexpr (std::is_same_v<LaneOf<V>, double>) {
      return gather_pieces(from);
    } else {
      const auto a = as<V>(gather<double, double>(from));
      const auto b = as<V>(gather<double, double>(from, kLanesOf<V> / 2));
      return {even_lanes(a, b), odd_lanes(a, b)};
    }
  }
};

template <class V>
MYLIB_INLINE LaneOf<V>* values_of(const Points& points, int64_t channel, int64_t i) {
  return reinterpret_cast<LaneOf<V>*>(points.values) + (channel * points.values_pitch) + i;
}

// A job does one channel of the vector of points that starts with point i.
struct Sample {
  template <class In, class V, int kRank, bool kNearest>
  MYLIB_INLINE static void run(const Points& points, const Cells<V, kRank, kNearest>& cells,
                               int64_t channel, int64_t i) {
    const auto corners = cells.template read<In>(points, channel);
    V sum = kNearest ? corners[0] : corners[0] * cells.weight(0);
    unroll<Cells<V, kRank, kNearest>::kCorners - 1>(
        [&](int k) MYLIB_LAMBDA { sum = multiply_add(corners[k + 1], cells.weight(k + 1), sum); });
    store(values_of<V>(points, channel, i), sum);
  }
};

// Three or four interleaved channels of float32 at a time, since one load has them all. With three,
// it reaches into the other pixel of the cell.
struct SamplePixels {
  static bool suits(const Points& points) {
    return points.channel_stride == 1 && !points.warp.nearest &&
           (points.channels % 4 == 0 || (points.channels == 3 && points.strides[0] == 3));
  }

  template <class In, class V, int kRank, bool kNearest>
  MYLIB_INLINE static void run(const Points& points, const Cells<V, kRank, kNearest>& cells,
                               int64_t channel, int64_t i) {
    if (channel % 4 != 0) return;
    const bool has_three = points.channels == 3;
    Square<V> sums{};
    unroll<1 << kRank>([&](int k) MYLIB_LAMBDA {
      const bool is_behind = has_three && (k & 1) != 0;
      const Square<V> pixel =
          cells.gather_pieces(reinterpret_cast<const In*>(points.input) + channel +
                              cells.offset(points, k) - (is_behind ? 1 : 0));
      unroll<4>([&](int c) MYLIB_LAMBDA {
        const V corner = masked(is_behind ? pixel[(c + 1) % 4] : pixel[c], cells.mask(k));
        sums[c] =
            k == 0 ? corner * cells.weight(k) : multiply_add(corner, cells.weight(k), sums[c]);
      });
    });
    unroll<4>([&](int c) MYLIB_LAMBDA {
      if (c < 3 || !has_three) store(values_of<V>(points, channel + c, i), sums[c]);
    });
  }
};

struct Slope {
  template <class In, class V, int kRank, bool kNearest>
  MYLIB_INLINE static void run(const Points& points, const Cells<V, kRank, kNearest>& cells,
                               int64_t channel, int64_t i) {
    const auto corners = cells.template read<In>(points, channel);
    unroll<kRank>([&](int d) MYLIB_LAMBDA {
      V rise{};
      unroll<1 << kRank>([&](int k) MYLIB_LAMBDA {
        if (((k >> d) & 1) != 0) return;
        rise = multiply_add(corners[k | (1 << d)] - corners[k], cells.weight(k, d), rise);
      });
      auto* to = reinterpret_cast<LaneOf<V>*>(points.slopes) + (d * points.count) + i;
      const V gradient = load<V>(values_of<V>(points, channel, i));
      store(to, multiply_add(rise * cells.slopes[d], gradient, load<V>(to)));
    });
  }
};

// Each pixel gets its terms in the order of the points, whatever the width of a vector.
struct Spread {
  template <class In, class V, int kRank, bool kNearest>
  MYLIB_INLINE static void run(const Points& points, const Cells<V, kRank, kNearest>& cells,
                               int64_t channel, int64_t i) {
    constexpr int kCorners = Cells<V, kRank, kNearest>::kCorners;
    In* plane = reinterpret_cast<In*>(points.input) + (channel * points.channel_stride);
    std::array<std::array<In, kLanesOf<V>>, kCorners> terms;
    unroll<kCorners>([&](int k) MYLIB_LAMBDA {
      const V term = load<V>(values_of<V>(points, channel, i)) * cells.weight(k);
      store(terms[k].data(), masked(term, cells.mask(k)));
    });
#pragma GCC unroll 1
    for (int lane = 0; lane < kLanesOf<V>; ++lane) {
      In* cell = plane + cells.offsets[lane];
      unroll<kCorners>([&](int k)
                           MYLIB_LAMBDA { cell[cells.offset(points, k)] += terms[k][lane]; });
    }
  }
};

template <class In>
using Wide = std::conditional_t<std::is_same_v<In, double>, double, float>;

// The cells of a block of points are found first. The loop over a channel is then so short that
// many of its reads are under way at once.
template <class Job, class In, int kRank, bool kNearest>
bool for_each_vector(const Points& given) {
  using V = Vec<Wide<In>>;
  constexpr int64_t kBlock = 512 / sizeof(LaneOf<V>);
  const Points points = given;  // No store can change a copy.
  std::array<Side<V>, kRank> sides;
  unroll<kRank>([&](int d) MYLIB_LAMBDA { sides[d] = Side<V>(points.warp, points.sizes[d]); });
  std::array<Cells<V, kRank, kNearest>, kBlock / kLanesOf<V>> block;
  for (int64_t first = 0; first < points.count; first += kBlock) {
    const int64_t count = std::min(kBlock, points.count - first) / kLanesOf<V>;
    BitsOf<V> is_odd{};
    for (int64_t k = 0; k < count; ++k)
      block[k].find(points, sides, first + (k * kLanesOf<V>), is_odd);
    if (has_any_bit(is_odd) && !points.warp.takes_all) return false;
    for (int64_t channel = 0; channel < points.channels; ++channel) {
      for (int64_t k = 0; k < count; ++k) {
        block[k].template fetch_other_rows<In>(points, channel);
        Job::template run<In>(points, block[k], channel, first + (k * kLanesOf<V>));
      }
    }
  }
  return true;
}

template <class Job, class In>
bool run_job(const Points& points) {
  if constexpr (std::is_same_v<Job, Sample> && std::is_same_v<In, float>) {
    if (SamplePixels::suits(points)) return run_job<SamplePixels, In>(points);
  }
  if constexpr (std::is_same_v<Job, Sample> || std::is_same_v<Job, Spread>) {
    if (points.warp.nearest) {
      return points.rank == 2 ? for_each_vector<Job, In, 2, true>(points)
                              : for_each_vector<Job, In, 3, true>(points);
    }
  }
  return points.rank == 2 ? for_each_vector<Job, In, 2, false>(points)
                          : for_each_vector<Job, In, 3, false>(points);
}

Samplers find_samplers(Type type) {
  Samplers samplers;
  with_type(FloatTypes(), type, [&]<class In>() {
    samplers = {run_job<Sample, In>, run_job<Slope, In>, run_job<Spread, Wide<In>>};
  });
  return samplers;
}

}  // namespace
}  // namespace MYLIB_ISA

MYLIB_DEFINE_CONSTANT_PER_ISA(std::add_pointer_t<Samplers(Type)>, kSamplersFor) = find_samplers;

}  // namespace mylib::window
