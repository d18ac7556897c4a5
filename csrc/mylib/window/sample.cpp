// The points of a grid go to the kernels in batches, with a row for each of their coordinates.
#include <algorithm>
#include <atomic>
#include <cstring>

#include "mylib/base/cache.h"
#include "mylib/loop/tiles.h"
#include "mylib/parallel/parallel.h"
#include "mylib/window/box.h"
#include "mylib/window/window.h"

namespace mylib::window {
namespace {

constexpr int64_t kBatch = 1024;
// Channels whose planes are read together. More would crowd each other out of the cache.
constexpr int64_t kChannelGroup = 8;

// One thread's way through the points of a problem.
class Batches {
 public:
  explicit Batches(const Sampling& problem)
      : problem_(problem),
        lanes_(lanes_of(problem.input.type)),
        rank_(std::ssize(problem.input.sizes) - 2),
        grid_(room_.take(rank_ * kBatch * size_of(lanes_))) {
    for (int64_t d = rank_; d > 0; --d) {
      dims_.push_back(
          {problem.grid.sizes[d], {step(problem.grid, d), step(problem.output, d + 1)}});
    }
    std::erase_if(dims_, [](const loop::Dim<2>& dim) { return dim.size == 1; });
    loop::merge(dims_);
    loop::pad(dims_, 2);
  }

  // Makes each batch of these points of a sample the current one, until the body returns false.
  bool for_each(int64_t sample, Range points, const auto& body) {
    bool is_fine = true;
    for (int64_t first = points.start; first < points.stop && is_fine; first += kBatch) {
      first_ = first;
      loop::for_each_tile(dims_, first, std::min(first + kBatch, points.stop),
                          [&](auto at, int64_t width, int64_t height) {
                            sample_ = sample;
                            at_ = at;
                            width_ = width;
                            height_ = height;
                            const Box grid = box_in(problem_.grid, 0, rank_ + 1, {0, rank_});
                            stage(grid_, grid);
                            is_fine = is_fine && body();
                            first_ += count();
                          });
    }
    return is_fine;
  }

  int64_t first() const { return first_; }
  int64_t count() const { return width_ * height_; }
  int64_t padded_count() const {
    const int64_t per_vector = detail::kCacheLine / size_of(lanes_);
    return detail::ceil_div(count(), per_vector) * per_vector;
  }
  char* take(int64_t rows, int64_t length = kBatch) {
    return room_.take(rows * length * size_of(lanes_));
  }

  // In some channels of the current sample.
  Points points(const Box& planes, char* values) const {
    Points points{
        problem_.warp, static_cast<int>(rank_), {},    {},     planes.sizes[1], planes.strides[1],
        planes.data,   padded_count(),          grid_, values, padded_count()};
    for (int64_t d = 0; d < rank_; ++d) {
      points.sizes[d] = planes.sizes[kRank - 1 - d];
      points.strides[d] = points.sizes[d] > 1 ? planes.strides[kRank - 1 - d] : 0;
    }
    return points;
  }

  Box outputs(Span channels) const { return box_in(problem_.output, 1, 1, channels); }

  // Rows of the batch in a buffer. Lanes past its end are 0.
  Box rows_in(char* buffer, int64_t rows) const {
    return {buffer, lanes_, {1, 1, rows, height_, width_}, {0, 0, padded_count(), width_, 1}};
  }
  void stage(char* buffer, const Box& from) const {
    if (padded_count() > count())
      std::memset(buffer, 0, from.sizes[2] * padded_count() * size_of(lanes_));
    move(rows_in(buffer, from.sizes[2]), from);
  }

 private:
  static int64_t step(const Array& array, int64_t dim) {
    return array.strides[dim] * array.item_size;
  }

  Box box_in(const Array& array, size_t operand, int64_t dim, Span rows) const {
    return {
        array.data + (sample_ * step(array, 0)) + (rows.first * step(array, dim)) + at_[operand],
        array.type,
        {1, 1, rows.count, height_, width_},
        {0, 0, array.strides[dim], dims_[1].stride[operand] / array.item_size,
         dims_[0].stride[operand] / array.item_size}};
  }

