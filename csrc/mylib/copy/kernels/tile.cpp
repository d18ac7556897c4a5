// The one place where a tile gets its kernel, from its pixel and its strides.
#include "mylib/copy/kernels/tile.h"

#include "mylib/copy/kernels/rows.h"
#include "mylib/copy/kernels/shuffles.h"

namespace mylib::copy {
namespace {

// kernel_for<T>() for the integer type of the pixel's size. Null if there is no such type.
template <class KernelFor>
TileCopy::Kernel by_pixel_type(const Pixel& pixel, KernelFor kernel_for) {
  if (pixel.shuffled) return nullptr;
  if (pixel.size == 1) return kernel_for.template operator()<uint8_t>();
  if (pixel.size == 2) return kernel_for.template operator()<uint16_t>();
  if (pixel.size == 4) return kernel_for.template operator()<uint32_t>();
  if (pixel.size == 8) return kernel_for.template operator()<uint64_t>();
  return nullptr;
}

// Rows that are dense on both sides.
TileCopy::Kernel choose_dense(TileCopy& tile, bool reversed) {
  const Pixel& pixel = tile.pixel;
  if (!pixel.shuffled && !reversed) {
    tile.exchange = exchange_rows<0>;
    return copy_rows;
  }
  const auto reversal = [&]<class T>() -> TileCopy::Kernel {
    tile.exchange = exchange_rows<sizeof(T)>;
    return reverse_rows<sizeof(T)>;
  };
  if (!pixel.shuffled && pixel.size == kNarrowestVector)
    return reversal.operator()<Bytes<kNarrowestVector>>();
  if (const TileCopy::Kernel kernel = by_pixel_type(pixel, reversal)) return kernel;
  const bool can_shuffle = kFastByteShuffle && pixel.size <= Pixel::kWidestShuffled;
  return can_shuffle ? choose_shuffle(tile, reversed) : nullptr;
}

// Rows that are dense in the result alone.
TileCopy::Kernel choose_strided(TileCopy& tile) {
  if (tile.pixel.shuffled) return nullptr;
  const int64_t stride = tile.from_stride[0];
  if (stride != 0 && stride != 2 * tile.pixel.size) return choose_gather(tile);
  return by_pixel_type(
      tile.pixel, [&]<class T>() { return stride == 0 ? repeat_pixel<T> : copy_alternate<T>; });
}

void choose(TileCopy& tile) {
  const int64_t size = tile.pixel.size;
  TileCopy::Kernel of_rows = nullptr;
  if (tile.to_stride[0] == size && std::abs(tile.from_stride[0]) == size) {
    of_rows = choose_dense(tile, /*reversed=*/tile.from_stride[0] < 0);
  } else if (tile.to_stride[0] == size) {
    of_rows = choose_strided(tile);
  }
  tile.kernel = of_rows != nullptr ? of_rows : one_by_one;
}

}  // namespace

MYLIB_DEFINE_PER_ISA(choose_kernel) = choose;
MYLIB_DEFINE_PER_ISA(pick_pixels) = copy_picks;

}  // namespace mylib::copy
