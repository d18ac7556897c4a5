#include "mylib/copy/kernels/convert.h"

#include <algorithm>

#include "mylib/simd/widen.h"

namespace mylib::kernels {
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

template <class To, class From>
void convert_as(char* __restrict to, const char* __restrict from, int64_t count) {
  constexpr int64_t kTo = sizeof(To);
  constexpr int64_t kFrom = sizeof(From);
  constexpr int64_t kLanes = kLanesOf<Floats>;
  if constexpr (std::is_same_v<To, From>) {
    std::memcpy(to, from, count * kTo);
  } else if constexpr (!kIsHalf<To> && !kIsHalf<From>) {
    for (int64_t i = 0; i < count; ++i) {
      store(to + (i * kTo), static_cast<To>(load_element<From>(from + (i * kFrom))));
    }
  } else if constexpr (std::is_same_v<To, float> || std::is_same_v<From, float>) {
    const int64_t whole = count - (count % kLanes);
    for (int64_t i = 0; i < whole; i += kLanes) {
      store_as<To>(to + (i * kTo), load_as<Floats, From>(from + (i * kFrom)));
    }
    if (whole == count) return;
    char rest[sizeof(Floats)] = {};
    std::memcpy(rest, from + (whole * kFrom), (count - whole) * kFrom);
    store_as<To>(rest, load_as<Floats, From>(rest));
    std::memcpy(to + (whole * kTo), rest, (count - whole) * kTo);
  } else {  // Through float32, whose rounding is far inside the error allowed to a half type.
    constexpr int64_t kChunk = 256;
    char floats[kChunk * sizeof(float)];
    for (int64_t i = 0; i < count; i += kChunk) {
      convert_as<float, From>(floats, from + (i * kFrom), std::min(kChunk, count - i));
      convert_as<To, float>(to + (i * kTo), floats, std::min(kChunk, count - i));
    }
  }
}

using Convert = void (*)(char*, const char*, int64_t);

template <size_t Pair>
constexpr Convert converter() {
  using To = std::tuple_element_t<Pair / kTypes, Elements>;
  using From = std::tuple_element_t<Pair % kTypes, Elements>;
  constexpr auto kIsHub = [](Type t) {
    return t == Type::kF64 || t == Type::kF32 || t == Type::kI64;
  };
  constexpr bool kBoolToByte = std::is_same_v<From, bool> && std::is_same_v<To, uint8_t>;
  if constexpr (kIsHub(type_of<To>()) || kIsHub(type_of<From>()) || std::is_same_v<To, From> ||
                kBoolToByte) {
    return convert_as<To, From>;
  }
  return nullptr;
}

void convert(char* to, Type to_type, const char* from, Type from_type, int64_t count) {
  static constexpr auto kTable = []<size_t... Pair>(std::index_sequence<Pair...>) {
    return std::array{converter<Pair>()...};
  }(std::make_index_sequence<kTypes * kTypes>());
  kTable[(index_of(to_type) * kTypes) + index_of(from_type)](to, from, count);
}

// Between pixels of N channels and N planes `pitch` apart. A constant N lets the compiler shuffle.
template <class T, int N, bool Split>
void interleave(char* __restrict to, const char* __restrict from, int64_t pitch, int64_t count) {
  constexpr int64_t kSize = sizeof(T);
#if !defined(__clang__)
#pragma GCC ivdep
#endif
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t c = 0; c < N; ++c) {
      const int64_t in_pixel = ((i * N) + c) * kSize;
      const int64_t in_plane = (c * pitch) + (i * kSize);
      store(to + (Split ? in_plane : in_pixel), load<T>(from + (Split ? in_pixel : in_plane)));
    }
  }
}