  const Sampling& problem_;
  Type lanes_;
  int64_t rank_;
  memory::Room room_;
  char* grid_;
  loop::Dims<2> dims_;  // Of the points, in the grid and in the output.
  int64_t sample_ = 0;
  int64_t first_ = 0;
  loop::Offsets<2> at_{};
  int64_t width_ = 0;
  int64_t height_ = 0;
};

Box planes_of(const Array& array, int64_t sample, Span channels) {
  const Box all = Box::of(array, 2);
  return all.part(
      {{{sample, 1}, channels, {0, all.sizes[2]}, {0, all.sizes[3]}, {0, all.sizes[4]}}});
}

int64_t points_of(const Sampling& problem) {
  return count_in(problem.output.sizes.subspan(2), ~DimSet{0});
}

// Shares `count` items of each sample among threads, until a body returns false.
bool share(const Sampling& problem, int64_t count, const auto& body) {
  const detail::Work work(count_in(problem.output.sizes, ~DimSet{0}),
                          2 << problem.output.sizes.size());
  std::atomic<bool> is_fine = true;
  parallel_for(Range{0, problem.output.sizes[0]}, Range{0, count}, work,
               [&](int, Range samples, Range items) {
                 Batches batches(problem);
                 if (is_fine && !body(batches, samples, items)) is_fine = false;
               });
  return is_fine;
}

}  // namespace

bool can_sample(const Array& input) {
  double extent = 0;
  for (size_t d = 2; d < input.sizes.size(); ++d) {
    if (input.sizes[d] > kLongestSide) return false;
    extent += static_cast<double>(input.sizes[d] - 1) * static_cast<double>(input.strides[d]);
  }
  return extent < 0x1p31;
}

bool sample(const Sampling& problem) {
  const Samplers::Kernel kernel = samplers_for()(problem.input.type).sample;
  const int64_t channels = problem.input.sizes[1];
  return share(problem, points_of(problem), [&](Batches& batches, Range samples, Range points) {
    char* values = batches.take(kChannelGroup);
    for (int64_t n = samples.start; n < samples.stop; ++n) {
      for (int64_t first = 0; first < channels; first += kChannelGroup) {
        const Span group{first, std::min(kChannelGroup, channels - first)};
        const Box planes = planes_of(problem.input, n, group);
        const auto run_batch = [&] {
          const Box to = batches.outputs(group);
          Points batch = batches.points(planes, values);
          const bool is_direct = !is_half(to.type) && batch.count == batches.count();
          if (is_direct)
            std::tie(batch.values, batch.values_pitch) = std::pair(to.data, to.strides[2]);
          if (!kernel(batch)) return false;
          if (!is_direct) move(to, batches.rows_in(values, group.count));
          return true;
        };
        if (!batches.for_each(n, points, run_batch)) return false;
      }
    }
    return true;
  });
}

bool sample_back(const Sampling& problem, const Array& input, const Array& grid) {
  const Samplers kernels = samplers_for()(problem.input.type);
  const int64_t channels = problem.input.sizes[1];
  const int64_t rank = grid.sizes.back();
  const Type lanes = lanes_of(grid.type);
  const Range all{0, points_of(problem)};
  const auto to_grid = [&](Batches& batches, Range samples, Range points) {
    char* values = batches.take(kChannelGroup);
    char* slopes = batches.take(rank);
    for (int64_t n = samples.start; n < samples.stop; ++n) {
      const auto run_batch = [&] {
        std::memset(slopes, 0, rank * batches.padded_count() * size_of(lanes));
        for (int64_t first = 0; first < channels; first += kChannelGroup) {
          const Span group{first, std::min(kChannelGroup, channels - first)};
          batches.stage(values, batches.outputs(group));
          Points batch = batches.points(planes_of(problem.input, n, group), values);
          batch.slopes = slopes;
          if (!kernels.slope(batch)) return false;
        }
        const Box from = batches.rows_in(slopes, rank);
        char* to = grid.data + (((n * all.stop) + batches.first()) * rank * grid.item_size);
        move(Box::dense(to, grid.type, from.sizes, {2, 4, 3, 1, 0}), from);
        return true;
      };
      if (!batches.for_each(n, points, run_batch)) return false;
    }
    return true;
  };
  // One thread adds all the terms of a plane, so that their order is fixed.
  const auto to_input = [&](Batches& batches, Range samples, Range planes) {
    char* values = batches.take(kChannelGroup);
    const int64_t plane = count_in(input.sizes.subspan(2), ~DimSet{0});
    // A half type has too few bits to add in.
    char* wide = is_half(input.type)
                     ? batches.take(std::min(kChannelGroup, planes.stop - planes.start), plane)
                     : nullptr;
    for (int64_t n = samples.start; n < samples.stop; ++n) {
      for (int64_t first = planes.start; first < planes.stop; first += kChannelGroup) {
        const Span group{first, std::min(kChannelGroup, planes.stop - first)};
        const Box to = planes_of(input, n, group);
        const Box sums = wide == nullptr ? to : Box::dense(wide, lanes, to.sizes, kPlanar);
        std::memset(sums.data, 0, group.count * plane * size_of(lanes));
        const auto run_batch = [&] {
          batches.stage(values, batches.outputs(group));
          return kernels.spread(batches.points(sums, values));
        };
        if (!batches.for_each(n, all, run_batch)) return false;
        if (wide != nullptr) move(to, sums);
      }
    }
    return true;
  };
  if (problem.warp.nearest)
    std::memset(grid.data, 0, count_in(grid.sizes, ~DimSet{0}) * grid.item_size);
  return (problem.warp.nearest || share(problem, all.stop, to_grid)) &&
         (!input.present() || share(problem, channels, to_input));
}

}  // namespace mylib::window
