// Flips that differ from sample to sample of a batch.
#include <cmath>

#include "mylib/copy/plan.h"
#include "mylib/copy/sample_reader.h"
#include "mylib/copy/time_first.h"
#include "mylib/parallel/parallel.h"

namespace mylib::copy {
namespace {

// A large sample is cut into parts of this many grains. Each cut splits a tile in up to three.
constexpr int64_t kGrainsInPart = 4;

// Calls make_worker()(sample, its value, part, parts) for all parts of all samples, so that a few
// large samples keep the threads as busy as many small ones.
template <class MakeWorker>
void for_each_part(const Array& values, const CopyPlan& of_sample, MakeWorker make_worker) {
  const double each = of_sample.work(of_sample.pixels()).elements;
  const auto parts = static_cast<int64_t>(std::ceil(each / (kGrainsInPart * kGrainSize)));
  parallel_for(Range{0, values.sizes[0]}, Range{0, parts}, detail::Work(values.sizes[0], each),
               [&](int /*worker*/, Range some, Range pieces) {
                 auto work = make_worker();
                 SampleReader reader(values);
                 for (int64_t sample = some.start; sample < some.stop; ++sample) {
                   for (int64_t part = pieces.start; part < pieces.stop; ++part)
                     work(sample, reader[sample], part, parts);
                 }
               });
}

// Batch first: each sequence is one flip, and one copy of its padding.
void reverse_one_by_one(const Problem& problem, size_t seq_dim, size_t batch_dim,
                        const Array& lengths) {
  const loop::Offsets<2> in_time = byte_strides(problem, seq_dim);
  const loop::Offsets<2> in_batch = byte_strides(problem, batch_dim);
  const int64_t steps = problem.to.sizes[seq_dim];
  const CopyPlan copy_all = CopyPlan::of_flip(problem, 0, only(batch_dim), only(seq_dim));
  const CopyPlan flip_all =
      CopyPlan::of_flip(problem, only(seq_dim), only(batch_dim), only(seq_dim));
  for_each_part(lengths, copy_all, [&] {
    return [&, head = flip_all, padding = copy_all](int64_t i, int64_t length, int64_t part,
                                                    int64_t parts) mutable {
      char* to = problem.to.data + (i * in_batch[0]);
      const char* from = problem.from.data + (i * in_batch[1]);
      if (length > 0) {
        head.resize_pinned(length);
        head.from_offset = flip_all.from_offset - ((steps - length) * in_time[1]);
        head.run_part(to, from, part, parts);
      }
      if (length < steps) {
        padding.resize_pinned(steps - length);
        padding.run_part(to + (length * in_time[0]), from + (length * in_time[1]), part, parts);
      }
    };
  });
}

}  // namespace

void masked_flip(const Problem& problem, DimSet flipped, const Array& mask) {
  const CopyPlan of_copy = CopyPlan::of_flip(problem, 0, only(0));
  const CopyPlan of_flip = CopyPlan::of_flip(problem, flipped, only(0));
  const loop::Offsets<2> stride = byte_strides(problem, 0);
  for_each_part(mask, of_copy, [&] {
    return [&](int64_t i, int64_t chosen, int64_t part, int64_t parts) {
      const CopyPlan& plan = chosen != 0 ? of_flip : of_copy;
      plan.run_part(problem.to.data + (i * stride[0]), problem.from.data + (i * stride[1]), part,
                    parts);
    };
  });
}

void reverse_sequence(const Problem& problem, size_t seq_dim, size_t batch_dim,
                      const Array& lengths) {
  const int64_t batch = problem.to.sizes[batch_dim];
  const int64_t pitch = byte_strides(problem, batch_dim)[0];
  const bool time_first = batch > 1 && pitch < byte_strides(problem, seq_dim)[0];
  if (time_first && reverse_time_first(problem, seq_dim, batch_dim, lengths)) return;
  reverse_one_by_one(problem, seq_dim, batch_dim, lengths);
}

std::optional<BadLength> find_bad_length(const Array& lengths, int64_t steps) {
  SampleReader reader(lengths);
  for (int64_t i = 0; i < lengths.sizes[0]; ++i) {
    if (reader[i] < 0 || reader[i] > steps) return BadLength{i, reader[i]};
  }
  return std::nullopt;
}

}  // namespace mylib::copy
