// The element types that kernels read and write.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <tuple>

namespace mylib {

struct BFloat16 {
  uint16_t bits;
};
struct Float16 {
  uint16_t bits;
};

enum class Type : uint8_t {
  kF64,
  kF32,
  kBF16,
  kF16,
  kU8,
  kI8,
  kBool,
  kI16,
  kU16,
  kI32,
  kU32,
  kI64,
  kU64
};

// In the order of Type.
using Elements = std::tuple<double, float, BFloat16, Float16, uint8_t, int8_t, bool, int16_t,
                            uint16_t, int32_t, uint32_t, int64_t, uint64_t>;
inline constexpr size_t kTypes = std::tuple_size_v<Elements>;

template <class T, size_t I = 0>
constexpr Type type_of() {
  if constexpr (std::is_same_v<T, std::tuple_element_t<I, Elements>>) {
    return static_cast<Type>(I);
  } else {
    return type_of<T, I + 1>();
  }
}

constexpr size_t index_of(Type type) { return static_cast<size_t>(type); }
constexpr bool is_floating(Type type) { return type <= Type::kF16; }
constexpr bool is_half(Type type) { return type == Type::kBF16 || type == Type::kF16; }
constexpr bool fits_float(Type type) { return Type::kF32 <= type && type <= Type::kU16; }

constexpr int64_t size_of(Type type) {
  constexpr std::array<int8_t, kTypes> kSizes{8, 4, 2, 2, 1, 1, 1, 2, 2, 4, 4, 8, 8};
  return kSizes[index_of(type)];
}

}  // namespace mylib
