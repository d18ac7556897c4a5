// Each run of the result takes up to three steps through buffers in cache, and skips those it does
// not need: widen, standardize, round.
#include <algorithm>
#include <vector>

#include "mylib/copy/kernels/convert.h"
#include "mylib/copy/kernels/standardize.h"
#include "mylib/copy/runs.h"
#include "mylib/copy/sample_reader.h"
#include "mylib/memory/scratch.h"
#include "mylib/parallel/parallel.h"

namespace mylib::copy {
namespace {

// In elements. The buffers of a chunk stay in L1.
constexpr int64_t kChunk = 1024;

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

}  // namespace

void mirror_normalize(const Problem& problem, std::span<const double> mean,
                      std::span<const double> std, const Array& mask) {
  const Type to_type = problem.to.type;
  const Type from_type = problem.from.type;
  const int64_t channels = problem.to.sizes[1];
  const int64_t plane = problem.to.sizes[2] * problem.to.sizes[3];
  const int64_t sample_size = channels * plane;
  const int64_t item = problem.from.item_size;
  const bool interleaved = channels == 1 || problem.to.strides[1] == 1;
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

  const std::array runs{Runs(CopyPlan::of_flip(problem, 0, only(0)), item),
                        Runs(CopyPlan::of_flip(problem, only(3), only(0)), item)};
  const int64_t parts = detail::ceil_div(sample_size, kGrainSize);
  const bool in_chunks = from_type != read_as || to_type != lanes;

  const auto normalize = [&](int /*worker*/, Range samples, Range some) {
    SampleReader mirrored(mask);
    memory::Scratch scratch;
    char* widened = scratch.take(kChunk * size_of(lanes));
    char* unrounded = scratch.take(kChunk * size_of(lanes));
    for (int64_t n = samples.start; n < samples.stop; ++n) {
      const auto take = [&](int64_t first, const char* run, int64_t count) {
        const int64_t chunk = in_chunks ? kChunk : count;
        for (int64_t at = first; at < first + count; at += chunk) {
          const int64_t end = std::min(at + chunk, first + count);
          const char* from = run + ((at - first) * item);
          if (from_type != read_as)
            convert(widened, read_as, std::exchange(from, widened), from_type, end - at);
          char* to = problem.to.data + (((n * sample_size) + at) * size_of(to_type));
          standardize_range(to_type == lanes ? to : unrounded, from, at, end);
          if (to_type != lanes) convert(to, to_type, unrounded, lanes, end - at);
        }
      };
      const Runs& chosen = runs[mirrored[n] != 0 ? 1 : 0];
      const Range pixels{0, chosen.plan().pixels()};
      chosen.for_each(problem.from.data + (n * byte_strides(problem, 0)[1]),
                      pixels.part(some.start, parts).start, pixels.part(some.stop - 1, parts).stop,
                      take);
    }
  };
  parallel_for(Range{0, problem.to.sizes[0]}, Range{0, parts},
               detail::Work(problem.to.sizes[0], sample_size), normalize);
}

}  // namespace mylib::copy
