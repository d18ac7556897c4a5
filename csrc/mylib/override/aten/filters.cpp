// Convolutions of a few channels that read one channel each. oneDNN pads those to a block of
// channels, and so does up to 16 times the work.
#include <ATen/autocast_mode.h>
#include <ATen/native/ConvUtils.h>

#include "mylib/override/declaration.h"
#include "mylib/window/window.h"

namespace mylib::override {
namespace {

struct Convolving {
  const Tensor& input;
  const Tensor& weight;
  c10::SymIntArrayRef stride;
  c10::SymIntArrayRef padding;
  c10::SymIntArrayRef dilation;
  bool transposed;
  c10::SymIntArrayRef output_padding;
  const c10::SymInt& groups;

  Work work(const Floors& of) const {
    if (transposed || weight.dim() < 3 || weight.dim() > 5 || input.dim() != weight.dim() ||
        weight.size(1) != 1 || weight.size(0) >= loop::kLanes || stride.empty() ||
        stride.back() > 2)
      return kNoConcern;
    if (input.dtype() != weight.dtype()) return kMixedDtypes;
    if (weight.numel() == 0) return kEmpty;
    Work work = windows_of(of, input, input.dim() - 2);
    for (const c10::SymInt& each : stride)
      work.size /= std::max(static_cast<double>(each.expect_int()), 1.0);
    return work;
  }

  // Both raise for arguments that stock might refuse.
  std::vector<window::Slide> slides(at::DimVector& output_sizes) const {
    const int64_t rank = input.dim() - 2;
    std::vector<window::Slide> all;
    output_sizes = {input.size(0), weight.size(0)};
    for (int64_t d = 0; d < rank; ++d) {
      const auto of = [&](c10::SymIntArrayRef list, int64_t least) {
        TORCH_CHECK(list.size() == 1 || std::ssize(list) == rank);
        const int64_t value = list[list.size() == 1 ? 0 : d].expect_int();
        TORCH_CHECK(least <= value && value < window::kLongestTaps);
        return value;
      };
      const window::Slide& slide = all.emplace_back(
          window::Slide{weight.size(d + 2), of(stride, 1), of(padding, 0), of(dilation, 1)});
      const int64_t room =
          input.size(d + 2) + (2 * slide.padding) - ((slide.count - 1) * slide.dilation) - 1;
      TORCH_CHECK(room >= 0 && of(output_padding, 0) == 0);
      output_sizes.push_back((room / slide.stride) + 1);
    }
    return all;
  }

  // The format of all the results, which depends on the kernel that stock would take. It runs one
  // dimension as two, on a contiguous input.
  at::MemoryFormat format(const std::optional<Tensor>& bias) const {
    const at::native::ConvBackend backend =
        at::native::select_conv_backend(input, weight, bias, stride, padding, dilation, transposed,
                                        output_padding, groups, std::nullopt);
    if (input.dim() > 3)
      return at::native::_determine_backend_memory_format(input, weight, backend);
    return at::native::_determine_backend_memory_format(
        (input.is_contiguous() ? input : weight).unsqueeze(2), weight.unsqueeze(2), backend);
  }
};

const Tensor& make_in(Attempt& call, size_t k, IntArrayRef sizes, at::ScalarType dtype,
                      at::MemoryFormat format) {
  if (sizes.size() > 3) return call.make(k, sizes, dtype, ops::dense_strides(sizes, format));
  const at::DimVector strides = ops::dense_strides({sizes[0], sizes[1], 1, sizes[2]}, format);
  return call.make(k, sizes, dtype, {strides[0], strides[1], strides[3]});
}

// Autocast is switched off while its operators run, but its blocks are still counted.
bool is_under_autocast() {
  at::autocast::increment_nesting();
  return at::autocast::decrement_nesting() > 0;
}

struct Convolution {
  static constexpr Traits kTraits{
      .promise = kNoLessAccurate, .key = kBelowAutograd, .is_common = true, .name = "convolution"};

