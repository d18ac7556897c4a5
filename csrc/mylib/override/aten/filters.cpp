// Convolutions of a few channels that read one channel each. oneDNN pads those to a block of
// channels, and so does up to 16 times the work.
#include <ATen/autocast_mode.h>
#include <ATen/native/ConvUtils.h>

#include "mylib/override/aten/windows.h"

namespace mylib::override {
namespace {

using at::native::ConvBackend;

// The arguments that a convolution shares with its backward pass.
struct Convolving {
  const Tensor& input;
  const Tensor& weight;
  c10::SymIntArrayRef stride;
  c10::SymIntArrayRef padding;
  c10::SymIntArrayRef dilation;
  bool transposed;
  c10::SymIntArrayRef output_padding;
  const c10::SymInt& groups;

  template <Name kName>
  Work work() const {
    constexpr int64_t kFewChannels = 4;
    if (transposed || weight.dim() < 3 || weight.dim() > 5 || input.dim() != weight.dim() ||
        weight.size(1) != 1 || weight.size(0) >= loop::kLanes || stride.empty() ||
        stride.back() > 2)
      return kNoConcern;
    // With more channels and many taps, oneDNN's padding costs less than our unaligned loads.
    const bool are_few = weight.size(0) <= kFewChannels;
    if (!are_few && weight.numel() > weight.size(0) * loop::kLanes) return kNoConcern;
    if (input.dtype() != weight.dtype()) return kMixedDtypes;
    if (weight.numel() == 0) return kEmpty;
    if (weight.numel() > window::kLongestSlide) return kWideWindow;
    Work work = windows_of(are_few ? floors<kName> : floors<kName + " of more channels">, input,
                           input.dim() - 2);
    for (const c10::SymInt& each : stride)
      work.size /= std::max(static_cast<double>(each.expect_int()), 1.0);
    // The lanes of a vector are the results of a row.
    const int64_t row = input.size(-1);
    return 2 * row < loop::kLanes || 2 * weight.size(-1) > row + 1 ? only_when_named(work) : work;
  }

  // This and the next raise for arguments that stock might refuse.
  std::vector<window::Slide> slides(at::DimVector& output_sizes) const {
    const int64_t rank = input.dim() - 2;
    std::vector<window::Slide> all;
    output_sizes = {input.size(0), weight.size(0)};
    for (int64_t d = 0; d < rank; ++d) {
      const auto of = [&](c10::SymIntArrayRef list, int64_t least) {
        return entry_of(ops::for_meta(list), d, rank, least);
      };
      all.push_back({weight.size(d + 2), of(stride, 1), of(padding, 0), of(dilation, 1)});
      const window::Slide& slide = all.back();
      const int64_t starts =
          input.size(d + 2) + (2 * slide.padding) - ((slide.count - 1) * slide.dilation);
      TORCH_CHECK(starts > 0 && of(output_padding, 0) == 0);
      output_sizes.push_back(((starts - 1) / slide.stride) + 1);
    }
    return all;
  }

  ConvBackend backend(const MaybeTensor& bias) const {
    return at::native::select_conv_backend(input, weight, bias, stride, padding, dilation,
                                           transposed, output_padding, groups, std::nullopt);
  }

  // Stock runs one dimension as two, on a contiguous input.
  at::MemoryFormat format(ConvBackend kernel) const {
    if (input.dim() > 3) return at::native::_determine_backend_memory_format(input, weight, kernel);
    const Tensor& deciding = input.is_contiguous() ? input : weight;
    return at::native::_determine_backend_memory_format(deciding.unsqueeze(2), weight.unsqueeze(2),
                                                        kernel);
  }

  // Whether stock runs each group by itself, and joins their results with cat.
  bool joins(ConvBackend kernel) const { return kernel != ConvBackend::Mkldnn && groups > 1; }

