#include "mylib/copy/runs.h"

#include <bit>
#include <utility>

#include "mylib/loop/tiles.h"
#include "mylib/memory/scratch.h"

namespace mylib::copy {

Runs::Runs(CopyPlan plan, int64_t item_size)
    : plan_(std::move(plan)), item_shift_(std::countr_zero<uint64_t>(item_size)) {
  const TileCopy& tile = plan_.tile;
  const int64_t size = tile.pixel.size;
  if (tile.to_stride[0] == size && tile.from_stride[0] == size && !tile.pixel.shuffled) return;
  staged_.emplace(plan_.dims, tile, Blocks::Target::kBuffer);
  of_largest_ = staged_->from_buffer(staged_->largest());
}

void Runs::for_each(const char* from, int64_t begin, int64_t end, Take take) const {
  from += plan_.from_offset;
  if (!staged_) return give(plan_.dims, 0, from, {begin, end}, take);
  memory::Scratch scratch;
  char* buffer = scratch.take(staged_->buffer_size());
  staged_->for_each(begin, end, [&](Offsets at, const BlockSize& size) {
    staged_->move(buffer, from + at[1], size);
    const Range all{0, size[0] * size[1] * size[2]};
    if (size == staged_->largest()) return give(of_largest_, at[0], buffer, all, take);
    give(staged_->from_buffer(size), at[0], buffer, all, take);
  });
}

// The runs of `dims`, whose operand 1 starts at `from`.
void Runs::give(const loop::Dims<2>& dims, int64_t in_result, const char* from, Range pixels,
                Take take) const {
  const int64_t size = plan_.tile.pixel.size;
  const bool whole_rows = dims[0].stride == Offsets{size, size};
  const auto give_tile = [&](Offsets at, int64_t width, int64_t height) {
    const int64_t count = ((whole_rows ? width : 1) * size) >> item_shift_;
    for (int64_t j = 0; j < height; ++j, loop::advance(at, dims[1], 1)) {
      Offsets run = at;
      for (int64_t i = 0; i < (whole_rows ? 1 : width); ++i, loop::advance(run, dims[0], 1))
        take((in_result + run[0]) >> item_shift_, from + run[1], count);
    }
  };
  loop::for_each_tile(dims, pixels.start, pixels.stop, give_tile);
}

}  // namespace mylib::copy
