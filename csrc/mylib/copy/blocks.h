#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "mylib/base/function_ref.h"
#include "mylib/copy/kernels/block.h"
#include "mylib/loop/plan.h"

namespace mylib::copy {

// A copy cut into blocks that use whole cache lines on both sides. The rows of a block run along
// the result's innermost dimension, and its columns along the source's. So NCHW to NHWC has rows of
// channels and columns of pixels. A side that would be short spans the next dimensions too.
class Blocks {
 public:
  // A buffer holds one block, in dense rows.
  enum class Target : uint8_t { kResult, kBuffer };

  // Whether row after row in the result's order would waste cache lines or kernel calls. `dims` are
  // those of a CopyPlan.
  static bool suit(const loop::Dims<2>& dims, const Pixel& pixel);

  // `tile` is that plan's.
  Blocks(loop::Dims<2> dims, const TileCopy& tile, Target target);

  // The blocks that stand for pixels [begin, end). Ranges that cover the pixels give each once.
  using Visit = detail::FunctionRef<void(Offsets at, const BlockSize& size)>;
  void for_each(int64_t begin, int64_t end, Visit visit) const;

  const BlockCopy& copy() const { return copy_; }  // To the target.

  int64_t buffer_size() const {
    return copy_.tile.pixel.size * sides_[0].most() * sides_[1].most() * sides_[2].most();
  }

  // The runs of a block that are dense in both the result and the buffer.
  using Run = detail::FunctionRef<void(int64_t in_result, int64_t in_buffer, int64_t bytes)>;
  void for_each_run(const BlockSize& size, Run run) const;

 private:
  // Side d runs along dims_[d], and spans the dimensions inside that whole.
  struct Side {
    loop::Dims<2> inner;
    int64_t pixels = 1;  // In one step.
    int64_t steps = 1;   // In each block but the last.
    int64_t last_steps = 1;
    int64_t cuts = 1;
    Starts starts;  // In the result, whatever the target.
    std::shared_ptr<Offsets[]> list;

    int64_t least() const { return pixels * std::min(steps, last_steps); }
    int64_t most() const { return pixels * std::max(steps, last_steps); }
  };

  int64_t length(size_t side) const { return sides_[side].pixels * dims_[side].size; }
  bool is_reversed() const { return copy_.has_dense_columns && copy_.rows.stride[1] < 0; }
  bool span_for_vectors();
  void span_for_lists(Target target);
  void span(size_t side, size_t dim);
  void cut_sides(bool transposes);
  void cut(size_t side, int64_t pixels);
  void find_starts(size_t side);
  std::array<size_t, 3> order_of_sides() const;
  void aim_at_buffer();
  void choose_lookahead(Target target);
  Offsets locate(int64_t index, BlockSize& size) const;

  loop::Dims<2> dims_;
  std::array<Side, 3> sides_;
  int64_t pixels_;
  int64_t count_ = 1;
  BlockCopy copy_;
  std::array<std::shared_ptr<Offsets[]>, 3> buffer_lists_;
};

}  // namespace mylib::copy
