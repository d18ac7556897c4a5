// Max and average pooling. The backward pass of a max pool stays stock's, which runs at the speed
// of memory.
#include <ATen/native/Pool.h>

#include "mylib/override/aten/windows.h"

namespace mylib::override {
namespace {

// The arguments of a pool over the last `rank` dimensions.
struct Pool {
  int64_t rank;
  IntArrayRef kernel;
  IntArrayRef stride;
  IntArrayRef padding;
  IntArrayRef dilation;
  bool ceil_mode;

  // Calls visit(inputs, outputs, slide) for each of those. Raises for any that stock might refuse.
  void for_each_side(const Tensor& self, const auto& visit) const {
    TORCH_CHECK(self.dim() == rank + 1 || self.dim() == rank + 2);
    for (int64_t d = 0; d < rank; ++d) {
      const auto of = [&](IntArrayRef list, int64_t least) {
        return entry_of(list, d, rank, least);
      };
      const window::Slide slide{of(kernel, 1), of(stride.empty() ? kernel : stride, 1),
                                of(padding, 0), of(dilation, 1)};
      const int64_t inputs = self.size(d - rank);
      const int64_t outputs =
          at::native::pooling_output_shape_pad_lr(inputs, slide.count, slide.padding, slide.padding,
                                                  slide.stride, slide.dilation, ceil_mode);
      TORCH_CHECK(outputs > 0 && 2 * slide.padding <= slide.count);
      // Otherwise a window could step over all of the input.
      TORCH_CHECK(slide.padding == 0 || slide.dilation <= inputs);
      visit(inputs, outputs, slide);
    }
  }
};

// Stock reads only the elements that are in a window, and we read whole rows.
Work pool_of(const Floors& of, const Tensor& self, int rank, IntArrayRef kernel,
             IntArrayRef stride) {
  const Work work = windows_of(of, self, rank);
  const bool skips_most = !kernel.empty() && !stride.empty() && stride.back() / 3 >= kernel.back();
  return skips_most ? only_when_named(work) : work;
}

template <int kRank, bool kIndices>
struct MaxPool {
  static constexpr Traits kTraits{.dtypes = kNumbers,
                                  .key = kIndices ? kCpu : kAboveAutograd,
                                  .reads_bits = true,
                                  .name = "max_pool"};

  static Work work(const Tensor& self, IntArrayRef kernel, IntArrayRef stride, auto... /*others*/) {
    if (self.scalar_type() == at::kLong || (kRank == 1 && !self.is_floating_point())) return kDtype;
    if (kRank == 1) return pool_of(floors<"max_pool1d">, self, kRank, kernel, stride);
    return pool_of(kIndices ? floors<"max_pool with indices"> : floors<"max_pool">, self, kRank,
                   kernel, stride);
  }

  // With interleaved channels, stock refuses planes that a narrow integer cannot count. In three
  // dimensions it has other strides if there is no batch, and other indices for a window of -inf.
  static bool has_odd_kernel(const Tensor& self) {
    if (kRank == 3 && self.dim() == 4) return self.stride(0) == 1;
    const bool is_odd =
        (self.element_size() <= 2 && !self.is_floating_point()) || (kRank == 3 && kIndices);
    return is_odd && self.suggest_memory_format() != at::MemoryFormat::Contiguous;
  }

