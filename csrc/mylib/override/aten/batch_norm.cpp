// Batch norm in training, and so instance norm. The sums over each channel are those of reduce/, in
// float64, and one pass of map/ then applies them.
#include <cfloat>
#include <cmath>

#include "mylib/override/aten/formula.h"
#include "mylib/reduce/reduce.h"

namespace mylib::override {
namespace {

using PerChannel = std::vector<double>;

class Channels {
 public:
  explicit Channels(const Tensor& x) : x_(x), sizes_(x.dim(), 1), strides_(x.dim(), 1) {
    sizes_[1] = x.size(1);
  }

  size_t count() const { return sizes_[1]; }
  double elements() const { return static_cast<double>(x_.numel()) / static_cast<double>(count()); }

  // It broadcasts to the input.
  Array array(const PerChannel& values) const {
    return {values.data(), Type::kF64, sizes_, strides_};
  }

  reduce::Problem sums(const Tensor& a, const Tensor& b, PerChannel& first,
                       PerChannel* second = nullptr) const {
    return {x_.sizes(),
            ~only(1),
            {to_read(a), to_read(b)},
            {array(first), second != nullptr ? array(*second) : Array()},
            {},
            true};
  }

  PerChannel read(const MaybeTensor& x, double otherwise) const {
    return as_input(x) == nullptr ? PerChannel(count(), otherwise) : ops::as_doubles(*as_input(x));
  }
  static void write(const Tensor& to, const PerChannel& values) {
    constexpr int64_t kStride = 1;
    copy::copy_as({to_write(to), Array(values.data(), Type::kF64, to.sizes(), {&kStride, 1})});
  }

  // In a program's working type, which the values are then rounded to.
  Value give_to(Formula& f, PerChannel& values) {
    if (f.working_type() == Type::kF64) return f.read(array(values));
    const auto& floats = narrowed_.emplace_back(values.begin(), values.end());
    std::ranges::copy(floats, values.begin());
    return f.read({floats.data(), Type::kF32, sizes_, strides_});
  }

  // (x - mean) factor + bias. What the mean loses in its rounding goes into the bias.
  Value normalized(Formula& f, const PerChannel& mean, PerChannel& factor, PerChannel& bias) {
    centre_ = mean;
    const Value centre = give_to(f, centre_);
    for (size_t c = 0; c < count(); ++c) {
      if (std::isfinite(centre_[c]) && centre_[c] != mean[c])
        bias[c] += (centre_[c] - mean[c]) * factor[c];
    }
    return f(Function::kNormalize, {f.of(x_), centre, give_to(f, factor), give_to(f, bias)});
  }

 private:
  const Tensor& x_;
  at::DimVector sizes_;
  at::DimVector strides_;
  PerChannel centre_;
  std::vector<std::vector<float>> narrowed_;
};

// The format in which a tensor is dense, if any.
std::optional<at::MemoryFormat> dense_format(const Tensor& x) {
  using enum at::MemoryFormat;
  for (const at::MemoryFormat format : {Contiguous, ChannelsLast3d, ChannelsLast}) {
    if (x.is_contiguous(format)) return format;
  }
  return std::nullopt;
}

// The dtype of the vectors with an entry for each channel: the input's, or float32 for a half type.
// Empty if they are not all such vectors.
std::optional<at::ScalarType> dtype_of_vectors(const Tensor& x,
                                               std::initializer_list<const Tensor*> vectors) {
  if (x.dim() < 2 || x.numel() <= x.size(1)) return std::nullopt;
  std::optional<at::ScalarType> dtype;
  for (const Tensor* each : vectors) {
    if (each == nullptr) continue;
    if (each->sizes() != IntArrayRef(x.size(1)) || !each->is_contiguous() ||
        dtype.value_or(each->scalar_type()) != each->scalar_type())
      return std::nullopt;
    dtype = each->scalar_type();
  }
  if (dtype == at::kFloat && at::isReducedFloatingType(x.scalar_type())) return dtype;
  return dtype.value_or(x.scalar_type()) == x.scalar_type() ? std::optional(x.scalar_type())
                                                            : std::nullopt;
}

// Where channels are interleaved, stock adds in float32, which loses digits over so many elements.
// We take those calls at any speed.
Work of_channels(const Floors& of, const Tensor& x, const Tensor* gradient = nullptr) {
  constexpr int64_t kLongSum = int64_t{1} << 22;
  constexpr int64_t kManyChannels = 16384;
  constexpr int64_t kManyElements = 512;
  // We keep several float64 for each channel, which must be little memory beside the input.
  if (x.size(1) > kManyChannels && x.numel() / x.size(1) < kManyElements) return kTooLarge;
  Work work = with_fma({of, loop::kind_of_reduction, {&x, gradient}, ~only(1)});
  if (x.dtype() != at::kDouble && x.stride(1) == 1 && x.numel() / x.size(1) > kLongSum)
    work.floors = nullptr;
  return work;
}

struct BatchNorm {
  static constexpr Traits kTraits{
      .promise = kNoLessAccurate, .is_common = true, .name = "batch_norm"};

