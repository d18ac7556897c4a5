// Softmax and log_softmax, with their backward passes.
#include "mylib/map/map.h"
#include "mylib/override/declaration.h"

namespace mylib::override {
namespace {

using map::LineRule;

template <LineRule kRule, Name kName>
struct OfLines {
  static constexpr Traits kTraits{
      .promise = kNoLessAccurate, .is_common = true, .name = kName.text};

  static map::Lines lines_of(const Tensor& x, int64_t dim) {
    const DimSet along = x.dim() == 0 ? 1 : dims_of(x, dim);
    return {kRule,
            ops::type_of(x),
            {},
            nullptr,
            count_in(x.sizes(), along - 1),
            count_in(x.sizes(), along),
            count_in(x.sizes(), ~((2 * along) - 1))};
  }

  static Work work(const Tensor& x, int64_t dim, bool half_to_float) {
    return half_to_float ? kBadArgument : with_fma(along(floors<kName>, x, dim));
  }
  static Work work(const Tensor& gradient, const Tensor& y, int64_t dim, at::ScalarType dtype) {
    if (gradient.sizes() != y.sizes()) return kBroadcast;
    if (gradient.dtype() != y.dtype() || dtype != y.scalar_type()) return kMixedDtypes;
    // Stock is ten times slower on a row that does not fill its vector, which has at least 8
    // floats.
    const bool is_tiny = count_in(y.sizes(), dims_of(y, dim)) < 8;
    return with_fma(along(is_tiny ? floors<kName + ", tiny"> : floors<kName>, y, dim));
  }

  static Outcome run(Attempt& call, const Tensor& x, int64_t dim, bool /*half_to_float*/) {
    return normalize(call.results[0], x, {}, dim);
  }
  static Outcome run(Attempt& call, const Tensor& gradient, const Tensor& y, int64_t dim,
                     at::ScalarType /*dtype*/) {
    return normalize(call.results[0], gradient, y, dim);
  }

  // As in stock, an input that is not contiguous is copied first.
  static Outcome normalize(const Tensor& result, const Tensor& first, const Tensor& second,
                           int64_t dim) {
    map::Lines lines = lines_of(first, dim);
    if (!result.is_contiguous()) return kLayout;
    if (!map::can_normalize(lines)) return kLongSide;
    const std::array inputs{first.contiguous(), second.defined() ? second.contiguous() : second};
    lines.in = {to_read(inputs[0]).data, to_read(inputs[1]).data};
    lines.out = to_write(result).data;
    map::normalize(lines);
    return kTaken;
  }
};
const TakeOver<OfLines<LineRule::kSoftmax, "softmax">, op::_softmax, structured__softmax> kSoftmax(
    cpu::_softmax, cpu::_softmax_outf);
const TakeOver<OfLines<LineRule::kLogSoftmax, "log_softmax">, op::_log_softmax,
               structured__log_softmax>
    kLogSoftmax(cpu::_log_softmax, cpu::_log_softmax_outf);
const TakeOver<OfLines<LineRule::kSoftmaxGradient, "softmax_backward">, op::_softmax_backward_data,
               structured__softmax_backward_data>
    kSoftmaxBackward(cpu::_softmax_backward_data, cpu::_softmax_backward_data_outf);
const TakeOver<OfLines<LineRule::kLogSoftmaxGradient, "log_softmax_backward">,
               op::_log_softmax_backward_data, structured__log_softmax_backward_data>
    kLogSoftmaxBackward(cpu::_log_softmax_backward_data, cpu::_log_softmax_backward_data_outf);

}  // namespace
}  // namespace mylib::override
