#include "mylib/copy/copy.h"

#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/where.h>

#include "mylib/ops/copy/batch.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

const Reads<std::vector<double>> kMean{"mean"};
const Reads<std::vector<double>> kStd{"std"};
constexpr Reads<at::MemoryFormat> kFormat{"memory_format", at::MemoryFormat::Preserve};

struct MirrorNormalize : Operator {
  MirrorNormalize()
      : Operator(
            "mylib::mirror_normalize(Tensor self, float[] mean, float[] std, Tensor? mask=None, *, "
            "ScalarType? dtype=None, MemoryFormat? memory_format=None) -> Tensor") {}

  // Returns the layout of the result.
  at::MemoryFormat check(const Call& call) const {
    const at::Tensor& self = call.self;
    check_strided(self, "self");
    TORCH_CHECK(self.dim() == 4, name(), ": self must be N x C x H x W, got shape ",
                self.sym_sizes());
    TORCH_CHECK_NOT_IMPLEMENTED(engine_type(self.scalar_type()), name(), ": self has dtype ",
                                self.scalar_type(), ", which is not supported");
    TORCH_CHECK(engine_type(dtype(call)) && at::isFloatingType(dtype(call)), name(),
                ": dtype must be Float, Double, Half or BFloat16, got ", dtype(call));
    const std::vector<double> deviations = kStd(call);
    for (const auto& [argument, count] :
         {std::pair{"mean", std::ssize(kMean(call))}, {"std", std::ssize(deviations)}}) {
      TORCH_CHECK(count == 1 || self.sym_size(1) == count, name(), ": ", argument, " has ", count,
                  " entries, but self has ", self.sym_size(1), " channels (dimension 1)");
    }
    const auto zero = std::ranges::find(deviations, 0.0);
    TORCH_CHECK(zero == deviations.end(), name(), ": std[", zero - deviations.begin(), "] is 0");
    if (call.per_sample.defined()) check_mask(*this, call);
    const at::MemoryFormat format = kFormat(call);
    TORCH_CHECK(format != at::MemoryFormat::ChannelsLast3d, name(), ": memory_format ", format,
                " needs 5 dimensions");
    if (format != at::MemoryFormat::Preserve) return format;
    const bool interleaved = self.sym_size(1) > 1 && self.sym_size(3) > 1 &&
                             self.sym_stride(1) > 0 && self.sym_stride(1) < self.sym_stride(3);
    return interleaved ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
  }

  void validate(const Call& call) const override { check(call); }

  static at::ScalarType dtype(const Call& call) { return call.dtype.value_or(at::kFloat); }

  Results run(const Call& call, bool compute) const override {
    const at::Tensor result = result_like(call.self, dtype(call), compute, check(call));
    if (!compute || result.numel() == 0) return {result};
    static constexpr char kFalse = 0;
    const copy::PerSample mask = call.per_sample.defined()
                                     ? per_sample_values(call.per_sample)
                                     : copy::PerSample{&kFalse, Type::kBool, 0, result.size(0)};
    copy::mirror_normalize(copy_problem(result, call.self), type_of(result), type_of(call.self),
                           kMean(call), kStd(call), mask);
    return {result};
  }

  Results decompose(const Call& call) const override {
    const at::Tensor result = run(call, false)[0];
    const bool wide = call.self.scalar_type() == at::kDouble || dtype(call) == at::kDouble;
    at::Tensor x = call.self.to(wide ? at::kDouble : at::kFloat);
    if (call.per_sample.defined()) x = at::where(aligned_with(call.per_sample, x, 0), x.flip(3), x);
    const auto per_channel = [&](at::ArrayRef<double> values) {
      return aligned_with(at::tensor(values, x.scalar_type()), x, 1);
    };
    return {result.copy_((x - per_channel(kMean(call))) / per_channel(kStd(call)))};
  }

  // Without its mean the operator is linear, and its own transpose.
  at::Tensor linear_part(const Call& call, const at::Tensor& tensor, at::ScalarType type) const {
    return (*this)({.self = tensor,
                    .per_sample = call.per_sample,
                    .dtype = type,
                    .parameters = {{"mean", std::vector{0.0}}, {"std", kStd(call)}}})[0];
  }

  Saves saves(const Call& /*call*/, size_t /*input*/) const override { return Saves::kSizes; }

  PerInput backward(const Call& call, const Results& gradients, Needed /*needed*/) const override {
    return {linear_part(call, gradients[0], call.self.scalar_type())};
  }

  Results result_tangents(const Call& call, const PerInput& tangents) const override {
    return {linear_part(call, tangents[0], dtype(call))};
  }

  Results batched(const Call& call, Call stacked) const override {
    check(call);
    return run_as_one_batch(*this, stacked, 0);
  }
};

const Published<MirrorNormalize> mirror_normalize;

}  // namespace
}  // namespace mylib::ops