  static Work work(const Tensor& x, const MaybeTensor& weight, const MaybeTensor& bias,
                   const MaybeTensor& running_mean, const MaybeTensor& running_var, bool training,
                   double /*momentum*/, double eps) {
    if (!training) return kNoConcern;
    const bool has_both = (as_input(running_mean) == nullptr) == (as_input(running_var) == nullptr);
    if (!has_both || !(eps >= 0) ||
        !dtype_of_vectors(
            x, {as_input(weight), as_input(bias), as_input(running_mean), as_input(running_var)}))
      return kBadArgument;
    return of_channels(floors<"batch_norm">, x);
  }

  static Outcome run(Attempt& call, const Tensor& x, const MaybeTensor& weight,
                     const MaybeTensor& bias, const MaybeTensor& running_mean,
                     const MaybeTensor& running_var, bool /*training*/, double momentum,
                     double eps) {
    const at::ScalarType dtype =
        dtype_of_vectors(x, {as_input(weight), as_input(bias), as_input(running_mean)})
            .value_or(x.scalar_type());
    const at::MemoryFormat format = dense_format(x).value_or(x.suggest_memory_format());
    Formula f(call.make(0, x.sizes(), x.scalar_type(), ops::dense_strides(x.sizes(), format)));
    call.make(1, x.size(1), dtype);
    call.make(2, x.size(1), dtype);

    Channels channels(x);
    PerChannel mean(channels.count());
    PerChannel variance(channels.count());
    reduce::variance(channels.sums(x, {}, variance, &mean), 0);
    // With an infinity or an overflow, what comes out is a matter of stock's order of steps.
    const double greatest = x.dtype() == at::kDouble ? DBL_MAX : FLT_MAX / channels.elements();
    if (!std::ranges::all_of(variance, [&](double each) { return each <= greatest; }))
      return kNotFinite;

    PerChannel factor = channels.read(weight, 1);
    PerChannel shift = channels.read(bias, 0);
    PerChannel inverse(channels.count());
    for (size_t c = 0; c < channels.count(); ++c) {
      inverse[c] = variance[c] == 0 && eps == 0 ? 0 : 1 / std::sqrt(variance[c] + eps);
      factor[c] *= inverse[c];
    }
    f.give(channels.normalized(f, mean, factor, shift));
    Channels::write(call.results[1], mean);
    Channels::write(call.results[2], inverse);

    const auto update = [&](const MaybeTensor& running, const PerChannel& latest,
                            double weight_of_latest) {
      if (as_input(running) == nullptr) return;
      PerChannel values = channels.read(running, 0);
      for (size_t c = 0; c < values.size(); ++c)
        values[c] = (weight_of_latest * latest[c]) + ((1 - momentum) * values[c]);
      Channels::write(*as_input(running), values);
    };
    update(running_mean, mean, momentum);
    update(running_var, variance, momentum * channels.elements() / (channels.elements() - 1));
    return kTaken;
  }
};
const TakeOver<BatchNorm, op::native_batch_norm> kBatchNorm(cpu::native_batch_norm);

struct BatchNormBackward {
  static constexpr Traits kTraits{
      .promise = kNoLessAccurate, .is_common = true, .name = "batch_norm_backward"};
  using Wanted = std::array<bool, 3>;