  static Outcome run(Attempt& call, const Tensor& self, auto... arguments) {
    std::vector<window::Taps> taps;
    at::DimVector sizes(self.sizes().slice(0, std::max<int64_t>(self.dim() - kRank, 0)));
    Pool{kRank, arguments...}.for_each_side(self, [&](int64_t inputs, int64_t outputs, auto slide) {
      taps.push_back(window::sliding(inputs, outputs, slide));
      sizes.push_back(outputs);
    });
    const at::MemoryFormat format = self.suggest_memory_format();
    TORCH_CHECK(format == at::MemoryFormat::Contiguous || self.dim() == kRank + 2);
    if (has_odd_kernel(self)) return kLayout;
    if (kIndices && count_in(self.sizes().slice(self.dim() - kRank), ~DimSet{0}) > INT32_MAX)
      return kWideWindow;
    const at::DimVector strides = ops::dense_strides(sizes, format);
    for (const Tensor& out : call.results) {  // In three dimensions, stock gives `out` new strides.
      if (kRank == 3 && out.defined() && out.numel() > 0 && out.strides() != IntArrayRef(strides))
        return kLayout;
    }
    call.make(0, sizes, self.scalar_type(), strides);
    if (kIndices) call.make(1, sizes, at::kLong, strides);
    return taken_if_fits(window::run({window::Rule::kMaximum, to_write(call.results[0]),
                                      to_read(self), std::move(taps), to_write(call.results[1])}));
  }
};
const TakeOver<MaxPool<2, true>, op::max_pool2d_with_indices> kMaxPool2dWithIndices(
    cpu::max_pool2d_with_indices, cpu::max_pool2d_with_indices_outf);
const TakeOver<MaxPool<3, true>, op::max_pool3d_with_indices> kMaxPool3dWithIndices(
    cpu::max_pool3d_with_indices, cpu::max_pool3d_with_indices_outf);
// Stock computes the indices even where no gradient needs them.
const TakeOver<MaxPool<1, false>, op::max_pool1d> kMaxPool1d(above::max_pool1d);
const TakeOver<MaxPool<2, false>, op::max_pool2d> kMaxPool2d(above::max_pool2d);
const TakeOver<MaxPool<3, false>, op::max_pool3d> kMaxPool3d(above::max_pool3d);

// From `from` to the result. `self` is the input of the forward pass.
template <int kRank, bool kBackward>
Outcome average(const Attempt& call, const Tensor& from, const Tensor& self, IntArrayRef kernel,
                IntArrayRef stride, IntArrayRef padding, bool ceil_mode, bool count_include_pad,
                std::optional<int64_t> divisor) {
  window::Separable problem{window::Rule::kSum, to_write(call.results[0]), to_read(from), {}, {}};
  constexpr std::array<int64_t, 1> kNoDilation{1};
  const Pool pool{kRank, kernel, stride, padding, kNoDilation, ceil_mode};
  pool.for_each_side(self, [&](int64_t inputs, int64_t outputs, const window::Slide& slide) {
    const int64_t margin = count_include_pad ? slide.padding : 0;
    const window::Span counted{-margin, inputs + (2 * margin)};
    window::Taps taps =
        window::sliding(inputs, outputs, slide, divisor ? std::nullopt : std::optional(counted));
    problem.taps.push_back(kBackward ? window::transposed(taps) : std::move(taps));
    problem.divisor *= static_cast<double>(slide.count);
  });
  if (divisor) problem.divisor = static_cast<double>(*divisor);
  return taken_if_fits(window::run(problem));
}

// Stock has no half types in three dimensions. Its checks allow numbers that our tables do not.
Work average_of(const Floors& of, const Tensor& self, int rank, IntArrayRef kernel,
                IntArrayRef stride) {
  if (rank == 3 && self.element_size() == 2) return kDtype;
  const auto is_long = [](int64_t length) { return length >= window::kLongestSlide; };
  if (std::ranges::any_of(kernel, is_long) || std::ranges::any_of(stride, is_long))
    return kWideWindow;
  return pool_of(of, self, rank, kernel, stride);
}

template <int kRank>
struct AvgPool {
  static constexpr Traits kTraits{.promise = kNoLessAccurate, .name = "avg_pool"};
  static Work work(const Tensor& self, IntArrayRef kernel, IntArrayRef stride, auto... /*others*/) {
    return average_of(floors<"avg_pool">, self, kRank, kernel, stride);
  }
  static Outcome run(Attempt& call, const Tensor& self, auto... arguments) {
    return average<kRank, false>(call, self, self, arguments...);
  }
};
const TakeOver<AvgPool<2>, op::avg_pool2d, structured_avg_pool2d> kAvgPool2d(cpu::avg_pool2d,
                                                                             cpu::avg_pool2d_outf);
const TakeOver<AvgPool<3>, op::avg_pool3d, structured_avg_pool3d> kAvgPool3d(cpu::avg_pool3d,
                                                                             cpu::avg_pool3d_outf);

template <int kRank>
struct AvgPoolBackward {
  static constexpr Traits kTraits{.promise = kNoLessAccurate, .name = "avg_pool_backward"};
  static Work work(const Tensor& gradient, const Tensor& self, IntArrayRef kernel,
                   IntArrayRef stride, auto... /*others*/) {
    if (gradient.dtype() != self.dtype()) return kMixedDtypes;
    if (gradient.dim() != self.dim()) return kBadArgument;
    if (self.dim() > kRank && !has_room_for_tables(self.sizes(), kRank)) return kLongSide;
    return average_of(floors<"avg_pool_backward">, self, kRank, kernel, stride);
  }
  static Outcome run(Attempt& call, const Tensor& gradient, const Tensor& self, auto... arguments) {
    if (gradient.size(0) != self.size(0)) return kBadArgument;  // Stock does not look.
    return average<kRank, true>(call, gradient, self, arguments...);
  }
};
const TakeOver<AvgPoolBackward<2>, op::avg_pool2d_backward, structured_avg_pool2d_backward>
    kAvgPool2dBackward(cpu::avg_pool2d_backward, cpu::avg_pool2d_backward_outf);
const TakeOver<AvgPoolBackward<3>, op::avg_pool3d_backward, structured_avg_pool3d_backward>
    kAvgPool3dBackward(cpu::avg_pool3d_backward, cpu::avg_pool3d_backward_outf);

}  // namespace
}  // namespace mylib::override
