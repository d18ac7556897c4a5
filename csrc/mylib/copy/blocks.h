#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "mylib/base/function_ref.h"
#include "mylib/copy/kernels/block.h"
#include "mylib/copy/sides.h"

namespace mylib::copy {

// A copy cut into blocks that suit the cache, and the kernel for them.
class Blocks {
 public:
  // A buffer holds one block, dense and in the result's order.
  enum class Target : uint8_t { kResult, kBuffer };

  // `dims` and `tile` are those of a CopyPlan.
  Blocks(const loop::Dims<2>& dims, const TileCopy& tile, Target target);

  // The blocks that stand for pixels [begin, end). Ranges that cover the pixels give each once.
  using Visit = detail::FunctionRef<void(Offsets at, const BlockSize& size)>;
  void for_each(int64_t begin, int64_t end, Visit visit) const;

  // One block, to the target.
  void move(char* to, const char* from, const BlockSize& size) const;

  const BlockSize& largest() const { return copy_.most; }

  int64_t buffer_size() const {
    return copy_.tile.pixel.size * cuts_[0].most() * cuts_[1].most() * cuts_[2].most();
  }

  // The dimensions of a block that is in the buffer. Operand 0 is the result, and 1 the buffer.
  loop::Dims<2> from_buffer(const BlockSize& size) const;

 private:
  // How a side is cut, along its outermost dimension.
  struct Cut {
    int64_t step = 1;   // Pixels in one step.
    int64_t steps = 1;  // In each block but the last.
    int64_t last_steps = 1;
    int64_t count = 1;

    int64_t least() const { return step * std::min(steps, last_steps); }
    int64_t most() const { return step * std::max(steps, last_steps); }
  };

  // A dimension of the largest block, with its strides in the result and in the source.
  struct Member {
    loop::Dim<2> dim;
    size_t side;
    bool is_cut;
    int64_t in_target;  // Its stride there.
  };

  void cut_sides(Target target);
  void cut(size_t side, int64_t pixels);
  void find_members(Target target);
  Starts find_starts(size_t side);
  Offsets lookahead(Target target) const;
  bool is_reversed() const { return sides_.has_dense_columns && copy_.rows.stride[1] < 0; }
  Offsets locate(int64_t index, BlockSize& size) const;

  Sides sides_;
  int64_t pixels_;
  int64_t count_ = 1;
  std::array<Cut, 3> cuts_;
  std::vector<Member> members_;  // Side by side, each from its innermost on.
  std::array<std::shared_ptr<Offsets[]>, 3> lists_;
  BlockCopy copy_;
};

}  // namespace mylib::copy
