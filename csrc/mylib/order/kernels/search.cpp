// Binary searches, many at a time and without branches. Each probes the very boundaries that ATen's
// does, so the places are the same even if those are out of order or NaN.
#include <algorithm>
#include <bit>

#include "mylib/order/kernels/kernels.h"
#include "mylib/simd/transpose.h"
#include "mylib/simd/type_list.h"
#include "mylib/simd/widen.h"

namespace mylib::order {
namespace {

// Elements of type In are compared as T.
template <class In, class T = std::conditional_t<sizeof(In) < 4, float, In>>
class Searches {
  using V = Vec<T>;
  using Place = std::make_signed_t<Unsigned<sizeof(T)>>;
  using Places = Vec<Place>;
  static constexpr int kLanes = kLanesOf<V>;
  // So many searches take each step together, and their reads overlap.
  static constexpr int64_t kBatch = 256;
  // The first steps probe so few boundaries that a vector holds those of each.
  static constexpr int kFirstSteps = std::bit_width(unsigned{kLanes});

 public:
  explicit Searches(const Lookup& lookup)
      : lookup_(lookup), steps_(std::bit_width(static_cast<uint64_t>(lookup.length))) {}

  void run(int64_t first, int64_t last) {
    constexpr int64_t kRepaysFirstSteps = 48;
    const int64_t per_row = lookup_.values_per_row;
    while (first < last) {
      const int64_t row = first / per_row;
      const bool alone = per_row >= kRepaysFirstSteps;
      const int64_t end = std::min(last, alone ? (row + 1) * per_row : first + kBatch);
      if (alone) {
        load_first_steps(row * lookup_.length);
      } else {
        for (int64_t i = 0, own = row; i < end - first; ++i) {
          own += first + i == (own + 1) * per_row ? 1 : 0;
          rows_[i] = own * lookup_.length;
        }
      }
      for (; first < end; first = std::min(first + kBatch, end))
        run_batch(first, std::min(kBatch, end - first), alone ? row * lookup_.length : -1);
    }
  }

 private:
  // The places that are left for each lane.
  struct Span {
    Places low;
    Places high;

    MYLIB_INLINE Places middle() const { return low + ((high - low) >> 1); }
    MYLIB_INLINE void narrow(auto goes_left) {
      const Places at = middle();
      low = goes_left ? low : minimum(at + 1, high);
      high = goes_left ? at : high;
    }
  };

  MYLIB_INLINE In boundary(int64_t row, int64_t place) const {
    if (lookup_.sorter != nullptr) place = lookup_.sorter[row + place];
    return load<In>(lookup_.boundaries + ((row + place) * sizeof(In)));
  }

  void load_first_steps(int64_t row) {
    std::array<int64_t, (2 * kLanes) + 1>
        lows;  // Of the spans before a step, and then the end + 1.
    lows[0] = 0;
    lows[1] = lookup_.length + 1;
    for (int step = 0; step < std::min(steps_, kFirstSteps); ++step) {
      In probes[kLanes] = {};
      std::array<std::array<Place, kLanes>, 2> ends{};
      for (int64_t span = (1 << step) - 1; span >= 0; --span) {
        const int64_t low = ends[0][span] = lows[span];
        const int64_t high = ends[1][span] = lows[span + 1] - 1;
        const int64_t middle = (low + high) / 2;
        probes[span] = boundary(row, std::min(middle, lookup_.length - 1));
        lows[(2 * span) + 2] = lows[span + 1];
        lows[(2 * span) + 1] = middle + 1;
        lows[2 * span] = low;
      }
      first_probes_[step] = load_as<V, In>(reinterpret_cast<const char*>(probes));
      last_of_first_ = as<Span>(ends);
    }
  }

  MYLIB_INLINE static auto pick(auto table, Places lanes) {
    if constexpr (sizeof(T) == 8) lanes = (lanes << 1) | (lanes << 33) | (int64_t{1} << 32);
    return pick_words(table, as<Words>(lanes));
  }

  // Calls body(goes_left), where that tells whether a value's place is up to the probe's.
  MYLIB_INLINE void with_side(auto body) const {
    if (lookup_.right) return body([](V probe, V value) MYLIB_LAMBDA { return probe > value; });
    body([](V probe, V value) MYLIB_LAMBDA { return probe >= value; });
  }

