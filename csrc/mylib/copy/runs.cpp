#include "mylib/copy/runs.h"

#include <bit>

#include "mylib/loop/tiles.h"
#include "mylib/memory/scratch.h"

namespace mylib::copy {

Runs::Runs(CopyPlan plan, int64_t item_size)
    : plan_(std::move(plan)), item_shift_(std::countr_zero<uint64_t>(item_size)) {
  const TileCopy& tile = plan_.tile;
  const int64_t size = tile.pixel.size;
  const bool dense_rows = tile.to_stride[0] == size && tile.from_stride[0] == size;
  if (!dense_rows || tile.pixel.shuffled)
    staged_.emplace(plan_.dims, tile, Blocks::Target::kBuffer);
}

void Runs::for_each(const char* from, int64_t begin, int64_t end, Take take) const {
  from += plan_.from_offset;
  const auto give = [&](int64_t offset, const char* run, int64_t bytes) {
    take(offset >> item_shift_, run, bytes >> item_shift_);
  };
  if (!staged_) {
    const TileCopy& tile = plan_.tile;
    const auto give_rows = [&](const loop::Offsets<2>& at, int64_t width, int64_t height) {
      for (int64_t j = 0; j < height; ++j) {
        give(at[0] + (j * tile.to_stride[1]), from + at[1] + (j * tile.from_stride[1]),
             width * tile.pixel.size);
      }
    };
    return loop::for_each_tile(plan_.dims, begin, end, give_rows);
  }
  memory::Scratch scratch;
  char* buffer = scratch.take(staged_->buffer_size());
  staged_->for_each(begin, end, [&](Offsets at, const BlockSize& size) {
    staged_->copy()({buffer, from + at[1], size});
    staged_->for_each_run(size, [&](int64_t in_result, int64_t in_buffer, int64_t bytes) {
      give(at[0] + in_result, buffer + in_buffer, bytes);
    });
  });
}

}  // namespace mylib::copy
