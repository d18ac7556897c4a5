// Flips that differ from sample to sample of a batch.
#include <algorithm>

#include "mylib/base/cache.h"
#include "mylib/copy/plan.h"
#include "mylib/copy/sample_reader.h"
#include "mylib/parallel/parallel.h"

namespace mylib::copy {
namespace {

using detail::ceil_div;

// A large sample is cut into parts of this many grains. Each cut splits a tile in up to three.
constexpr int64_t kGrainsInPart = 4;
// A core tracks about this many cache misses at once, so prefetching more steps gains nothing.
constexpr int64_t kMostStepsAhead = 32;

// Calls make_worker()(sample, its value, part, parts) for all parts of all samples, so that a few
// large samples keep the threads as busy as many small ones.
template <class MakeWorker>
void for_each_part(const PerSample& values, const CopyPlan& of_sample, MakeWorker make_worker) {
  const int64_t parts = ceil_div(of_sample.pixels(), kGrainsInPart * of_sample.grain());
  const int64_t grain = std::max<int64_t>(of_sample.grain() / of_sample.pixels(), 1);
  parallel_for(Range{0, values.size}, Range{0, parts}, grain,
               [&](int /*worker*/, Range some, Range pieces) {
                 auto work = make_worker();
                 SampleReader reader(values);
                 for (int64_t sample = some.start; sample < some.stop; ++sample) {
                   for (int64_t part = pieces.start; part < pieces.stop; ++part)
                     work(sample, reader[sample], part, parts);
                 }
               });
}

void run_part(const CopyPlan& plan, char* to, const char* from, int64_t part, int64_t parts) {
  if (parts == 1) return plan.run(to, from);
  const Range range = Range{0, plan.pixels()}.part(part, parts);
  plan.run(to, from, range.start, range.stop);
}

// Batch first: each sequence is one flip, and one copy of its padding.
void reverse_one_by_one(const Problem& problem, size_t seq_dim, size_t batch_dim,
                        const PerSample& lengths) {
  const loop::Offsets<2> in_time = byte_strides(problem, seq_dim);
  const loop::Offsets<2> in_batch = byte_strides(problem, batch_dim);
  const int64_t steps = problem.sizes[seq_dim];
  const CopyPlan copy_all = CopyPlan::of_flip(problem, 0, only(batch_dim), only(seq_dim));
  const CopyPlan flip_all =
      CopyPlan::of_flip(problem, only(seq_dim), only(batch_dim), only(seq_dim));
  for_each_part(lengths, copy_all, [&] {
    return [&, head = flip_all, padding = copy_all](int64_t i, int64_t length, int64_t part,
                                                    int64_t parts) mutable {
      char* to = problem.to + (i * in_batch[0]);
      const char* from = problem.from + (i * in_batch[1]);
      if (length > 0) {
        head.resize_pinned(length);
        head.from_offset = flip_all.from_offset - ((steps - length) * in_time[1]);
        run_part(head, to, from, part, parts);
      }
      if (length < steps) {
        padding.resize_pinned(steps - length);
        run_part(padding, to + (length * in_time[0]), from + (length * in_time[1]), part, parts);
      }
    };
  });
}

// Time first: writes the result in memory order. A tile has a row for each time and a column for
// each sequence, and each of its steps comes from a place of its own.
void reverse_side_by_side(const Problem& problem, size_t seq_dim, size_t batch_dim,
                          const PerSample& lengths) {
  const loop::Offsets<2> in_time = byte_strides(problem, seq_dim);
  const loop::Offsets<2> in_batch = byte_strides(problem, batch_dim);
  const CopyPlan of_step = CopyPlan::of_flip(problem, 0, only(seq_dim) | only(batch_dim));
  const int64_t bytes = of_step.pixels() * of_step.tile.pixel.size;
  const bool step_is_pixel =
      bytes <= Pixel::kWidest && of_step.reads_straight() &&
      (of_step.pixels() == 1 || of_step.tile.to_stride[0] == of_step.tile.pixel.size);

  const auto copy_tile = [&](CopyPlan& step, char* to, const Picks& picks) {
    if (step_is_pixel) return pick_pixels(to, {in_batch[0], in_time[0]}, picks, bytes);
    for (int64_t row = 0, i = 0; row < picks.height; ++row) {
      for (int64_t column = 0; column < picks.width; ++column, ++i) {
        step.tile.lookahead = picks.offsets[i + picks.ahead] - picks.offsets[i];
        step.run(to + (row * in_time[0]) + (column * in_batch[0]), picks.from + picks.offsets[i]);
      }
    }
  };
  const int64_t ahead = std::min(ceil_div(detail::kPrefetchDistance, bytes), kMostStepsAhead);
  const auto copy_sequences = [&](int /*worker*/, Range times, Range sequences) {
    CopyPlan step = of_step;
    SampleReader reader(lengths);
    std::array<int64_t, SampleReader::kWindow + kMostStepsAhead> offsets;
    for (int64_t first = sequences.start, width = 0; first < sequences.stop; first += width) {
      const std::span<const int64_t> length = reader.window(first, sequences.stop);
      width = std::ssize(length);
      for (int64_t time = times.start, height = 0; time < times.stop; time += height) {
        height = std::min(SampleReader::kWindow / width, times.stop - time);
        int64_t* next = offsets.data();
        for (int64_t t = time; t < time + height; ++t) {
          for (int64_t b = 0; b < width; ++b)
            *next++ = ((t < length[b] ? length[b] - 1 - t : t) * in_time[1]) + (b * in_batch[1]);
        }
        std::fill_n(next, ahead, next[-1]);
        copy_tile(step, problem.to + (time * in_time[0]) + (first * in_batch[0]),
                  {problem.from + (first * in_batch[1]), offsets.data(), width, height, ahead});
      }
    }
  };
  parallel_for(Range{0, problem.sizes[seq_dim]}, Range{0, problem.sizes[batch_dim]},
               std::max<int64_t>(of_step.grain() / of_step.pixels(), 1), copy_sequences);
}

}  // namespace

void masked_flip(const Problem& problem, DimSet flipped, const PerSample& mask) {
  const CopyPlan of_copy = CopyPlan::of_flip(problem, 0, only(0));
  const CopyPlan of_flip = CopyPlan::of_flip(problem, flipped, only(0));
  const loop::Offsets<2> stride = byte_strides(problem, 0);
  for_each_part(mask, of_copy, [&] {
    return [&](int64_t i, int64_t chosen, int64_t part, int64_t parts) {
      run_part(chosen != 0 ? of_flip : of_copy, problem.to + (i * stride[0]),
               problem.from + (i * stride[1]), part, parts);
    };
  });
}

void reverse_sequence(const Problem& problem, size_t seq_dim, size_t batch_dim,
                      const PerSample& lengths) {
  const int64_t batch = problem.sizes[batch_dim];
  const int64_t pitch = byte_strides(problem, batch_dim)[0];
  const bool time_first = batch > 1 && pitch < byte_strides(problem, seq_dim)[0];
  // Sequences that all share each cache line are so few that one by one is quicker.
  const bool side_by_side = time_first && batch * pitch >= detail::kCacheLine;
  (side_by_side ? reverse_side_by_side : reverse_one_by_one)(problem, seq_dim, batch_dim, lengths);
}

std::optional<BadLength> find_bad_length(const PerSample& lengths, int64_t steps) {
  SampleReader reader(lengths);
  for (int64_t i = 0; i < lengths.size; ++i) {
    if (reader[i] < 0 || reader[i] > steps) return BadLength{i, reader[i]};
  }
  return std::nullopt;
}

}  // namespace mylib::copy
