// The default rules of copies. Stock goes along the result's innermost dimension, in vectors if the
// source is dense or constant there, and else one element at a time.
#include <numeric>

#include "mylib/override/copies.h"

namespace mylib::override {
namespace {

// Stock's innermost loop, in elements.
struct CopyLoop {
  int64_t length = 1;
  int64_t to_step = 0;
  int64_t from_step = 0;
  int64_t dense_in_result = 1;  // How far the result goes on without a gap.
  int64_t least_step = 0;       // The shortest that the source has in any dimension.
  int64_t along_least_step = 0;

  CopyLoop(const Tensor& to, const Tensor& from) {
    const at::IntArrayRef sizes = to.sizes();
    const at::IntArrayRef to_strides = to.strides();
    const at::DimVector from_strides = broadcast_strides(from, sizes);
    at::DimVector order;
    for (int64_t d = to.dim(); d-- > 0;) {
      if (sizes[d] > 1) order.push_back(d);
    }
    if (order.empty()) return;
    std::ranges::sort(order, {}, [&](int64_t d) { return to_strides[d]; });
    to_step = to_strides[order[0]];
    from_step = from_strides[order[0]];
    for (const int64_t d : order) {
      if (to_strides[d] == length * to_step && from_strides[d] == length * from_step)
        length *= sizes[d];
      if (to_strides[d] == dense_in_result) dense_in_result *= sizes[d];
      if (from_strides[d] > 0 && (least_step == 0 || from_strides[d] < least_step)) {
        least_step = from_strides[d];
        along_least_step = sizes[d];
      }
    }
  }
};

}  // namespace

bool wins_at_copy(const Request& request) {
  const Tensor& to = request.call.out;
  const Tensor& from = request.call.self;
  const CopyLoop loop(to, from);
  // Each run of the result takes a call of the converter. Bools are converted to 0 and 1.
  constexpr int64_t kConvertedRun = 64;
  const bool converts = to.dtype() != from.dtype() || to.dtype() == at::kBool;
  if (converts && (loop.dense_in_result < kConvertedRun || to.numel() < 4 * kLeastCopied))
    return false;
  // We convert to and from elements of 8 bytes no faster than stock, but for float64 to float32.
  const bool narrows_double = from.dtype() == at::kDouble && to.dtype() == at::kFloat;
  const bool is_wide = from.element_size() == 8 || to.element_size() == 8;
  if (converts && is_wide && !(narrows_double && loop.from_step > 1)) return false;
  if (loop.to_step != 1) return false;
  const int64_t row = loop.length * to.element_size();
  if (loop.from_step == 0) return row < 32;
  if (loop.from_step == 1) return row < (to.dtype() == at::kBool ? 32 : 128);
  if (loop.least_step == 1) return loop.dense_in_result >= 8;
  // The source has gaps between its elements. We gather small ones in vectors.
  if (loop.from_step == loop.least_step)
    return from.element_size() <= 4 && loop.from_step * from.element_size() <= 8;
  return from.element_size() <= 4 && std::min(loop.length, loop.along_least_step) >= 32;
}

// Stock flattens with a copy and then calls memcpy twice, as we do.
bool wins_at_roll(const Request& request) {
  const Tensor& self = request.call.self;
  return self.numel() >= kLeastCopied / 4 && (!request.call.dims.empty() || self.is_contiguous());
}

bool wins_at_pixel_shuffle(const Request& request) {
  const Tensor& self = request.call.self;
  return self.numel() >= (self.dtype() == at::kBool ? 4 * kLeastCopied : kLeastCopied / 2);
}

}  // namespace mylib::override
