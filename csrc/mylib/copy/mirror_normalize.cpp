// Each chunk of the result takes up to four steps through buffers in cache, and skips those
// it does not need: gather in the result's order, widen, standardize, round.
#include <algorithm>
#include <numeric>
#include <vector>

#include "mylib/copy/kernels/convert.h"
#include "mylib/copy/kernels/standardize.h"
#include "mylib/copy/plan.h"
#include "mylib/copy/sample_reader.h"
#include "mylib/loop/tiles.h"
#include "mylib/memory/scratch.h"
#include "mylib/parallel/parallel.h"

namespace mylib::copy {
namespace {

// Of the source. With its widened copies, a chunk stays in L1 or L2.
constexpr int64_t kChunkBytes = 8192;

// For interleaved channels, one pattern with them all. For planes, one constant pattern for each.
std::vector<char> patterns(std::span<const double> values, int64_t channels, bool interleaved,
                           Type type) {
  std::vector<double> all(interleaved ? channels + kPatternPadding : channels * kPatternPadding);
  for (size_t i = 0; i < all.size(); ++i)
    all[i] = values[(interleaved ? i : i / kPatternPadding) % values.size()];
  std::vector<char> bytes(all.size() * size_of(type));
  convert(bytes.data(), type, reinterpret_cast<const char*>(all.data()), Type::kF64,
          std::ssize(all));
  return bytes;
}

// Elements [begin, end) of a sample, in the result's order. Both must lie between pixels.
const char* in_order(const CopyPlan& plan, const char* sample, int64_t item, int64_t begin,
                     int64_t end, char* buffer) {
  if (plan.reads_straight()) return sample + (begin * item);
  const int64_t pixel = plan.tile.pixel.size;
  loop::for_each_tile(plan.dims, begin * item / pixel, end * item / pixel,
                      [&](const loop::Offsets<2>& at, int64_t width, int64_t height) {
                        plan.tile(buffer + (at[0] - (begin * item)),
                                  sample + (plan.from_offset + at[1]), width, height);
                      });
  return buffer;
}

}  // namespace

void mirror_normalize(const Problem& problem, Type to_type, Type from_type,
                      std::span<const double> mean, std::span<const double> std,
                      const PerSample& mask) {
  const int64_t channels = problem.sizes[1];
  const int64_t plane = problem.sizes[2] * problem.sizes[3];
  const int64_t sample_size = channels * plane;
  const int64_t item = problem.item_size;
  const bool interleaved = channels == 1 || problem.to_strides[1] == 1;
  const Type lanes = to_type == Type::kF64 || !fits_float(from_type) ? Type::kF64 : Type::kF32;
  const Type read_as = from_type == Type::kU8 && lanes == Type::kF32 ? from_type : lanes;
  const std::vector<char> means = patterns(mean, channels, interleaved, lanes);
  const std::vector<char> deviations = patterns(std, channels, interleaved, lanes);

  // Positions `first` to `last` of a sample, from dense elements.
  const auto standardize_range = [&](char* to, const char* from, int64_t first, int64_t last) {
    for (int64_t at = first, stop = 0; at < last; at = stop) {
      stop = interleaved ? last : std::min(last, ((at / plane) + 1) * plane);
      const int64_t pattern = interleaved ? 0 : at / plane * kPatternPadding * size_of(lanes);
      standardize(to + ((at - first) * size_of(lanes)), from + ((at - first) * size_of(read_as)),
                  read_as, stop - at,
                  {&means[pattern], &deviations[pattern], interleaved ? channels : 1},
                  interleaved ? at % channels : 0);
    }
  };

  const std::array plans{CopyPlan::of_flip(problem, 0, only(0)),
                         CopyPlan::of_flip(problem, only(3), only(0))};
  const int64_t pixel = std::lcm(plans[0].tile.pixel.size, plans[1].tile.pixel.size) / item;
  const int64_t row = problem.sizes[3] * (interleaved ? channels : 1);
  // Whole rows if they fit, since a part of a row costs a kernel call.
  const int64_t unit = std::lcm(pixel, row) * item <= kChunkBytes ? std::lcm(pixel, row) : pixel;
  const int64_t chunk = std::max<int64_t>(kChunkBytes / item / unit, 1) * unit;
  const int64_t chunks = detail::ceil_div(sample_size, chunk);
  const int64_t grain = std::max<int64_t>(kGrainSize / std::min(chunk, sample_size), 1);

  parallel_for(0, problem.sizes[0] * chunks, grain, [&](int64_t first, int64_t last) {
    SampleReader mirrored(mask);
    memory::Scratch scratch;
    char* ordered = scratch.take(chunk * item);
    char* widened = scratch.take(chunk * size_of(lanes));
    char* unrounded = scratch.take(chunk * size_of(lanes));
    for (int64_t i = first; i < last; ++i) {
      const int64_t n = i / chunks;
      const int64_t begin = i % chunks * chunk;
      const int64_t end = std::min(begin + chunk, sample_size);
      const char* from =
          in_order(plans[mirrored[n] != 0 ? 1 : 0],
                   problem.from + (n * problem.from_strides[0] * item), item, begin, end, ordered);
      if (from_type != read_as)
        convert(widened, read_as, std::exchange(from, widened), from_type, end - begin);
      char* to = problem.to + (((n * sample_size) + begin) * size_of(to_type));
      standardize_range(to_type == lanes ? to : unrounded, from, begin, end);
      if (to_type != lanes) convert(to, to_type, unrounded, lanes, end - begin);
    }
  });
}

}  // namespace mylib::copy