  static Work work(const Tensor& gradient, const Tensor& x, const MaybeTensor& weight,
                   const MaybeTensor& running_mean, const MaybeTensor& running_var,
                   const MaybeTensor& mean, const MaybeTensor& inverse, bool training,
                   double /*eps*/, Wanted /*wanted*/) {
    if (!training) return kNoConcern;
    // The sum of gradient (x - mean) is a difference of two sums, which needs digits to spare.
    if (x.dtype() == at::kDouble) return kDtype;
    if (gradient.sizes() != x.sizes() || as_input(mean) == nullptr ||
        as_input(inverse) == nullptr ||
        !dtype_of_vectors(x, {as_input(weight), as_input(running_mean), as_input(running_var),
                              as_input(mean), as_input(inverse)}))
      return kBadArgument;
    return of_channels(floors<"batch_norm_backward">, x, &gradient);
  }

  static Outcome run(Attempt& call, const Tensor& gradient, const Tensor& x,
                     const MaybeTensor& weight, const MaybeTensor& /*running_mean*/,
                     const MaybeTensor& /*running_var*/, const MaybeTensor& saved_mean,
                     const MaybeTensor& saved_inverse, bool /*training*/, double /*eps*/,
                     Wanted wanted) {
    call.commit();
    Channels channels(x);
    PerChannel sum(channels.count());
    PerChannel of_weight(channels.count());
    reduce::sum(channels.sums(gradient, {}, sum));
    reduce::dot(channels.sums(gradient, x, of_weight));
    if (!std::ranges::all_of(of_weight, [](double each) { return std::isfinite(each); }))
      return kNotFinite;

    const PerChannel mean = channels.read(saved_mean, 0);
    const PerChannel inverse = channels.read(saved_inverse, 0);
    PerChannel factor = channels.read(weight, 1);
    PerChannel slope(channels.count());
    PerChannel shift(channels.count());
    for (size_t c = 0; c < channels.count(); ++c) {
      of_weight[c] = (of_weight[c] - (mean[c] * sum[c])) * inverse[c];
      slope[c] = of_weight[c] * inverse[c] / channels.elements();
      shift[c] = sum[c] / channels.elements();
      factor[c] *= inverse[c];
    }
    if (wanted[0]) {
      const bool lie_alike =
          dense_format(gradient) && x.suggest_memory_format() == gradient.suggest_memory_format();
      const auto format =
          (lie_alike ? dense_format(x) : std::nullopt).value_or(x.suggest_memory_format());
      Formula f(call.make(0, x.sizes(), x.scalar_type(), ops::dense_strides(x.sizes(), format)));
      const Value explained = channels.normalized(f, mean, slope, shift);
      f.give(f(Function::kNormalize,
               {f.of(gradient), explained, channels.give_to(f, factor), f.parameter(0)}));
    }
    const at::ScalarType dtype = as_input(saved_mean)->scalar_type();
    if (wanted[1]) Channels::write(call.make(1, x.size(1), dtype), of_weight);
    if (wanted[2]) Channels::write(call.make(2, x.size(1), dtype), sum);
    return kTaken;
  }
};
const TakeOver<BatchNormBackward, op::native_batch_norm_backward> kBatchNormBackward(
    cpu::native_batch_norm_backward);

}  // namespace
}  // namespace mylib::override