  // `row` is the offset of the boundaries, or negative if each search has its own in `rows_`.
  void run_batch(int64_t first, int64_t count, int64_t row) {
    alignas(kVectorBytes) In elements[kBatch];
    alignas(kVectorBytes) Place next[kBatch];
    V values[kBatch / kLanes];
    Span spans[kBatch / kLanes];
    const int64_t vectors = (count + kLanes - 1) / kLanes;
    const auto element = [&](int64_t k) MYLIB_LAMBDA {
      return load_as<V, In>(reinterpret_cast<const char*>(elements + (k * kLanes)));
    };
    const Places end = splat<Places>(lookup_.length);
    const int first_steps = row < 0 ? 0 : std::min(steps_, kFirstSteps);

    std::fill_n(elements + ((vectors - 1) * kLanes), kLanes, In{});
    std::memcpy(elements, lookup_.values + (first * sizeof(In)), count * sizeof(In));
    Places paths[kBatch / kLanes];  // The turns so far, as the bits of a number.
    for (int64_t k = 0; k < vectors; ++k) {
      values[k] = element(k);
      paths[k] = Places{};
    }
    with_side([&](auto goes_left) MYLIB_LAMBDA {
      for (int step = 0; step + 1 < first_steps; ++step) {
        for (int64_t k = 0; k < vectors; ++k) {
          const Places left = paths[k] + paths[k];
          paths[k] = goes_left(pick(first_probes_[step], paths[k]), values[k]) ? left : left + 1;
        }
      }
      for (int64_t k = 0; k < vectors; ++k) {
        Span span{{}, end};
        if (first_steps > 0) {
          span = {pick(last_of_first_.low, paths[k]), pick(last_of_first_.high, paths[k])};
          span.narrow(goes_left(pick(first_probes_[first_steps - 1], paths[k]), values[k]));
        }
        spans[k] = span;
        store(next + (k * kLanes), minimum(span.middle(), end - 1));
      }
    });
    for (int step = first_steps; step < steps_; ++step) {
      const auto fetch = [&](auto place_of) MYLIB_LAMBDA {
        const char* boundaries = lookup_.boundaries + (std::max<int64_t>(row, 0) * sizeof(In));
#pragma GCC unroll 8
        for (int64_t i = 0; i < count; ++i)
          elements[i] = load<In>(boundaries + (place_of(i) * sizeof(In)));
      };
      if (lookup_.sorter != nullptr) {
        for (int64_t i = 0; i < count; ++i)
          next[i] = lookup_.sorter[(row < 0 ? rows_[i] : row) + next[i]];
      }
      if (row < 0) {
        fetch([&](int64_t i) MYLIB_LAMBDA { return rows_[i] + next[i]; });
      } else {
        fetch([&](int64_t i) MYLIB_LAMBDA { return next[i]; });
      }
      with_side([&](auto goes_left) MYLIB_LAMBDA {
        for (int64_t k = 0; k < vectors; ++k) {
          Span span = spans[k];
          span.narrow(goes_left(element(k), values[k]));
          spans[k] = span;
          store(next + (k * kLanes), minimum(span.middle(), end - 1));
        }
      });
    }
    for (int64_t k = 0; k < vectors; ++k) store(next + (k * kLanes), spans[k].low);
    if (lookup_.places_are_int32) {
      std::copy_n(next, count, static_cast<int32_t*>(lookup_.places) + first);
    } else {
      std::copy_n(next, count, static_cast<int64_t*>(lookup_.places) + first);
    }
  }

  Lookup lookup_;
  int steps_;
  std::array<V, kFirstSteps> first_probes_;
  Span last_of_first_;  // By path, before the last of those steps.
  std::array<int64_t, kBatch> rows_;
};

void search(const Lookup& lookup, int64_t first, int64_t last) {
  using Types =
      TypeList<double, float, BFloat16, Float16, uint8_t, int8_t, int16_t, int32_t, int64_t>;
  with_type(Types(), lookup.type, [&]<class In>() { Searches<In>(lookup).run(first, last); });
}

}  // namespace

MYLIB_DEFINE_PER_ISA(search_some) = search;

}  // namespace mylib::order