  static Convolving of(const Tensor& input, const Tensor& weight, auto stride, auto padding,
                       auto dilation, bool transposed, auto output_padding,
                       const c10::SymInt& groups, auto... /*for_cudnn*/) {
    return {input, weight, stride, padding, dilation, transposed, output_padding, groups};
  }
  static Work work(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
                   const auto&... others) {
    if (input.element_size() == 2 && is_under_autocast()) return kNoConcern;
    const Work work = of(input, weight, others...).work(floors<"convolution">);
    const Tensor* added = as_input(bias);
    return work.outcome == kTaken && added != nullptr && added->dtype() != input.dtype()
               ? kMixedDtypes
               : work;
  }
  static Outcome run(Attempt& call, const Tensor& input, const Tensor& weight,
                     const std::optional<Tensor>& bias, const auto&... others) {
    const Convolving convolving = of(input, weight, others...);
    at::DimVector sizes;
    std::vector<window::Slide> slides = convolving.slides(sizes);
    const Tensor& output = make_in(call, 0, sizes, input.scalar_type(), convolving.format(bias));
    const Tensor added = bias.value_or(Tensor());
    return window::filter({to_read(input), to_read(weight), to_read(added), to_write(output),
                           std::move(slides)})
               ? kTaken
               : kWideWindow;
  }
};
const TakeOver<Convolution, op::_convolution> kConvolution(below::_convolution_symint);

struct ConvolutionBackward {
  static constexpr Traits kTraits{.promise = kNoLessAccurate,
                                  .key = kBelowAutograd,
                                  .is_common = true,
                                  .name = "convolution_backward"};
  using Wanted = std::array<bool, 3>;  // The gradients of the input, the weight and the bias.

  static Work work(const Tensor& gradient, const Tensor& input, const Tensor& weight,
                   at::OptionalSymIntArrayRef /*bias_sizes*/, auto stride, auto padding,
                   auto dilation, bool transposed, auto output_padding, const c10::SymInt& groups,
                   Wanted wanted) {
    // Nothing tells whether a half type came from autocast, whose block has ended by now.
    if (input.element_size() == 2 || gradient.dtype() != input.dtype()) return kNoConcern;
    const Convolving convolving{input,    weight,     stride,         padding,
                                dilation, transposed, output_padding, groups};
    return convolving.work(wanted[1] ? floors<"convolution_backward to weights">
                                     : floors<"convolution_backward">);
  }
  static Outcome run(Attempt& call, const Tensor& gradient, const Tensor& input,
                     const Tensor& weight, at::OptionalSymIntArrayRef /*bias_sizes*/, auto stride,
                     auto padding, auto dilation, bool transposed, auto output_padding,
                     const c10::SymInt& groups, Wanted wanted) {
    const Convolving convolving{input,    weight,     stride,         padding,
                                dilation, transposed, output_padding, groups};
    at::DimVector sizes;
    window::Filter problem{
        to_read(input), to_read(weight), {}, to_read(gradient), convolving.slides(sizes)};
    TORCH_CHECK(gradient.sizes() == IntArrayRef(sizes));
    const at::MemoryFormat format = convolving.format(std::nullopt);
    call.commit();
    if (wanted[0]) {
      window::Filter back = problem;
      back.input = to_write(make_in(call, 0, input.sizes(), input.scalar_type(), format));
      if (!window::filter_back_to_input(back)) return kWideWindow;
    }
    if (wanted[1]) make_in(call, 1, weight.sizes(), weight.scalar_type(), format);
    if (wanted[2]) call.make(2, weight.size(0), weight.scalar_type());
    window::filter_back_to_parameters(problem, to_write(call.results[1]),
                                      to_write(call.results[2]));
    return kTaken;
  }
};
const TakeOver<ConvolutionBackward, op::convolution_backward> kConvolutionBackward(
    below::convolution_backward_symint);

}  // namespace
}  // namespace mylib::override
