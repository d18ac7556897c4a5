// The operators behind grid_sample, with bilinear weights or the nearest pixel.
#include <ATen/native/GridSamplerUtils.h>

#include "mylib/override/aten/windows.h"

namespace mylib::override {
namespace {

using at::native::GridSamplerInterpolation;

template <int kRank>
constexpr auto kStockSampler = kRank == 2 ? cpu::grid_sampler_2d : cpu::grid_sampler_3d;

// Whether stock rounds a coordinate once or twice depends on its kernel, its build and the CPU. On
// the slope from one pixel to the next, a sample is its own coordinate, and shows which it does.
template <int kRank, class T>
std::optional<bool> stock_fuses() {
  static const std::optional<bool> answer = []() -> std::optional<bool> {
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
        return fused;
    }
    return std::nullopt;
  }();
  return answer;
}

at::DimVector sampled_sizes(const Tensor& input, const Tensor& grid) {
  at::DimVector sizes(input.sizes().slice(0, 2));
  sizes.append(grid.sizes().begin() + 1, grid.sizes().end() - 1);
  return sizes;
}

// Stock's backward pass writes out of bounds for a coordinate that it fails to bring inside.
constexpr bool can_crash_backwards(int rank, int64_t padding) {
  return rank == 2 && padding != static_cast<int64_t>(window::Padding::kZeros);
}

template <int kRank, Name kName>
Work sampling_of(const Tensor& input, const Tensor& grid, int64_t mode, int64_t padding,
                 bool is_stock_unsafe) {
  const bool nearest = mode == static_cast<int64_t>(GridSamplerInterpolation::Nearest);
  if (mode == static_cast<int64_t>(GridSamplerInterpolation::Bicubic)) return kBicubic;
  if (input.dim() != kRank + 2 || grid.dim() != kRank + 2 || grid.size(0) != input.size(0) ||
      grid.size(-1) != kRank || (mode != 0 && !nearest) || padding < 0 ||
      padding > static_cast<int64_t>(window::Padding::kReflection))
    return kBadArgument;
  if (input.dtype() != grid.dtype()) return kMixedDtypes;
  if (grid.numel() == 0) return kEmpty;
  // Stock's pixel would depend on each of its roundings to the half type.
  if (nearest && input.element_size() == 2) return kDtype;
  if (!window::can_sample(ops::footprint(input))) return kLayout;
  if (is_stock_unsafe && window::has_quick_sums()) return Work(input);
  Work work = windows_of(
      kRank == 3 ? floors<kName + " 3d"> : (nearest ? floors<kName + " nearest"> : floors<kName>),
      input, kRank);
  work.size = static_cast<double>(input.size(1)) * static_cast<double>(grid.numel()) / kRank;
  // The points of a sample are staged together.
  return grid.numel() / grid.size(0) < 4 * loop::kLanes * kRank ? only_when_named(work) : work;
}

template <int kRank>
std::optional<window::Warp> warp_of(const Tensor& input, int64_t mode, int64_t padding,
                                    bool align_corners) {
  const std::optional<bool> fused = input.scalar_type() == at::kDouble
                                        ? stock_fuses<kRank, double>()
                                        : stock_fuses<kRank, float>();
  if (!fused) return std::nullopt;
  return window::Warp{mode != 0, static_cast<window::Padding>(padding), align_corners, *fused};
}

template <int kRank>
struct GridSample {
  static constexpr Traits kTraits{.promise = kNoLessAccurate, .name = "grid_sample"};
  static Work work(const Tensor& input, const Tensor& grid, int64_t mode, int64_t padding,
                   bool /*align_corners*/) {
    // In half types, stock's offsets overflow on all but small images, and it reads out of bounds.
    return sampling_of<kRank, "grid_sample">(input, grid, mode, padding, input.element_size() == 2);
  }
  static Outcome run(Attempt& call, const Tensor& input, const Tensor& grid, auto... options) {
    const std::optional<window::Warp> warp = warp_of<kRank>(input, options...);
    if (!warp) return kInDoubt;
    const Tensor& output = call.make(0, sampled_sizes(input, grid), input.scalar_type());
    return window::sample({*warp, to_read(input), to_read(grid), to_write(output)}) ? kTaken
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
    if (input.element_size() == 2) return kDtype;
    return sampling_of<kRank, "grid_sample_backward">(input, grid, mode, padding,
                                                      can_crash_backwards(kRank, padding));
  }
  static Outcome run(Attempt& call, const Tensor& gradient, const Tensor& input, const Tensor& grid,
                     int64_t mode, int64_t padding, bool align_corners,
                     std::array<bool, 2> wanted) {
    if (gradient.sizes() != IntArrayRef(sampled_sizes(input, grid))) return kBadArgument;
    std::optional<window::Warp> warp = warp_of<kRank>(input, mode, padding, align_corners);
    if (!warp) return kInDoubt;
    warp->takes_all = can_crash_backwards(kRank, padding);
    call.commit();
    if (wanted[0] &&
        !window::can_sample(to_write(call.make(0, input.sizes(), input.scalar_type()))))
      return kLayout;
    call.make(1, grid.sizes(), grid.scalar_type());
    return window::sample_back({*warp, to_read(input), to_read(grid), to_read(gradient)},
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
