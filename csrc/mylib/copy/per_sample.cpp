// Flips that differ from sample to sample of a batch.
#include <algorithm>
#include <cstring>

#include "mylib/copy/copy.h"
#include "mylib/parallel/parallel.h"

namespace mylib::drivers {
namespace {

DimSet only(size_t dim) { return DimSet{1} << dim; }

// Calls make_worker()(sample, its value, part, parts) for all parts of all samples, so that a few
// large samples keep the threads as busy as many small ones.
template <class MakeWorker>
void for_each_part(const PerSample& values, const Mover& of_sample, MakeWorker make_worker) {
  const int64_t parts = detail::ceil_div(of_sample.pixels(), 4 * of_sample.grain());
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

void run_part(const Mover& mover, char* to, const char* from, int64_t part, int64_t parts) {
  if (parts == 1) return mover.run(to, from);
  const Range range = Range{0, mover.pixels()}.part(part, parts);
  mover.run(to, from, range.start, range.stop);
}

// The byte strides of one dimension, in the destination and the source.
loop::Offsets<2> strides_of(const FlipArrays& arrays, size_t dim) {
  return {arrays.to_strides[dim] * arrays.item_size, arrays.from_strides[dim] * arrays.item_size};
}

// Time first: writes the result in memory order, one step of one sequence at a time.
void reverse_step_by_step(const FlipArrays& arrays, size_t seq_dim, size_t batch_dim,
                          const PerSample& lengths) {
  constexpr int64_t kAheadBytes = 2048;
  const Mover step = Mover::plan(arrays, 0, only(seq_dim) | only(batch_dim));
  const loop::Offsets<2> in_time = strides_of(arrays, seq_dim);
  const loop::Offsets<2> in_batch = strides_of(arrays, batch_dim);
  const int64_t batch = arrays.sizes[batch_dim];
  const int64_t bytes = step.pixels() * step.move.pixel.size;
  const int64_t ahead = std::min(detail::ceil_div(kAheadBytes, bytes), int64_t{32});
  // Calls make_copier()(to, from, distance to the source of a later step).
  const auto for_each_step = [&](auto make_copier) {
    // The sequences from `first` on that have these lengths.
    const auto copy_sequences = [&](Range times, int64_t first, std::span<const int64_t> length) {
      auto copy = make_copier();
      // Local copies, which the stores below cannot alias.
      const auto source_of = [=](int64_t t, int64_t b) {
        return ((t < length[b] ? length[b] - 1 - t : t) * in_time[1]) + (b * in_batch[1]);
      };
      const int64_t count = std::ssize(length);
      const int64_t pitch = in_batch[0];
      const char* from = arrays.from + (first * in_batch[1]);
      for (int64_t t = times.start; t < times.stop; ++t) {
        char* to = arrays.to + (t * in_time[0]) + (first * pitch);
        for (int64_t b = 0, later = ahead < count ? ahead : 0; b < count; ++b) {
          const int64_t now = source_of(t, b);
          copy(to + (b * pitch), from + now, source_of(later > b ? t : t + 1, later) - now);
          later = later + 1 == count ? 0 : later + 1;
        }
      }
    };
    const int64_t grain = std::max<int64_t>(step.grain() / step.pixels(), 1);
    parallel_for(Range{0, arrays.sizes[seq_dim]}, Range{0, batch}, grain,
                 [&](int /*worker*/, Range times, Range sequences) {
                   SampleReader reader(lengths);
                   for (int64_t first = sequences.start; first < sequences.stop;) {
                     const std::span<const int64_t> some = reader.window(first, sequences.stop);
                     copy_sequences(times, first, some);
                     first += std::ssize(some);
                   }
                 });
  };
  // A small dense step costs less to copy than a call to a kernel does.
  const bool dense = step.pixels() == 1 ||
                     (step.pixels() == step.dims[0].size &&
                      step.dims[0].stride == loop::Offsets<2>{arrays.item_size, arrays.item_size});
  const auto copied_as = [&]<int64_t N>() {
    if (!dense || bytes < N || bytes >= 2 * N) return false;
    for_each_step([=] {
      return [=](char* to, const char* from, int64_t later) {
        for (int64_t line = 0; line < N; line += 64) __builtin_prefetch(from + later + line);
        std::memcpy(to, from, N);
        if (bytes > N) std::memcpy(to + bytes - N, from + bytes - N, N);
      };
    });
    return true;
  };
  const bool small = [&]<int... Log>(std::integer_sequence<int, Log...>) {
    return (copied_as.template operator()<int64_t{1} << Log>() || ...);
  }(std::make_integer_sequence<int, 8>());
  if (small) return;
  for_each_step([&] {
    return [own = step](char* to, const char* from, int64_t later) mutable {
      own.move.lookahead = later;
      own.run(to, from);
    };
  });
}

}  // namespace

void masked_flip(const FlipArrays& arrays, DimSet flipped, const PerSample& mask) {
  const Mover copier = Mover::plan(arrays, 0, only(0));
  const Mover flipper = Mover::plan(arrays, flipped, only(0));
  const loop::Offsets<2> stride = strides_of(arrays, 0);
  for_each_part(mask, copier, [&] {
    return [&](int64_t i, int64_t chosen, int64_t part, int64_t parts) {
      run_part(chosen != 0 ? flipper : copier, arrays.to + (i * stride[0]),
               arrays.from + (i * stride[1]), part, parts);
    };
  });
}

void reverse_sequence(const FlipArrays& arrays, size_t seq_dim, size_t batch_dim,
                      const PerSample& lengths) {
  const loop::Offsets<2> in_time = strides_of(arrays, seq_dim);
  const loop::Offsets<2> in_batch = strides_of(arrays, batch_dim);
  const int64_t steps = arrays.sizes[seq_dim];
  if (in_batch[0] < in_time[0] && in_batch[0] * arrays.sizes[batch_dim] >= 64 &&
      arrays.sizes[batch_dim] > 1) {
    return reverse_step_by_step(arrays, seq_dim, batch_dim, lengths);
  }
  const Mover whole_copier = Mover::plan(arrays, 0, only(batch_dim), only(seq_dim));
  const Mover whole_flipper = Mover::plan(arrays, only(seq_dim), only(batch_dim), only(seq_dim));
  for_each_part(lengths, whole_copier, [&] {
    return [&, copier = whole_copier, flipper = whole_flipper](
               int64_t i, int64_t length, int64_t part, int64_t parts) mutable {
      char* to = arrays.to + (i * in_batch[0]);
      const char* from = arrays.from + (i * in_batch[1]);
      if (length > 0) {
        flipper.resize_pinned(length);
        flipper.from_offset = whole_flipper.from_offset - ((steps - length) * in_time[1]);
        run_part(flipper, to, from, part, parts);
      }
      if (length < steps) {
        copier.resize_pinned(steps - length);
        run_part(copier, to + (length * in_time[0]), from + (length * in_time[1]), part, parts);
      }
    };
  });
}

}  // namespace mylib::drivers
