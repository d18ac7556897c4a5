// The default rules of copies. Stock goes along the result's innermost dimension, in vectors if the
// source is dense or constant there, and else one element at a time.
#include <algorithm>
#include <cmath>

#include <ATen/TensorGeometry.h>

#include "mylib/base/cache.h"
#include "mylib/override/copies.h"

namespace mylib::override {
namespace {

// In elements, as kLeastCopied is. Stock's roll and pixel_shuffle cost more to start than its copy.
constexpr int64_t kLeastRolled = 1024;
constexpr int64_t kLeastShuffled = 2048;
constexpr int64_t kLeastConverted = 16384;

// Stock's innermost loop, in elements.
struct CopyLoop {
  int64_t length = 1;
  int64_t to_step = 0;
  int64_t from_step = 0;
  int64_t dense_in_result = 1;  // How far the result goes on without a gap.
  int64_t least_step = 0;       // The shortest that the source has in any dimension.
  int64_t along_least_step = 0;
  int64_t first_step = 0;  // The source's innermost that is not 0, in the result's order.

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
      if (first_step == 0) first_step = from_strides[d];
      if (from_strides[d] > 0 && (least_step == 0 || from_strides[d] < least_step)) {
        least_step = from_strides[d];
        along_least_step = sizes[d];
      }
    }
  }
};

// Bools count as converted, to 0 and 1.
bool wins_at_converting(const Tensor& to, const Tensor& from, const CopyLoop& loop) {
  constexpr int64_t kLeastRun = 64;  // Each run of the result takes a call of the converter.
  if (loop.dense_in_result < kLeastRun || to.numel() < kLeastConverted) return false;
  // Elements of 8 bytes leave little to gain, and some have no conversion in vectors.
  if (from.dtype() == at::kDouble && to.dtype() == at::kFloat) return loop.from_step > 1;
  return from.element_size() < 8 && to.element_size() < 8;
}

// From a source that is dense in no dimension, we gather small elements in vectors: close ones
// along a row, and any in a large transposition.
bool wins_at_gathering(const CopyLoop& loop, int64_t item) {
  constexpr int64_t kFarthest = 8;  // In bytes.
  constexpr int64_t kLeastSide = 32;
  if (item > 4) return false;
  if (loop.from_step == loop.least_step) return loop.from_step * item <= kFarthest;
  return std::min(loop.length, loop.along_least_step) >= kLeastSide;
}

// Stock moves an element of 8 bytes in a cycle or two while both sides are in L2, unless the lines
// of a source's column crowd into a few sets of L1.
bool has_quick_columns(const Tensor& to, const CopyLoop& loop) {
  constexpr int64_t kLongColumn = 64;
  constexpr int64_t kInLine = 8;
  constexpr int64_t kCrowdedStep = 32;
  constexpr int64_t kMostCached = int64_t{1} << 17;
  return to.element_size() == 8 && to.numel() <= kMostCached && loop.length > kLongColumn &&
         loop.from_step > kInLine && loop.from_step % kCrowdedStep != 0;
}

// Where a source has gaps between rows too short for our blocks, and the result's rows are short
// too, a transposition is all set-up.
bool wins_at_transposing(const Tensor& from, const CopyLoop& loop) {
  constexpr int64_t kLeastRun = 8;  // With more gaps in the result, both sides move one at a time.
  constexpr int64_t kShortRow = 64;
  const int64_t least_side = from.element_size() == 1 ? 16 : 4;
  return loop.dense_in_result >= kLeastRun &&
         (loop.along_least_step >= least_side || loop.length > kShortRow ||
          from.is_non_overlapping_and_dense());
}

// Whether stock copies long dense pieces from a near cache. Nothing is quicker, once the call is
// long enough to repay its start.
bool rolls_at_full_speed(const Tensor& self, int64_t dim) {
  constexpr int64_t kLeastBytes = int64_t{128} << 10;
  constexpr int64_t kMostBytes = int64_t{1} << 20;
  constexpr int64_t kLeastRow = int64_t{2} << 10;
  constexpr int64_t kMostRow = int64_t{32} << 10;
  const int64_t bytes = self.numel() * self.element_size();
  if (bytes < kLeastBytes) return false;
  if (self.is_contiguous()) return dim == 0 && bytes <= kMostBytes;
  // One row that is repeated stays in L1.
  const int64_t row = bytes / self.size(0);
  return dim <= 1 && self.stride(0) == 0 && bytes <= detail::kFitsL3 && kLeastRow <= row &&
         row <= kMostRow &&
         at::geometry_is_contiguous(self.sizes().slice(1), self.strides().slice(1));
}

}  // namespace

bool wins_at_copy(const Request& request) {
  // In bytes. Stock's vectors pay from these lengths on, sooner for bools and repeated elements.
  constexpr int64_t kLongRow = 128;
  constexpr int64_t kLongPlainRow = 32;
  const Tensor& to = request.call.out;
  const Tensor& from = request.call.self;
  const CopyLoop loop(to, from);
  const bool is_bool = to.dtype() == at::kBool;
  if (loop.to_step != 1) return false;
  if ((is_bool || to.dtype() != from.dtype()) && !wins_at_converting(to, from, loop)) return false;
  // Repeats of 8 bytes, from a transposed source, move one at a time on both sides.
  if (loop.from_step == 0 && loop.first_step > loop.least_step && to.element_size() == 8)
    return false;
  if (loop.from_step <= 1) {
    const bool is_plain_row = is_bool || loop.from_step == 0;
    return loop.length * to.element_size() < (is_plain_row ? kLongPlainRow : kLongRow);
  }
  if (loop.least_step == 1) return wins_at_transposing(from, loop) && !has_quick_columns(to, loop);
  return wins_at_gathering(loop, from.element_size());
}

bool wins_at_roll(const Request& request) {
  const Tensor& self = request.call.self;
  const auto dims = static_cast<int64_t>(request.call.dims.size());
  // That takes us two passes, as it does stock.
  if (dims == 0 && !self.is_contiguous()) return false;
  if (dims == 1 && rolls_at_full_speed(self, request.call.dims[0])) return false;
  // Each dimension doubles the corners, and each corner takes the time and memory of a plan.
  constexpr int64_t kFewDims = 3;
  const int doublings = dims <= kFewDims ? 0 : static_cast<int>(dims);
  return std::ldexp(self.numel(), -doublings) >= kLeastRolled;
}

bool wins_at_pixel_shuffle(const Request& request) {
  const Tensor& self = request.call.self;
  return self.numel() >= (self.dtype() == at::kBool ? kLeastConverted : kLeastShuffled);
}

}  // namespace mylib::override