// From dense columns to dense rows, in squares of 16 bytes a side. Needs both sizes to be at least
// one side: the last squares overlap those before them.
template <class T>
void transpose(char* to, int64_t to_pitch, const char* from, int64_t from_pitch, int64_t size0,
               int64_t size1) {
  constexpr int kSide = 16 / sizeof(T);
  using V = Vec<T, kSide>;
  const auto zip = []<int Half>(V a, V b) MYLIB_LAMBDA {
    return [&]<int... I>(std::integer_sequence<int, I...>) MYLIB_LAMBDA {
      return __builtin_shufflevector(a, b, ((I / 2) + (I % 2 * kSide) + (Half * kSide / 2))...);
    }(std::make_integer_sequence<int, kSide>());
  };
  for (int64_t next_j = 0; next_j < size1; next_j += kSide) {
    const int64_t j = std::min(next_j, size1 - kSide);
    for (int64_t next_i = 0; next_i < size0; next_i += kSide) {
      const int64_t i = std::min(next_i, size0 - kSide);
      std::array<V, kSide> square;
      unroll<kSide>([&](int k) MYLIB_LAMBDA {
        square[k] = load<V>(from + ((i + k) * from_pitch) + (j * sizeof(T)));
      });
      unroll<__builtin_ctz(kSide)>([&](int) MYLIB_LAMBDA {
        const auto old = square;
        unroll<kSide / 2>([&](int k) MYLIB_LAMBDA {
          square[2 * k] = zip.template operator()<0>(old[k], old[k + (kSide / 2)]);
          square[(2 * k) + 1] = zip.template operator()<1>(old[k], old[k + (kSide / 2)]);
        });
      });
      unroll<kSide>([&](int k) MYLIB_LAMBDA {
        store(to + ((j + k) * to_pitch) + (i * sizeof(T)), square[k]);
      });
    }
  }
}

template <class T>
MYLIB_INLINE void copy_row(char* __restrict to, int64_t to_step, const char* __restrict from,
                           int64_t from_step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) store(to + (i * to_step), load<T>(from + (i * from_step)));
}

template <class T>
void copy_as(char* to, Strides2 to_stride, const char* from, Strides2 from_stride, int64_t size0,
             int64_t size1) {
  constexpr int64_t kSize = sizeof(T);
  const Strides2 pixels{size1 * kSize, kSize};
  const auto channels = [&]<int N>() {
    if (size1 != N) return false;
    if (to_stride[0] == kSize && from_stride == pixels) {
      interleave<T, N, true>(to, from, to_stride[1], size0);
    } else if (from_stride[0] == kSize && to_stride == pixels) {
      interleave<T, N, false>(to, from, from_stride[1], size0);
    } else {
      return false;
    }
    return true;
  };
  if (channels.template operator()<2>() || channels.template operator()<3>() ||
      channels.template operator()<4>()) {
    return;
  }
  if (std::min(size0, size1) * kSize >= 16) {
    if (to_stride[0] == kSize && from_stride[1] == kSize)
      return transpose<T>(to, to_stride[1], from, from_stride[0], size0, size1);
    if (to_stride[1] == kSize && from_stride[0] == kSize)
      return transpose<T>(to, to_stride[0], from, from_stride[1], size1, size0);
  }
  for (int64_t j = 0; j < size1; ++j) {
    char* out = to + (j * to_stride[1]);
    const char* in = from + (j * from_stride[1]);
    const int64_t step = to_stride[0] == kSize ? from_stride[0] : -1;
    if (step == kSize) {
      copy_row<T>(out, kSize, in, kSize, size0);
    } else if (step == 0) {
      copy_row<T>(out, kSize, in, 0, size0);
    } else if (step == 2 * kSize) {
      copy_row<T>(out, kSize, in, 2 * kSize, size0);
    } else if (step > 0) {
      copy_row<T>(out, kSize, in, step, size0);
    } else {
      copy_row<T>(out, to_stride[0], in, from_stride[0], size0);
    }
  }
}

void copy(char* to, Strides2 to_stride, const char* from, Strides2 from_stride, int64_t size0,
          int64_t size1, int64_t item_size) {
  constexpr std::array kBySize{copy_as<uint8_t>, copy_as<uint16_t>, copy_as<uint32_t>,
                               copy_as<uint64_t>};
  if (size0 < size1 && size0 < 16) {  // Give the inner loop the longer side.
    std::swap(size0, size1);
    std::swap(to_stride[0], to_stride[1]);
    std::swap(from_stride[0], from_stride[1]);
  }
  kBySize[__builtin_ctzll(item_size)](to, to_stride, from, from_stride, size0, size1);
}

}  // namespace

MYLIB_DEFINE_PER_ISA(ConvertKernels, convert_kernels){convert, copy};

}  // namespace mylib::kernels
