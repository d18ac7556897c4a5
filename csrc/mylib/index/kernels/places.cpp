// From indices to offsets, and from counts to indices.
#include <algorithm>

#include "mylib/base/divide.h"
#include "mylib/index/kernels/pairs.h"
#include "mylib/simd/compress.h"
#include "mylib/simd/masks.h"
#include "mylib/simd/widen.h"

namespace mylib::index {
namespace {

using Longs = Vec<int64_t>;
using Offsets = Vec<uint64_t>;  // Those of a bad index may wrap.
constexpr int kLongs = kLanesOf<Longs>;

// Counts negative indices from the end, where that is wanted, and notes whether all are in range.
class Checker {
 public:
  explicit Checker(const Axis& axis)
      : turn_(splat<Offsets>(axis.from_end ? axis.size : 0)),
        last_(splat<Offsets>(axis.size - 1)) {}

  template <class In>
  MYLIB_INLINE Offsets load_checked(const void* from) {
    const auto given = load_as<Longs, In>(static_cast<const char*>(from));
    const Offsets index = as<Offsets>(given) + (as<Offsets>(given < 0) & turn_);
    signs_ |= index | (last_ - index);
    return index;
  }

  MYLIB_INLINE bool are_in_range() const { return !has_any_bit(signs_ >> 63); }

 private:
  Offsets turn_;
  Offsets last_;
  Offsets signs_{};  // That of an index, or of its distance to the last place, shows a bad one.
};

// Calls f(i, from) for blocks of N indices. The last is filled up with zeros.
template <class In, int N, class F>
MYLIB_INLINE void for_each_block(const char* indices, int64_t count, F f) {
  constexpr int64_t kSize = sizeof(In);
  std::array<In, N> padded;
  for (int64_t i = 0; i < count; i += N) {
    const char* from = indices + (i * kSize);
    prefetch<N * kSize>(from, count * kSize);  // Mostly the next call's.
    if (count - i < N) [[unlikely]] {
      padded = {};
      from = static_cast<const char*>(std::memcpy(padded.data(), from, (count - i) * kSize));
    }
    f(i, from);
  }
}

template <class In, class Scale>
MYLIB_INLINE bool locate_by(int64_t* places, const int64_t* starts, const char* indices,
                            int64_t count, const Axis& axis, Scale scale) {
  Checker checker(axis);
  for_each_block<In, kListPadding>(indices, count, [&](int64_t i, const char* from) MYLIB_LAMBDA {
    unroll<kListPadding / kLongs>([&](int64_t k) MYLIB_LAMBDA {
      const Offsets index = checker.load_checked<In>(from + (k * kLongs * sizeof(In)));
      store(places + i + (k * kLongs), load<Offsets>(starts + i + (k * kLongs)) + scale(index));
    });
  });
  return checker.are_in_range();
}

template <class In>
bool locate_as(int64_t* places, const int64_t* starts, const char* indices, int64_t count,
               const Axis& axis) {
  const auto stride = static_cast<uint64_t>(axis.stride);
  const int shift = std::countr_zero(stride);
  // Before AVX-512, a product of 64-bit lanes takes seven instructions.
  if (std::has_single_bit(stride)) {
    return locate_by<In>(places, starts, indices, count, axis,
                         [shift](Offsets index) MYLIB_LAMBDA { return index << shift; });
  }
  return locate_by<In>(places, starts, indices, count, axis,
                       [stride](Offsets index) MYLIB_LAMBDA { return index * stride; });
}

bool locate(int64_t* places, const int64_t* starts, const char* indices, int64_t count,
            const Axis& axis) {
  return (axis.type == Type::kI32 ? locate_as<int32_t> : locate_as<int64_t>)(places, starts,
                                                                             indices, count, axis);
}

int64_t choose(int64_t* places, int64_t* items, const Pairs& pairs, const Choice& wanted) {
  constexpr int kWord = 64;
  const Pairs all = pairs;  // Copies, which no store can alias.
  const Choice choice = wanted;
  const Axis& axis = all.table.axis;
  const int64_t low = detail::ceil_div(std::max<int64_t>(choice.low, 0), axis.stride);
  const int64_t high = detail::ceil_div(std::max<int64_t>(choice.high, 0), axis.stride);
  // Moving `low` to the least integer leaves one comparison.
  const Offsets shift = splat<Offsets>(uint64_t{1} << 63) - splat<Offsets>(low);
  const auto limit = as<Longs>(splat<Offsets>(high) + shift);
  Checker checker(axis);
  int64_t listed = 0;
  const auto* indices = reinterpret_cast<const char*>(all.table.indices);
  for_each_block<int64_t, kWord>(indices, all.count, [&](int64_t i, const char* from) MYLIB_LAMBDA {
    uint64_t marks = 0;
#pragma GCC unroll 16
    for (int lane = 0; lane < kWord; lane += kLongs) {
      const Offsets index = checker.load_checked<int64_t>(from + (lane * sizeof(int64_t)));
      marks |= bits_less(as<Longs>(index + shift), limit) << lane;
    }
    for (marks &= low_bits(all.count - i); marks != 0; marks &= marks - 1, ++listed) {
      const int64_t own = i + std::countr_zero(marks);
      const int64_t index = all.table.indices[own];
      const uint64_t place =
          static_cast<uint64_t>(index + (axis.size & (index >> 63))) * axis.stride;
      places[listed] = static_cast<int64_t>(place - choice.low);
      items[listed] = offset_of(all.items, own) + choice.item_shift;
    }
  });
  return checker.are_in_range() ? listed : -1;
}

// A loop of each count's length would have its end guessed wrong. So a run is written in whole
// blocks, and the next run overwrites what was too much.
template <class T>
void repeat_as(T* to, int64_t total, const T* counts, int64_t count, int64_t first) {
  constexpr int kBlock = 16;
  using V = Vec<T>;
  const T* const end = to + total;
  for (int64_t i = 0; i < count; ++i) {
    const auto value = static_cast<T>(first + i);
    const int64_t run = std::clamp<int64_t>(counts[i], 0, end - to);
    if (end - to < run + kBlock) {
      to = std::fill_n(to, run, value);
      continue;
    }
    int64_t at = 0;
    do {
      unroll<kBlock / kLanesOf<V>>(
          [&](int64_t k) MYLIB_LAMBDA { store(to + at + (k * kLanesOf<V>), splat<V>(value)); });
      at += kBlock;
    } while (at < run);
    to += run;
  }
}

void repeat(char* to, int64_t total, const char* counts, int64_t count, int64_t first, Type type) {
  const auto with = [&]<class T>(T /*type*/) {
    repeat_as(reinterpret_cast<T*>(to), total, reinterpret_cast<const T*>(counts), count, first);
  };
  type == Type::kI32 ? with(int32_t{}) : with(int64_t{});
}

}  // namespace

MYLIB_DEFINE_CONSTANT_PER_ISA(PlaceKernels, kPlaceKernels){locate, choose, repeat};

}  // namespace mylib::index
