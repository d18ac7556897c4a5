// Moves a block between an array of any type and strides and a buffer whose rows are dense.
#pragma once

#include "mylib/copy/kernels/convert.h"

namespace mylib::drivers {

struct Strided2 {
  char* data;
  Type type;
  kernels::Strides2 stride;
};

// The buffer's rows are `pitch` >= size0 elements apart; what lies between them is unspecified.
struct Staged {
  char* data;
  Type type;
  int64_t pitch;
};

void gather(const Staged& to, const Strided2& from, int64_t size0, int64_t size1);
void scatter(const Strided2& to, const Staged& from, int64_t size0, int64_t size1);

}  // namespace mylib::drivers
