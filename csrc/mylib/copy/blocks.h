#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "mylib/copy/copy.h"
#include "mylib/copy/kernels/block.h"
#include "mylib/loop/plan.h"

namespace mylib::copy {

// A copy cut into blocks that use whole cache lines on both sides. The rows of a block run along
// the result's innermost dimension, and its columns along the source's. So NCHW to NHWC has rows of
// channels and columns of pixels. A side that would be short spans the next dimensions too.
class Blocks {
 public:
  enum class Target : uint8_t { kResult, kBuffer };

  // Whether row after row in the result's order would waste cache lines or kernel calls. `dims` are
  // those of a CopyPlan.
  static bool suit(const loop::Dims<2>& dims, const Pixel& pixel);

  // `tile` is that plan's.
  Blocks(loop::Dims<2> dims, const TileCopy& tile, Target target);

  // Calls f(offsets, extent) for a share of the blocks: parts that cover the `whole` give each
  // once.
  template <class F>
  void for_each(int64_t begin, int64_t end, int64_t whole, F f) const {
    const auto index_at = [&](int64_t part) {
      return part == whole ? count_ : static_cast<int64_t>(__int128_t{part} * count_ / whole);
    };
    for (int64_t index = begin == 0 ? 0 : index_at(begin), last = index_at(end); index < last;
         ++index) {
      Extent extent{};
      const loop::Offsets<2> offsets = locate(index, extent);
      f(offsets, extent);
    }
  }

  // To the target. A buffer holds one block, in dense rows.
  const BlockCopy& copy() const { return copy_; }
  int64_t buffer_size() const { return copy_.plane_stride[0] * sides_[2].most(); }

  // Calls f(offset in the result, offset in the buffer, bytes) for the runs of a block that are
  // dense in both.
  template <class F>
  void for_each_run(const Extent& extent, F f) const;

 private:
  // One of dims_[0] to dims_[2], and the dimensions inside it that a block spans whole.
  struct Side {
    loop::Dims<2> inner;
    int64_t pixels = 1;  // In one step.
    int64_t steps = 1;   // In a block, but for the last.
    int64_t last_steps = 1;
    int64_t cuts = 1;

    int64_t least() const { return pixels * std::min(steps, last_steps); }
    int64_t most() const { return pixels * std::max(steps, last_steps); }
  };

  bool span_for_vectors();
  void span_for_lists();
  void span(size_t side, size_t dim);
  void cut(size_t side, int64_t pixels);
  void cut_all(bool transposes, Target target);
  std::vector<loop::Offsets<2>> list(size_t side) const;
  loop::Offsets<2> locate(int64_t index, Extent& extent) const;
  int64_t length(size_t side) const { return sides_[side].pixels * dims_[side].size; }

  loop::Dims<2> dims_;
  std::array<Side, 3> sides_;
  int64_t count_ = 1;
  BlockCopy copy_;
  // In the result, whatever the target.
  int64_t column_stride_ = 0;
  std::vector<loop::Offsets<2>> rows_;
};

template <class F>
void Blocks::for_each_run(const Extent& extent, F f) const {
  const int64_t size = copy_.tile.pixel.size;
  const int64_t row = extent[0] * size;
  const int64_t pitch = copy_.tile.to_stride[1];
  // The run so far, which the next piece may continue.
  int64_t in_result = 0;
  int64_t in_buffer = 0;
  int64_t bytes = 0;
  const auto add = [&](int64_t result_offset, int64_t buffer_offset, int64_t more) {
    if (result_offset != in_result + bytes || buffer_offset != in_buffer + bytes) {
      f(in_result, in_buffer, std::exchange(bytes, 0));
      in_result = result_offset;
      in_buffer = buffer_offset;
    }
    bytes += more;
  };
  const bool dense_rows = column_stride_ == size;
  const bool dense_tiles = dense_rows && rows_.empty() && dims_[1].stride[0] == row && pitch == row;
  for (int64_t plane = 0; plane < extent[2]; ++plane) {
    for (int64_t j = 0; j < (dense_tiles ? 1 : extent[1]); ++j) {
      const int64_t to =
          (plane * dims_[2].stride[0]) + (rows_.empty() ? j * dims_[1].stride[0] : rows_[j][0]);
      const int64_t from = (plane * copy_.plane_stride[0]) + (j * pitch);
      if (dense_rows) add(to, from, dense_tiles ? row * extent[1] : row);
      for (int64_t i = 0; !dense_rows && i < extent[0]; ++i)
        add(to + (i * column_stride_), from + (i * size), size);
    }
  }
  f(in_result, in_buffer, bytes);
}

}  // namespace mylib::copy
