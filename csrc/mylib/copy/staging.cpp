#include "mylib/copy/staging.h"

#include <cstring>

#include "mylib/memory/scratch.h"

namespace mylib::drivers {
namespace {

kernels::Strides2 strides_of(const Staged& buffer) {
  return {size_of(buffer.type), buffer.pitch * size_of(buffer.type)};
}

// Whether converting row by row beats a pass through a second buffer.
bool converts_in_place(const Strided2& array, int64_t size0, int64_t size1) {
  return (array.stride[0] == size_of(array.type) || size0 == 1) && (size0 >= 64 || size1 == 1);
}

}  // namespace

void gather(const Staged& to, const Strided2& from, int64_t size0, int64_t size1) {
  const kernels::ConvertKernels& with = kernels::convert_kernels();
  if (to.type == from.type) {
    with.copy(to.data, strides_of(to), from.data, from.stride, size0, size1, size_of(to.type));
  } else if (converts_in_place(from, size0, size1)) {
    for (int64_t j = 0; j < size1; ++j) {
      with.convert(to.data + (j * strides_of(to)[1]), to.type, from.data + (j * from.stride[1]),
                   from.type, size0);
    }
  } else {
    Scratch scratch;
    const int64_t count = to.pitch * size1;
    const Staged raw{scratch.take(count * size_of(from.type)), from.type, to.pitch};
    if (to.pitch > size0) std::memset(raw.data, 0, count * size_of(from.type));
    gather(raw, from, size0, size1);
    with.convert(to.data, to.type, raw.data, raw.type, count);
  }
}

void scatter(const Strided2& to, const Staged& from, int64_t size0, int64_t size1) {
  const kernels::ConvertKernels& with = kernels::convert_kernels();
  if (to.type == from.type) {
    with.copy(to.data, to.stride, from.data, strides_of(from), size0, size1, size_of(to.type));
  } else if (converts_in_place(to, size0, size1)) {
    for (int64_t j = 0; j < size1; ++j) {
      with.convert(to.data + (j * to.stride[1]), to.type, from.data + (j * strides_of(from)[1]),
                   from.type, size0);
    }
  } else {
    Scratch scratch;
    const int64_t count = from.pitch * size1;
    const Staged raw{scratch.take(count * size_of(to.type)), to.type, from.pitch};
    with.convert(raw.data, raw.type, from.data, from.type, count);
    scatter(to, raw, size0, size1);
  }
}

}  // namespace mylib::drivers
