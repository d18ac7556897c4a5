// The operators behind interpolate.
#include "mylib/override/aten/windows.h"

namespace mylib::override {
namespace {

using window::Kernel;

// The arguments that follow the sizes.
struct Scaling {
  bool align_corners = false;
  c10::SmallVector<std::optional<double>, 3> factors;

  explicit Scaling(auto... arguments) { (add(arguments), ...); }
  void add(bool align) { align_corners = align; }
  void add(std::optional<double> factor) { factors.push_back(factor); }
};

// Empty where the pixel or the byte depends on which of its kernels stock takes, or on their build.
std::optional<window::Taps> forward_taps(Kernel kernel, window::Resize resize, bool of_bytes) {
  if (is_nearest(kernel)) {
    window::Taps taps = window::resizing(kernel, resize);
    resize.fused = false;
    const bool is_sure = taps == window::resizing(kernel, resize, true) &&
                         (kernel == Kernel::kNearest || taps == window::resizing(kernel, resize));
    return is_sure ? std::optional(std::move(taps)) : std::nullopt;
  }
  if (resize.inputs == resize.outputs && (of_bytes || kernel != Kernel::kCubic))
    return window::sliding(resize.inputs, resize.outputs, {});
  resize.in_float64 = resize.in_float64 || of_bytes;
  window::Taps taps = window::resizing(kernel, resize);
  return of_bytes ? window::in_fixed_point(taps) : std::optional(std::move(taps));
}

window::Taps backward_taps(Kernel kernel, window::Resize resize) {
  if (resize.inputs == resize.outputs && kernel == Kernel::kLinear)
    return window::sliding(resize.inputs, resize.outputs, {});
  resize.fused = kernel != Kernel::kCubic;  // That one of stock's is not compiled for each CPU.
  return window::transposed(window::resizing(kernel, resize, is_nearest(kernel)));
}

Outcome resize(const Tensor& to, const Tensor& from, Kernel kernel, const Scaling& scaling,
               bool backward) {
  // Stock's backward pass then ignores the factors, which its forward pass did not.
  if (backward && kernel == Kernel::kCubic && to.sizes() == from.sizes()) return kInDoubt;
  const bool of_bytes = from.scalar_type() == at::kByte;
  window::Separable problem{
      of_bytes ? window::Rule::kByteSum : window::Rule::kSum, to_write(to), to_read(from), {}, {}};
  if (is_nearest(kernel) && !backward) problem.rule = window::Rule::kPick;
  int64_t dim = 2;
  for (const std::optional<double> factor : scaling.factors) {
    window::Resize side{from.size(dim), to.size(dim), factor, scaling.align_corners,
                        from.scalar_type() == at::kDouble};
    ++dim;
    if (backward) std::swap(side.inputs, side.outputs);
    // Only a direct call of the operator can give a factor that contradicts the sizes.
    if (factor > 0 && !(std::abs((factor.value_or(1) * static_cast<double>(side.inputs)) -
                                 static_cast<double>(side.outputs)) < 2))
      return kBadArgument;
    std::optional<window::Taps> taps =
        backward ? backward_taps(kernel, side) : forward_taps(kernel, side, of_bytes);
    if (!taps) return kInDoubt;
    problem.taps.push_back(*std::move(taps));
  }
  return taken_if_fits(window::run(problem));
}

// `given` is the tensor of the call, and the other side of it has these sizes at its end.
template <Name kName>
Work resize_of(Kernel kernel, const Tensor& given, c10::SymIntArrayRef others, int64_t rank,
               bool backward) {
  if (given.dim() != rank + 2 || std::ssize(others) < rank) return kBadArgument;
  const bool has_bytes = !backward && (is_nearest(kernel) || rank == 2);
  if (given.scalar_type() == at::kByte
          ? !has_bytes
          : !given.is_floating_point() || (is_smooth(kernel) && given.element_size() == 2))
    return kDtype;
  double growth = 1;
  bool keeps_sizes = true;
  at::DimVector larger(given.sizes());
  for (int64_t d = -rank; d < 0; ++d) {
    const int64_t other = others.end()[d].expect_int();
    growth *= static_cast<double>(other) / static_cast<double>(given.size(d));
    keeps_sizes = keeps_sizes && other == given.size(d);
    larger.end()[d] = std::max(given.size(d), other);
  }
  const double size = std::max(growth, 1.0) * static_cast<double>(given.numel());
  if (!(growth > 0 && size < Work::kTooMany)) return kBadArgument;
  if (!has_room_for_tables(larger, rank)) return kLongSide;
  // Stock's time goes by the result of the forward pass, and ours by the larger side.
  const double forward_growth = backward ? 1 / growth : growth;
  const auto by_growth = [&]<Name kKernel>() -> const Floors& {
    if (forward_growth > 1) return floors<kKernel + " to more">;
    const double few = kernel == Kernel::kCubic ? 1.0 / 16 : 1.0 / 4;  // Taps then skip pixels.
    return forward_growth < few ? floors<kKernel + " to far fewer"> : floors<kKernel>;
  };
  const Floors& plain = is_nearest(kernel)
                            ? by_growth.template operator()<kName + " nearest">()
                            : by_growth.template operator()<kName + " linear or cubic">();
  Work work = windows_of(is_smooth(kernel) ? floors<kName + " antialias"> : plain, given, rank);
  work.size = size;
  // Stock reads only the pixels that it needs, and we read whole rows. A long table takes many rows
  // to repay, and most where a pixel is only picked.
  const auto longest = static_cast<double>(std::ranges::max(std::span(larger).last(rank)));
  const bool skips_most = forward_growth < 0.01 && !is_smooth(kernel);
  const bool has_few_rows = longest > loop::kLanes * loop::kLanes &&
                            size < longest * loop::kLanes * (is_nearest(kernel) ? loop::kLanes : 2);
  return skips_most || has_few_rows || keeps_sizes ? only_when_named(work) : work;
}

template <Kernel kKernel>
struct Interpolate {
  static constexpr Traits kTraits{
      .promise = kNoLessAccurate, .dtypes = kNumbers, .name = "interpolate"};
  static Work work(const Tensor& self, c10::SymIntArrayRef sizes, auto... others) {
    return resize_of<"interpolate">(kKernel, self, sizes, std::ssize(Scaling(others...).factors),
                                    false);
  }
  static Outcome run(Attempt& call, const Tensor& self, c10::SymIntArrayRef /*sizes*/,
                     auto... others) {
    return resize(call.results[0], self, kKernel, Scaling(others...), false);
  }
};

template <Kernel kKernel>
struct InterpolateBackward {
  static constexpr Traits kTraits{.promise = kNoLessAccurate, .name = "interpolate_backward"};
  static Work work(const Tensor& gradient, c10::SymIntArrayRef /*outputs*/,
                   c10::SymIntArrayRef inputs, auto... others) {
    return resize_of<"interpolate_backward">(kKernel, gradient, inputs,
                                             std::ssize(Scaling(others...).factors), true);
  }
  static Outcome run(Attempt& call, const Tensor& gradient, c10::SymIntArrayRef /*outputs*/,
                     c10::SymIntArrayRef /*inputs*/, auto... others) {
    return resize(call.results[0], gradient, kKernel, Scaling(others...), true);
  }
};

#define MYLIB_TAKE_OVER_RESIZE(kernel, name)                                        \
  const TakeOver<Interpolate<Kernel::kernel>, op::name, structured_##name> k##name( \
      cpu::name##_symint, cpu::name##_symint_outf);                                 \
  const TakeOver<InterpolateBackward<Kernel::kernel>, op::name##_backward,          \
                 structured_##name##_backward>                                      \
  k##name##_backward(cpu::name##_backward_symint, cpu::name##_backward_symint_outf)

MYLIB_TAKE_OVER_RESIZE(kNearest, upsample_nearest1d);
MYLIB_TAKE_OVER_RESIZE(kNearest, upsample_nearest2d);
MYLIB_TAKE_OVER_RESIZE(kNearest, upsample_nearest3d);
MYLIB_TAKE_OVER_RESIZE(kNearestExact, _upsample_nearest_exact1d);
MYLIB_TAKE_OVER_RESIZE(kNearestExact, _upsample_nearest_exact2d);
MYLIB_TAKE_OVER_RESIZE(kNearestExact, _upsample_nearest_exact3d);
MYLIB_TAKE_OVER_RESIZE(kLinear, upsample_linear1d);
MYLIB_TAKE_OVER_RESIZE(kLinear, upsample_bilinear2d);
MYLIB_TAKE_OVER_RESIZE(kLinear, upsample_trilinear3d);
MYLIB_TAKE_OVER_RESIZE(kCubic, upsample_bicubic2d);
MYLIB_TAKE_OVER_RESIZE(kSmoothLinear, _upsample_bilinear2d_aa);
MYLIB_TAKE_OVER_RESIZE(kSmoothCubic, _upsample_bicubic2d_aa);
#undef MYLIB_TAKE_OVER_RESIZE

}  // namespace
}  // namespace mylib::override
