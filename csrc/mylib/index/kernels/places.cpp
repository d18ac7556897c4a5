// From indices to offsets, and from counts to indices.
#include <algorithm>

#include "mylib/index/kernels/kernels.h"
#include "mylib/simd/compress.h"
#include "mylib/simd/masks.h"
#include "mylib/simd/prefetch.h"
#include "mylib/simd/widen.h"

namespace mylib::index {
namespace {

using Longs = Vec<int64_t>;
using Offsets = Vec<uint64_t>;  // Those of a bad index may wrap.
constexpr int kLongs = kLanesOf<Longs>;

template <class In, class Scale>
MYLIB_INLINE bool locate_by(int64_t* places, const int64_t* starts, const char* indices,
                            int64_t count, const Axis& axis, Scale scale) {
  constexpr int64_t kSize = sizeof(In);
  constexpr int kPerLine = kCacheLine / sizeof(Longs);
  const auto turn = splat<Offsets>(axis.from_end ? axis.size : 0);
  const auto last = splat<Offsets>(axis.size - 1);
  Offsets signs{};  // That of an index, or of its distance to the last place, shows a bad one.
  const auto step = [&](int64_t i, const char* from) MYLIB_LAMBDA {
    const auto given = load_as<Longs, In>(from);
    const Offsets index = as<Offsets>(given) + (as<Offsets>(given < 0) & turn);
    signs |= index | (last - index);
    store(places + i, load<Offsets>(starts + i) + scale(index));
  };
  int64_t i = 0;
  for (; i + (kPerLine * kLongs) <= count; i += kPerLine * kLongs) {
    prefetch<1>(indices, (count + i) * kSize);  // Mostly the next call's.
    unroll<kPerLine>([&](int64_t k) MYLIB_LAMBDA {
      step(i + (k * kLongs), indices + ((i + (k * kLongs)) * kSize));
    });
  }
  for (; i < count; i += kLongs) {
    std::array<In, kLongs> rest{};
    for (int64_t k = 0; k < std::min<int64_t>(kLongs, count - i); ++k)
      rest[k] = load<In>(indices + ((i + k) * kSize));
    step(i, reinterpret_cast<const char*>(rest.data()));
  }
  return !has_any_bit(signs >> 63);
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

int64_t keep(int64_t* to, int64_t* from, const Pairs& pairs, int64_t low, int64_t high) {
  const Pairs all = pairs;  // A copy, which no store can alias.
  // Moving `low` to the least integer leaves one comparison.
  const auto sign = splat<Offsets>(uint64_t{1} << 63);
  const auto limit = as<Longs>(splat<Offsets>(high - low) ^ sign);
  int64_t kept = 0;
  const auto step = [&](int64_t i, uint64_t lanes) MYLIB_LAMBDA {
    const Offsets places = load<Offsets>(all.to.offsets + i) - splat<Offsets>(low);
    const uint64_t bits = bits_less(as<Longs>(places ^ sign), limit) & lanes;
    store(to + kept, compress(places, bits));
    store(from + kept, compress(load<Longs>(all.from.offsets + i), bits));
    kept += std::popcount(bits);
  };
  int64_t i = 0;
  for (; i + kLongs <= all.count; i += kLongs) step(i, low_bits(kLongs));
  if (i < all.count) step(i, low_bits(all.count - i));
  return kept;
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

MYLIB_DEFINE_CONSTANT_PER_ISA(PlaceKernels, kPlaceKernels){locate, keep, repeat};

}  // namespace mylib::index
