// Loads that widen narrow elements into lanes, and stores that round lanes back.
#pragma once

#include "mylib/base/type.h"
#include "mylib/simd/math.h"

// The widest form of an x86 intrinsic.
#if defined(MYLIB_ISA_AVX512)
#define MYLIB_X86(name) _mm512_##name
#elif defined(MYLIB_ISA_AVX2)
#define MYLIB_X86(name) _mm256_##name
#endif

namespace mylib {
inline namespace MYLIB_ISA {

// The lanes of V from as many narrower integers, or from floats if V holds doubles.
template <class V, class In>
MYLIB_INLINE V extend(Vec<In, kLanesOf<V>> narrow) {
  [[maybe_unused]] constexpr int kLane = sizeof(LaneOf<V>);
#if defined(MYLIB_X86)
  // g++ 12 turns the generic conversion below into several steps where one instruction will do.
  const auto raw = [&]() MYLIB_LAMBDA {
    if constexpr (sizeof narrow < 16) {
      return Vec<long long, 2>{static_cast<long long>(as<Unsigned<sizeof narrow>>(narrow)), 0};
    } else {
      return as<Vec<long long, sizeof narrow / 8>>(narrow);
    }
  };
  constexpr Type kType = type_of<In>();
  if constexpr (kType == Type::kF32) return MYLIB_X86(cvtps_pd)(narrow);
  if constexpr (kType == Type::kU16) return as<V>(MYLIB_X86(cvtepu16_epi32)(raw()));
  if constexpr (kType == Type::kU8 && kLane == 2) return as<V>(MYLIB_X86(cvtepu8_epi16)(raw()));
  if constexpr (kType == Type::kI8 && kLane == 2) return as<V>(MYLIB_X86(cvtepi8_epi16)(raw()));
  if constexpr (kType == Type::kU8 && kLane == 4) return as<V>(MYLIB_X86(cvtepu8_epi32)(raw()));
  if constexpr (kType == Type::kI8 && kLane == 4) return as<V>(MYLIB_X86(cvtepi8_epi32)(raw()));
  if constexpr (kType == Type::kU8 && kLane == 8) return as<V>(MYLIB_X86(cvtepu8_epi64)(raw()));
  if constexpr (kType == Type::kI8 && kLane == 8) return as<V>(MYLIB_X86(cvtepi8_epi64)(raw()));
  if constexpr (kType == Type::kI16 && kLane == 8) return as<V>(MYLIB_X86(cvtepi16_epi64)(raw()));
  if constexpr (kType == Type::kI32) return as<V>(MYLIB_X86(cvtepi32_epi64)(raw()));
#elif defined(__aarch64__)
  if constexpr (std::is_same_v<In, float>) return vcvt_f64_f32(narrow);
  if constexpr (std::is_same_v<In, uint16_t>) return as<V>(vmovl_u16(narrow));
  if constexpr (std::is_same_v<In, uint8_t> && kLane == 2) return as<V>(vmovl_u8(narrow));
  if constexpr (std::is_same_v<In, int8_t> && kLane == 2) return as<V>(vmovl_s8(narrow));
#endif
  return __builtin_convertvector(narrow, V);
}

template <class V, class In>
MYLIB_INLINE V extend(const char* from) {
  return extend<V, In>(load<Vec<In, kLanesOf<V>>>(from));
}

using Floats = Vec<float>;
using Words = Vec<uint32_t>;

MYLIB_INLINE Floats load_float16(const char* from) {
#if defined(MYLIB_X86)
  return MYLIB_X86(cvtph_ps)(load<Vec<long long, kVectorBytes / 16>>(from));
#elif defined(__aarch64__)
  return vcvt_f32_f16(load<float16x4_t>(from));
#else
  const auto half = extend<Words, uint16_t>(from);
  const Words size = (half & 0x7fff) << 13;
  const Words exponent = size >> 23;
  const auto subnormal = as<Words>(as<Floats>(size + (113 << 23)) - 0x1p-14F);
  const Words other = exponent == 31 ? size | 0x7f800000 : size + (112 << 23);
  return as<Floats>((exponent == 0 ? subnormal : other) | ((half & 0x8000) << 16));
#endif
}

// As many elements of type In as V has lanes, exactly.
template <class V, class In>
MYLIB_INLINE V load_as(const char* from) {
  if constexpr (std::is_same_v<In, bool>) {  // Any byte but 0 is true.
    return minimum(load_as<V, uint8_t>(from), splat<V>(1));
  } else if constexpr (sizeof(In) == sizeof(LaneOf<V>)) {
    return load<V>(from);
  } else if constexpr (std::is_same_v<In, BFloat16>) {
    return as<V>(extend<Words, uint16_t>(from) << 16);
  } else if constexpr (std::is_same_v<In, Float16>) {
    return load_float16(from);
  } else if constexpr (kIsFloating<V> && std::is_integral_v<In>) {
    return __builtin_convertvector(extend<Vec<int32_t>, In>(from), V);
  } else {
    return extend<V, In>(from);
  }
}

// The lanes of v as 8-byte numbers, in one whole vector or two.
template <class Wide, class V>
MYLIB_INLINE auto widen_lanes(V v) {
  if constexpr (sizeof(LaneOf<V>) == sizeof(Wide)) {
    return std::array{v};
  } else {
    return [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
      return std::array{
          extend<Vec<Wide>, LaneOf<V>>(__builtin_shufflevector(v, v, I...)),
          extend<Vec<Wide>, LaneOf<V>>(__builtin_shufflevector(v, v, (I + sizeof...(I))...))};
    }(std::make_integer_sequence<int, kLanesOf<V> / 2>());
  }
}

// The floats nearest to two vectors of doubles.
MYLIB_INLINE Floats narrow_lanes(const std::array<Vec<double>, 2>& wide) {
  using Half = Vec<float, kLanesOf<Floats> / 2>;
  return [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
    return __builtin_shufflevector(__builtin_convertvector(wide[0], Half),
                                   __builtin_convertvector(wide[1], Half), I...);
  }(std::make_integer_sequence<int, kLanesOf<Floats>>());
}

// The even (0) or the odd (1) of twice as many bfloat16 as there are lanes: one instruction.
template <int Parity>
MYLIB_INLINE Floats load_alternate(const char* from) {
  const auto both = load<Words>(from);
  return as<Floats>(Parity == 0 ? both << 16 : both & 0xffff0000);
}

// Stores the low half of each lane, whose high half must be zero.
MYLIB_INLINE void store_low_halves(char* to, Words v) {
#if defined(MYLIB_ISA_AVX2)
  const auto both = as<__m256i>(v);
  store(to, _mm_packus_epi32(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1)));
#else
  store(to, __builtin_convertvector(v, Vec<uint16_t, kLanesOf<Words>>));
#endif
}

// Stores the low byte of each lane.
MYLIB_INLINE void store_low_bytes(char* to, Words v) {
#if defined(MYLIB_ISA_AVX512)
  store(to, _mm512_cvtepi32_epi8(as<__m512i>(v)));
#elif defined(MYLIB_ISA_AVX2)
  const __m256i packed = _mm256_shuffle_epi8(as<__m256i>(v), _mm256_set1_epi32(0x0c080400));
  const __m128i both =
      _mm_unpacklo_epi32(_mm256_castsi256_si128(packed), _mm256_extracti128_si256(packed, 1));
  store(to, _mm_cvtsi128_si64(both));
#else
  store(to, __builtin_convertvector(v, Vec<uint8_t, kLanesOf<Words>>));
#endif
}

MYLIB_INLINE void store_float16(char* to, Floats v) {
#if defined(MYLIB_X86)
  store(to, MYLIB_X86(cvtps_ph)(v, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__aarch64__)
  store(to, vcvt_f16_f32(v));
#else
  const auto size = as<Words>(abs(v));
  const Words normal = (size + 0xfff + ((size >> 13) & 1) - (112 << 23)) >> 13;
  const Words subnormal =
      as<Words>(abs(v) + 0.5F) - (126 << 23);  // The addition does the rounding.
  const Words beyond = size > 0x7f800000 ? splat<Words>(0x7e00) : splat<Words>(0x7c00);
  const Words half = size >= (143 << 23) ? beyond : (size < (113 << 23) ? subnormal : normal);
  store_low_halves(to, half | ((as<Words>(v) >> 16) & 0x8000));
#endif
}

// The elements of type In in the low bits of each word, exactly: as floats, or as int32.
template <class In>
MYLIB_INLINE auto low_elements(Words words) {
  using Ints = Vec<int32_t>;
  if constexpr (std::is_same_v<In, bool>) {
    return minimum(as<Ints>(words & 0xff), splat<Ints>(1));
  } else if constexpr (std::is_same_v<In, uint8_t>) {
    return as<Ints>(words & 0xff);
  } else if constexpr (std::is_same_v<In, int8_t>) {
    return as<Ints>(words << 24) >> 24;
  } else if constexpr (std::is_same_v<In, BFloat16>) {
    return as<Floats>(words << 16);
  } else if constexpr (std::is_same_v<In, Float16>) {
    char halves[kVectorBytes / 2];
    store_low_halves(halves, words & 0xffff);
    return load_float16(halves);
  } else {
    return as<Vec<In>>(words);
  }
}

// Rounds to nearest, ties to even. For an integer type the lanes must hold values of that type, and
// floating lanes no negative ones.
template <class Out, class V>
MYLIB_INLINE void store_as(char* to, V v) {
  if constexpr (std::is_same_v<Out, BFloat16>) {
    const auto bits = as<Words>(v);
    const Words rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
    store_low_halves(to, v == v ? rounded : splat<Words>(0x7fc0));
  } else if constexpr (std::is_same_v<Out, Float16>) {
    store_float16(to, v);
  } else if constexpr (std::is_same_v<Out, bool>) {
    store_as<uint8_t>(to, v);
  } else if constexpr (std::is_integral_v<Out> && std::is_same_v<V, Floats>) {
    store_as<Out>(to, __builtin_convertvector(v, Vec<int32_t>));
  } else if constexpr (std::is_integral_v<Out> && kIsFloating<V>) {
    // Before AVX-512, x86 has no vector conversion to int64. But adding 2^52 leaves a whole number
    // in the low bits of a double.
    store_as<Out>(to, as<Vec<int64_t>>(v + 0x1p52) ^ as<int64_t>(0x1p52));
  } else if constexpr (sizeof(Out) == 1 && sizeof(LaneOf<V>) == 4) {
    store_low_bytes(to, as<Words>(v));
  } else if constexpr (sizeof(Out) > sizeof(LaneOf<V>)) {
    constexpr int kParts = sizeof(Out) / sizeof(LaneOf<V>);
    const auto parts = as<std::array<Vec<LaneOf<V>, kLanesOf<Vec<Out>>>, kParts>>(v);
    unroll<kParts>([&](int64_t part) MYLIB_LAMBDA {
      store(to + (part * kVectorBytes), extend<Vec<Out>, LaneOf<V>>(parts[part]));
    });
  } else {
    store(to, __builtin_convertvector(v, Vec<Out, kLanesOf<V>>));
  }
}

// The nearest values of type T, in the same lanes.
template <class T, class V>
MYLIB_INLINE V rounded_to(V v) {
  if constexpr (sizeof(T) == sizeof(LaneOf<V>)) {
    return v;
  } else {
    char narrow[sizeof(V)];
    store_as<T>(narrow, v);
    return load_as<V, T>(narrow);
  }
}

}  // namespace MYLIB_ISA
}  // namespace mylib

#undef MYLIB_X86
