#include "mylib/copy/kernels/convert.h"

#include <algorithm>

#include "mylib/simd/widen.h"

namespace mylib::copy {
namespace {

template <class T>
constexpr bool kIsHalf = is_half(type_of<T>());

// Any byte but 0 is a true bool, and counts as 1. Pillow's 1-bit images arrive with bytes of 255.
template <class T>
MYLIB_INLINE auto load_element(const char* from) {
  if constexpr (std::is_same_v<T, bool>) {
    return std::min<uint8_t>(load<uint8_t>(from), 1);
  } else {
    return load<T>(from);
  }
}

// By way of one vector of float32.
template <class To, class From>
MYLIB_INLINE void convert_lanes(char* to, const char* from) {
  using Doubles = Vec<double>;
  if constexpr (std::is_same_v<From, double>) {
    store_as<To>(to, narrow_lanes({load<Doubles>(from), load<Doubles>(from + sizeof(Doubles))}));
  } else if constexpr (std::is_same_v<To, double>) {
    const auto halves = widen_lanes<double>(load_as<Floats, From>(from));
    store(to, halves[0]);
    store(to + sizeof(Doubles), halves[1]);
  } else {
    store_as<To>(to, load_as<Floats, From>(from));
  }
}

// C++ leaves open what a float becomes that does not fit. Torch takes the CPU's conversion to int32
// or int64, and for bytes the low one of the latter.
template <class To, class From>
MYLIB_INLINE To convert_element(From x) {
  if constexpr (!std::is_floating_point_v<From> || sizeof(To) >= 4 || std::is_same_v<To, bool>) {
    return static_cast<To>(x);
  } else if constexpr (!std::is_same_v<To, uint8_t>) {
    return static_cast<To>(static_cast<int32_t>(x));
  } else if constexpr (std::is_same_v<From, double>) {
    return static_cast<To>(static_cast<int64_t>(x));
  } else {  // AVX2 has no vectors for int64. A float that needs one has a low byte of 0.
    const float size = __builtin_fabsf(x);
    const float below_int64 = size < 0x1p63F ? 0 : x;
    return static_cast<To>(static_cast<int32_t>(size < 0x1p31F ? x : below_int64));
  }
}

template <class To, class From>
void convert_as(char* __restrict to, const char* __restrict from, int64_t count) {
  constexpr int64_t kTo = sizeof(To);
  constexpr int64_t kFrom = sizeof(From);
  constexpr int64_t kLanes = kLanesOf<Floats>;
  if constexpr (std::is_same_v<To, From>) {
    std::memcpy(to, from, count * kTo);
  } else if constexpr (!kIsHalf<To> && !kIsHalf<From>) {
    for (int64_t i = 0; i < count; ++i) {
      store(to + (i * kTo), convert_element<To>(load_element<From>(from + (i * kFrom))));
    }
  } else {
    const int64_t whole = count - (count % kLanes);
    for (int64_t i = 0; i < whole; i += kLanes) {
      convert_lanes<To, From>(to + (i * kTo), from + (i * kFrom));
    }
    if (whole == count) return;
    char rest[2 * sizeof(Floats)] = {};
    std::memcpy(rest, from + (whole * kFrom), (count - whole) * kFrom);
    convert_lanes<To, From>(rest, rest);
    std::memcpy(to + (whole * kTo), rest, (count - whole) * kTo);
  }
}

using Convert = void (*)(char*, const char*, int64_t);

template <size_t Pair>
constexpr Convert converter() {
  using To = std::tuple_element_t<Pair / kTypes, Elements>;
  using From = std::tuple_element_t<Pair % kTypes, Elements>;
  // Only the pairs with a hub, by way of which the others go, and a few that are common.
  constexpr auto kHas = [](Type t) { return t == type_of<To>() || t == type_of<From>(); };
  constexpr bool kHasHalf = kIsHalf<To> || kIsHalf<From>;
  constexpr bool kHasHub = kHas(Type::kF32) || kHas(Type::kF64) || (!kHasHalf && kHas(Type::kI64));
  constexpr bool kByteToHalf = std::is_same_v<From, uint8_t> && kIsHalf<To>;
  constexpr bool kByteToInteger = sizeof(From) == 1 && std::is_integral_v<To>;
  if constexpr (kHasHub || std::is_same_v<To, From> || kByteToHalf || kByteToInteger) {
    return convert_as<To, From>;
  }
  return nullptr;
}

void convert_by_table(char* to, Type to_type, const char* from, Type from_type, int64_t count) {
  static constexpr auto kTable = []<size_t... Pair>(std::index_sequence<Pair...>) {
    return std::array{converter<Pair>()...};
  }(std::make_index_sequence<kTypes * kTypes>());
  const auto between = [](Type a, Type b) { return kTable[(index_of(a) * kTypes) + index_of(b)]; };
  if (const Convert direct = between(to_type, from_type)) return direct(to, from, count);
  const Type hub = is_half(to_type) || is_half(from_type) ? Type::kF32 : Type::kI64;
  constexpr int64_t kChunk = 512;  // Small enough for the stack and for L1.
  alignas(kVectorBytes) char wide[kChunk * sizeof(int64_t)];
  for (int64_t i = 0; i < count; i += kChunk) {
    const int64_t some = std::min(kChunk, count - i);
    between(hub, from_type)(wide, from + (i * size_of(from_type)), some);
    between(to_type, hub)(to + (i * size_of(to_type)), wide, some);
  }
}

}  // namespace

MYLIB_DEFINE_PER_ISA(convert) = convert_by_table;

}  // namespace mylib::copy
