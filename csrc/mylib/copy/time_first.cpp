#include "mylib/copy/time_first.h"

#include <algorithm>

#include "mylib/base/cache.h"
#include "mylib/copy/kernels/picks.h"
#include "mylib/copy/kernels/sequences.h"
#include "mylib/copy/plan.h"
#include "mylib/copy/sample_reader.h"
#include "mylib/memory/scratch.h"
#include "mylib/parallel/parallel.h"

namespace mylib::copy {
namespace {

using detail::ceil_div;
using detail::kCacheLine;

class TimeFirst {
 public:
  TimeFirst(const Problem& problem, size_t seq_dim, size_t batch_dim, const Array& lengths)
      : problem_(problem),
        lengths_(lengths),
        steps_(problem.to.sizes[seq_dim]),
        in_time_(byte_strides(problem, seq_dim)),
        in_batch_(byte_strides(problem, batch_dim)),
        of_step_(CopyPlan::of_flip(problem, 0, only(seq_dim) | only(batch_dim))),
        bytes_(of_step_.pixels() * of_step_.tile.pixel.size),
        word_(std::min<int64_t>(bytes_ & -bytes_, sizeof(uint64_t))),
        step_is_pixel_(
            bytes_ <= Pixel::kWidest && of_step_.reads_straight() &&
            (of_step_.pixels() == 1 || of_step_.tile.to_stride[0] == of_step_.tile.pixel.size)) {}

  bool fits_bands() const {
    // Wider steps are quicker to pick one at a time.
    constexpr int64_t kNarrowStep = 16;
    // A band of up to two cache lines then fits the scratch memory.
    constexpr int64_t kMostSteps = 6000;
    const bool dense = step_is_pixel_ && in_batch_[0] == bytes_ && in_batch_[1] == bytes_;
    return dense && bytes_ <= kNarrowStep && steps_ <= kMostSteps &&
           std::min(steps_ * word_, lengths_.sizes[0] * bytes_) >= kNarrowestVector;
  }

  // Cuts the rows into bands of whole cache lines, whatever steps those cut through. The last band
  // takes what is left over.
  void in_bands() const {
    constexpr int64_t kBufferBytes = int64_t{64} << 10;
    constexpr int64_t kMostLines = 4;
    const int64_t row = lengths_.sizes[0] * bytes_;
    const int64_t lines = std::max<int64_t>(row / kCacheLine, 1);
    const int64_t in_band = std::clamp<int64_t>(kBufferBytes / kCacheLine / steps_, 1, kMostLines);
    parallel_for(0, lines, work(), [&](int64_t first, int64_t last) {
      SampleReader reader(lengths_);
      for (int64_t line = first; line < last; line += in_band) {
        const int64_t end = std::min(line + in_band, last);
        reverse_one_band(reader, line * kCacheLine, end == lines ? row : end * kCacheLine);
      }
    });
  }

  // Writes the result in memory order, one step of each sequence after the other.
  void by_picks() const {
    const auto copy_tile = [&](const Picks& picks) {
      if (step_is_pixel_) return pick_pixels(picks, bytes_);
      CopyPlan step = of_step_;
      for_each_pick(picks, [&](char* to, const char* from, int64_t later) {
        step.tile.lookahead = later;
        step.run(to, from);
      });
    };
    const int64_t ahead = std::min(ceil_div(detail::kPrefetchDistance, bytes_), Picks::kMostAhead);
    const auto copy_sequences = [&](int /*worker*/, Range times, Range sequences) {
      SampleReader reader(lengths_);
      for (int64_t first = sequences.start; first < sequences.stop;) {
        const std::span<const int64_t> some = reader.window(first, sequences.stop);
        copy_tile({.to = problem_.to.data + (first * in_batch_[0]),
                   .from = problem_.from.data + (first * in_batch_[1]),
                   .to_stride = {in_batch_[0], in_time_[0]},
                   .from_stride = {in_batch_[1], in_time_[1]},
                   .lengths = some.data(),
                   .width = std::ssize(some),
                   .first_time = times.start,
                   .height = times.stop - times.start,
                   .ahead = ahead});
        first += std::ssize(some);
      }
    };
    parallel_for(Range{0, steps_}, Range{0, lengths_.sizes[0]}, work(), copy_sequences);
  }

 private:
  detail::Work work() const {
    return of_step_.work(steps_ * lengths_.sizes[0] * of_step_.pixels());
  }

  // Bytes [first, last) of every row.
  void reverse_one_band(SampleReader& reader, int64_t first, int64_t last) const {
    const int64_t columns = (last - first) / word_;
    memory::Scratch scratch;
    auto* lengths = scratch.take<int64_t>(columns);
    for (int64_t i = 0, sequence = first / bytes_; i < columns; ++i) {
      sequence += first + (i * word_) >= (sequence + 1) * bytes_ ? 1 : 0;
      lengths[i] = reader[sequence];
    }
    // An odd number of cache lines, so that the rows spread over the sets of the cache.
    const int64_t pitch = (ceil_div(steps_ * word_, kCacheLine) | 1) * kCacheLine;
    reverse_band({problem_.to.data + first, problem_.from.data + first, in_time_[0], in_time_[1],
                  word_, columns, steps_, lengths, scratch.take(columns * pitch), pitch});
  }

  const Problem& problem_;
  const Array& lengths_;
  int64_t steps_;
  loop::Offsets<2> in_time_;
  loop::Offsets<2> in_batch_;
  CopyPlan of_step_;
  int64_t bytes_;  // Of a step.
  int64_t word_;   // The widest that divides a step.
  bool step_is_pixel_;
};

}  // namespace

bool reverse_time_first(const Problem& problem, size_t seq_dim, size_t batch_dim,
                        const Array& lengths) {
  const TimeFirst batch(problem, seq_dim, batch_dim, lengths);
  if (batch.fits_bands()) {
    batch.in_bands();
  } else if (lengths.sizes[0] * byte_strides(problem, batch_dim)[0] >= kCacheLine) {
    batch.by_picks();
  } else {
    return false;
  }
  return true;
}

}  // namespace mylib::copy
