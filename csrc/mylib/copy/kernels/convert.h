// Kernels that bring a block of any type and strides into the dense form that other kernels take.
#pragma once

#include <array>
#include <cstdint>

#include "mylib/base/type.h"
#include "mylib/simd/isa.h"

namespace mylib::kernels {

using Strides2 = std::array<int64_t, 2>;  // In bytes: along a row, and between rows.

struct ConvertKernels {
  // Dense to dense. Any type converts to float32, float64 and int64; those to the half types;
  // int64 to every integer type, wrapping; and bool to uint8.
  void (*convert)(char* to, Type to_type, const char* from, Type from_type, int64_t count);
  // Any strides, for items of 1, 2, 4 or 8 bytes. Quick at transposing.
  void (*copy)(char* to, Strides2 to_stride, const char* from, Strides2 from_stride, int64_t size0,
               int64_t size1, int64_t item_size);
};

MYLIB_DECLARE_PER_ISA(ConvertKernels, convert_kernels);

}  // namespace mylib::kernels