  // With the strides that this kernel of stock's would give it.
  const Tensor& make(Attempt& call, size_t k, IntArrayRef sizes, ConvBackend kernel) const {
    const bool is_flat = sizes.size() == 3;
    const std::vector<int64_t> all =
        is_flat ? std::vector<int64_t>{sizes[0], sizes[1], 1, sizes[2]} : sizes.vec();
    at::MemoryFormat chosen = format(kernel);
    if (joins(kernel) && chosen != at::MemoryFormat::Contiguous) {
      std::vector<int64_t> group = all;
      group[1] /= groups.expect_int();
      chosen = ops::format_of(group, ops::dense_strides(group, chosen));
    }
    at::DimVector strides = ops::dense_strides(all, chosen);
    if (is_flat) strides.erase(strides.begin() + 2);
    return call.make(k, sizes, input.scalar_type(), strides);
  }
};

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
  static Work work(const Tensor& input, const Tensor& weight, const MaybeTensor& bias,
                   const auto&... others) {
    if (input.element_size() == 2 && is_under_autocast()) return kNoConcern;
    const Work work = of(input, weight, others...).template work<"convolution">();
    const Tensor* added = as_input(bias);
    const bool is_mixed = added != nullptr && added->dtype() != input.dtype();
    return work.outcome == kTaken && is_mixed ? kMixedDtypes : work;
  }
  static Outcome run(Attempt& call, const Tensor& input, const Tensor& weight,
                     const MaybeTensor& bias, const auto&... others) {
    const Convolving convolving = of(input, weight, others...);
    at::DimVector sizes;
    std::vector<window::Slide> slides = convolving.slides(sizes);
    const Tensor& output = convolving.make(call, 0, sizes, convolving.backend(bias));
    const Tensor added = bias.value_or(Tensor());
    return taken_if_fits(window::filter(
        {to_read(input), to_read(weight), to_read(added), to_write(output), std::move(slides)}));
  }
};
const TakeOver<Convolution, op::_convolution> kConvolution(below::_convolution_symint);

struct ConvolutionBackward {
  static constexpr Traits kTraits{.promise = kNoLessAccurate,
                                  .key = kBelowAutograd,
                                  .is_common = true,
                                  .name = "convolution_backward"};

  // The last argument: the gradients of the input, the weight and the bias.
  static std::array<bool, 3> wanted_by(const auto&... arguments) {
    return std::get<sizeof...(arguments) - 1>(std::tie(arguments...));
  }

  static Work work(const Tensor& gradient, const Tensor& input, const Tensor& weight,
                   at::OptionalSymIntArrayRef /*bias_sizes*/, const auto&... others) {
    // Nothing tells whether a half type came from autocast, whose block has ended by now.
    if (input.element_size() == 2 || gradient.dtype() != input.dtype()) return kNoConcern;
    const Convolving convolving = Convolution::of(input, weight, others...);
    if (!wanted_by(others...)[1]) return convolving.work<"convolution_backward">();
    Work work = convolving.work<"convolution_backward to weights">();
    // Each tap is a reduction of its own, which has to repay its start.
    if (work.outcome == kTaken)
      work.size = static_cast<double>(gradient.numel() * weight.size(0)) /
                  static_cast<double>(weight.numel());
    return work;
  }
  static Outcome run(Attempt& call, const Tensor& gradient, const Tensor& input,
                     const Tensor& weight, at::OptionalSymIntArrayRef /*bias_sizes*/,
                     const auto&... others) {
    const Convolving convolving = Convolution::of(input, weight, others...);
    const auto [of_input, of_weight, of_bias] = wanted_by(others...);
    at::DimVector sizes;
    const window::Filter problem{
        to_read(input), to_read(weight), {}, to_read(gradient), convolving.slides(sizes)};
    TORCH_CHECK(gradient.sizes() == IntArrayRef(sizes));
    const ConvBackend backend = convolving.backend(std::nullopt);
    if (of_weight && convolving.joins(backend) &&
        convolving.format(backend) != at::MemoryFormat::Contiguous)
      return kLayout;
    call.commit();
    if (of_input) {
      window::Filter back = problem;
      back.input = to_write(convolving.make(call, 0, input.sizes(), backend));
      if (!window::filter_back_to_input(back)) return kWideWindow;
    }
    if (of_weight) convolving.make(call, 1, weight.sizes(), backend);
    if (of_bias) call.make(2, weight.size(0), weight.scalar_type());
    window::filter_back_to_parameters(problem, to_write(call.results[1]),
                                      to_write(call.results[2]));
    return kTaken;
  }
};
const TakeOver<ConvolutionBackward, op::convolution_backward> kConvolutionBackward(
    below::convolution_backward_symint);

}  // namespace
}  // namespace mylib::override
