// The operators behind grid_sample, with bilinear weights or the nearest pixel.
#include <ATen/native/GridSamplerUtils.h>

#include "mylib/override/aten/windows.h"

namespace mylib::override {
namespace {

using at::native::GridSamplerInterpolation;

template <int kRank>
constexpr auto kStockSampler = kRank == 2 ? cpu::grid_sampler_2d : cpu::grid_sampler_3d;

// How often stock rounds a coordinate, which depends on its kernel, its build and the CPU.
enum class Roundings : uint8_t { kNotAsked, kOne, kTwo, kOther };

// On the slope from one pixel to the next, a sample is its own coordinate.
template <int kRank, class T>
Roundings find_roundings() {
  constexpr int64_t kPoints = 64;
  const auto filled = [](int64_t next_to_last, int64_t last, auto value) {
    at::DimVector sizes(kRank, 1);
    sizes.append({next_to_last, last});
    Tensor x = ops::new_result(sizes, {}, c10::CppTypeToScalarType<T>());
    for (int64_t i = 0; i < x.numel(); ++i) x.mutable_data_ptr<T>()[i] = value(i);
    return x;
  };
  const Tensor input = filled(1, 3, [](int64_t i) { return T(i % 2); });
  const Tensor grid = filled(kPoints, kRank, [](int64_t i) {
    return i % kRank == 0 ? T(-i) / (4 * kRank * kPoints + 1) : 0;
  });
  const Tensor ours = filled(1, kPoints, [](int64_t) { return T(0); });
  const Tensor stock = kStockSampler<kRank>(input, grid, 0, 0, false);
  for (const bool fused : {true, false}) {
    window::sample({{false, window::Padding::kZeros, false, fused},
                    to_read(input),
                    to_read(grid),
                    to_write(ours)});
    if (std::memcmp(ours.const_data_ptr(), stock.const_data_ptr(), ours.nbytes()) == 0)
      return fused ? Roundings::kOne : Roundings::kTwo;
  }
  return Roundings::kOther;
}

// Threads that come first together all find the same. A fork could leave a lock held.
template <int kRank, class T>
Roundings stocks_roundings() {
  static std::atomic<Roundings> found = Roundings::kNotAsked;
  if (found == Roundings::kNotAsked) found = find_roundings<kRank, T>();
  return found;
}

at::DimVector sampled_sizes(const Tensor& input, const Tensor& grid) {
  at::DimVector sizes(input.sizes().slice(0, 2));
  sizes.append(grid.sizes().begin() + 1, grid.sizes().end() - 1);
  return sizes;
}

// In a half type, stock's 2D kernel has 16 bits for an offset into a plane, or into a vector's
// worth of a row of the grid. It also rounds the place of the last pixel, perhaps to one beyond.
bool outgrows_half_kernel(const Tensor& input, const Tensor& grid, window::Padding padding) {
  constexpr int64_t kMostLanes = 32;
  const int64_t last_row = input.size(2) - 1;
  const int64_t last_column = input.size(3) - 1;
  const int64_t farthest = std::max({(last_row * input.stride(2)) + (last_column * input.stride(3)),
                                     (last_row * input.size(3)) + last_column,
                                     (std::min(grid.size(2), kMostLanes) - 1) * grid.stride(2)});
  const auto last_exact = static_cast<int64_t>(2 / ops::epsilon_of(input.scalar_type()));
  return farthest > std::numeric_limits<int16_t>::max() ||
         (padding != window::Padding::kZeros && std::max(last_row, last_column) > last_exact);
}

// It takes all where stock could go out of bounds: as above, or in the backward pass for a
// coordinate that it fails to bring inside. `fused` is still to be set.
window::Warp warp_of(const Tensor& input, const Tensor& grid, bool backward, int64_t mode,
                     int64_t padding, bool align_corners) {
  window::Warp warp{mode != 0, static_cast<window::Padding>(padding), align_corners, false};
  if (input.dim() != 4) return warp;
  warp.takes_all = (input.element_size() == 2 && outgrows_half_kernel(input, grid, warp.padding)) ||
                   (backward && !warp.nearest && warp.padding != window::Padding::kZeros);
  return warp;
}

template <int kRank, Name kName>
Work sampling_of(const Tensor& input, const Tensor& grid, bool backward, int64_t mode,
                 int64_t padding) {
  const bool nearest = mode == static_cast<int64_t>(GridSamplerInterpolation::Nearest);
  if (mode == static_cast<int64_t>(GridSamplerInterpolation::Bicubic)) return kBicubic;
  if (input.dim() != kRank + 2 || grid.dim() != kRank + 2 || grid.size(0) != input.size(0) ||
      grid.size(-1) != kRank || (mode != 0 && !nearest) || padding < 0 ||
      padding > static_cast<int64_t>(window::Padding::kReflection))
    return kBadArgument;
  if (input.dtype() != grid.dtype()) return kMixedDtypes;
  if (grid.numel() == 0) return kEmpty;
  if (!input.is_floating_point() || !ops::engine_type(input.scalar_type())) return kDtype;
  if (!window::can_sample(ops::footprint(input))) return kLayout;
  if (warp_of(input, grid, backward, mode, padding, false).takes_all) return Work(input);
  // Stock's pixel depends on each of its roundings to the half type.
  if (nearest && input.element_size() == 2) return kDtype;
  Work work = windows_of(
      kRank == 3 ? floors<kName + " 3d"> : (nearest ? floors<kName + " nearest"> : floors<kName>),
      input, kRank);
  work.size = static_cast<double>(input.size(1)) * static_cast<double>(grid.numel()) / kRank;
  // The points of a sample are staged together.
  return grid.numel() / grid.size(0) < 4 * loop::kLanes * kRank ? only_when_named(work) : work;
}

// Returns false if we cannot round coordinates as stock does.
template <int kRank>
bool round_as_stock(window::Warp& warp, const Tensor& input) {
  const Roundings roundings = input.scalar_type() == at::kDouble ? stocks_roundings<kRank, double>()
                                                                 : stocks_roundings<kRank, float>();
  warp.fused = roundings == Roundings::kOne;
  return roundings != Roundings::kOther || warp.takes_all;
}

template <int kRank>
struct GridSample {
  static constexpr Traits kTraits{.promise = kNoLessAccurate, .name = "grid_sample"};
  static Work work(const Tensor& input, const Tensor& grid, int64_t mode, int64_t padding,
                   bool /*align_corners*/) {
    return sampling_of<kRank, "grid_sample">(input, grid, false, mode, padding);
  }
  static Outcome run(Attempt& call, const Tensor& input, const Tensor& grid, auto... options) {
    window::Warp warp = warp_of(input, grid, false, options...);
    if (!round_as_stock<kRank>(warp, input)) return kInDoubt;
    const Tensor& output = call.make(0, sampled_sizes(input, grid), input.scalar_type());
    return window::sample({warp, to_read(input), to_read(grid), to_write(output)}) ? kTaken
                                                                                   : kNotFinite;
  }
};
const TakeOver<GridSample<2>, op::grid_sampler_2d> kGridSample2d(cpu::grid_sampler_2d);
const TakeOver<GridSample<3>, op::grid_sampler_3d> kGridSample3d(cpu::grid_sampler_3d);

template <int kRank>
struct GridSampleBackward {
  static constexpr Traits kTraits{.promise = kNoLessAccurate, .name = "grid_sample_backward"};
  static Work work(const Tensor& gradient, const Tensor& input, const Tensor& grid, int64_t mode,
                   int64_t padding, auto... /*others*/) {
    if (gradient.dtype() != input.dtype()) return kMixedDtypes;
    return sampling_of<kRank, "grid_sample_backward">(input, grid, true, mode, padding);
  }
  static Outcome run(Attempt& call, const Tensor& gradient, const Tensor& input, const Tensor& grid,
                     int64_t mode, int64_t padding, bool align_corners,
                     std::array<bool, 2> wanted) {
    if (gradient.sizes() != IntArrayRef(sampled_sizes(input, grid))) return kBadArgument;
    window::Warp warp = warp_of(input, grid, true, mode, padding, align_corners);
    if (!round_as_stock<kRank>(warp, input)) return kInDoubt;
    call.commit();
    if (wanted[0] &&
        !window::can_sample(to_write(call.make(0, input.sizes(), input.scalar_type()))))
      return kLayout;
    call.make(1, grid.sizes(), grid.scalar_type());
    return window::sample_back({warp, to_read(input), to_read(grid), to_read(gradient)},
                               to_write(call.results[0]), to_write(call.results[1]))
               ? kTaken
               : kNotFinite;
  }
};
const TakeOver<GridSampleBackward<2>, op::grid_sampler_2d_backward> kGridSample2dBackward(
    cpu::grid_sampler_2d_backward);
const TakeOver<GridSampleBackward<3>, op::grid_sampler_3d_backward> kGridSample3dBackward(
    cpu::grid_sampler_3d_backward);

}  // namespace
}  // namespace mylib::override
