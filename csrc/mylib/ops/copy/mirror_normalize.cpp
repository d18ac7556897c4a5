#include "mylib/copy/copy.h"

#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/where.h>

#include "mylib/ops/copy/batch.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

constexpr Reads<at::MemoryFormat> kFormat{"memory_format", at::MemoryFormat::Preserve};

// `mean` or `std`: a list in one overload, and a tensor in the other.
class PerChannel {
 public:
  constexpr PerChannel(const char* name, at::Tensor Call::* tensor)
      : name_(name), tensor_(tensor) {}

  void check(const Operator& op, const Call& call) const {
    const at::Tensor& given = call.*tensor_;
    const c10::SymInt count = given.defined() ? given.sym_numel() : std::ssize(values(call));
    if (given.defined()) check_tensor(op, given, call.self);
    TORCH_CHECK(count == 1 || call.self.sym_size(1) == count, op.name(), ": ", name_, " has ",
                count, " entries, but self has ", call.self.sym_size(1), " channels (dimension 1)");
  }

  // A tensor must be on the CPU.
  std::vector<double> values(const Call& call) const {
    if (!(call.*tensor_).defined()) return Reads<std::vector<double>>{name_}(call);
    return as_doubles(call.*tensor_);
  }

  // With the dtype and device of the batch `x`, and a shape that broadcasts against it.
  at::Tensor beside(const Call& call, const at::Tensor& x) const {
    if ((call.*tensor_).defined())
      return aligned_with((call.*tensor_).flatten().to(x.scalar_type()), x, 1);
    return aligned_with(traceable_list(x, values(call), x.scalar_type()), x, 1);
  }

 private:
  void check_tensor(const Operator& op, const at::Tensor& given, const at::Tensor& self) const {
    op.check_strided(given, name_);
    TORCH_CHECK_NOT_IMPLEMENTED(engine_type(given.scalar_type()), op.name(), ": ", name_,
                                " has dtype ", given.scalar_type(), ", which is not supported");
    TORCH_CHECK(given.is_cpu() || given.device() == self.device(), op.name(), ": ", name_,
                " is on ", given.device(), ", but self is on ", self.device());
    const int64_t rank = given.dim();
    const bool lines_up = rank <= 1 || given.sym_numel() == 1 ||
                          (rank >= 3 && given.sym_size(-3) == given.sym_numel());
    TORCH_CHECK(rank <= 4 && lines_up, op.name(), ": ", name_,
                " must have shape C, C x 1 x 1 or 1 x C x 1 x 1, got ", given.sym_sizes());
  }

  const char* name_;
  at::Tensor Call::* tensor_;
};

constexpr PerChannel kMean{"mean", &Call::other};
constexpr PerChannel kStd{"std", &Call::weight};

struct MirrorNormalize : Operator {
  MirrorNormalize(const std::string& name, const std::string& per_channel)
      : Operator(name + "(Tensor self, " + per_channel + " mean, " + per_channel +
                 " std, Tensor? mask=None, *, ScalarType? dtype=None, "
                 "MemoryFormat? memory_format=None) -> Tensor") {}

  void check_divisors(const std::vector<double>& deviations) const {
    const auto zero = std::ranges::find(deviations, 0.0);
    TORCH_CHECK(zero == deviations.end(), name(), ": std[", zero - deviations.begin(), "] is 0");
  }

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
    kMean.check(*this, call);
    kStd.check(*this, call);
    if (!call.weight.defined()) check_divisors(kStd.values(call));
    if (call.per_sample.defined()) check_mask(*this, call);
    const at::MemoryFormat format = kFormat(call);
    TORCH_CHECK(format != at::MemoryFormat::ChannelsLast3d, name(), ": memory_format ", format,
                " needs 5 dimensions");
    if (format != at::MemoryFormat::Preserve) return format;
    const bool interleaved = self.sym_size(1) > 1 && self.sym_size(3) > 1 &&
                             self.sym_stride(1) > 0 && self.sym_stride(1) < self.sym_stride(3);
    return interleaved ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
  }

  static at::ScalarType dtype(const Call& call) { return call.dtype.value_or(at::kFloat); }

  // Derivatives by `mean` and `std` are left to ATen.
  bool has_kernels_for(const Call& call) const override {
    return !is_differentiated(call.other) && !is_differentiated(call.weight);
  }

  Results run(const Call& call, bool compute) const override {
    const at::Tensor result = result_like(call.self, dtype(call), compute, check(call));
    if (!compute || result.numel() == 0) return {result};
    const std::vector<double> deviations = kStd.values(call);
    check_divisors(deviations);
    static constexpr char kFalse = 0;
    static constexpr std::array<int64_t, 1> kExpanded{};
    const Array mask = call.per_sample.defined()
                           ? to_read(call.per_sample)
                           : Array(&kFalse, Type::kBool, result.sizes().slice(0, 1), kExpanded);
    copy::mirror_normalize({to_write(result), to_read(call.self)}, kMean.values(call), deviations,
                           mask);
    return {result};
  }

  Results decompose(const Call& call) const override {
    const at::Tensor result = run(call, false)[0];
    const bool wide = call.self.scalar_type() == at::kDouble || dtype(call) == at::kDouble;
    at::Tensor x = call.self.to(wide ? at::kDouble : at::kFloat);
    if (call.per_sample.defined()) x = at::where(aligned_with(call.per_sample, x, 0), x.flip(3), x);
    return {laid_out_like(result, (x - kMean.beside(call, x)) / kStd.beside(call, x))};
  }

  // Without its mean the operator is linear, and its own transpose.
  at::Tensor linear_part(const Call& call, const at::Tensor& tensor, at::ScalarType type) const {
    Call linear{
        .self = tensor, .weight = call.weight, .per_sample = call.per_sample, .dtype = type};
    if (call.weight.defined()) {
      linear.other = call.weight.new_zeros({});
    } else {
      linear.parameters = {{"mean", std::vector{0.0}}, {"std", kStd.values(call)}};
    }
    return (*this)(linear)[0];
  }

  Saves saves(const Call& /*call*/, size_t input) const override {
    return kInputs[input] == &Call::weight ? Saves::kValues : Saves::kSizes;
  }

  PerInput backward(const Call& call, const Results& gradients, Needed /*needed*/) const override {
    return {linear_part(call, gradients[0], call.self.scalar_type())};
  }

  Results result_tangents(const Call& call, const PerInput& tangents) const override {
    return {linear_part(call, tangents[0], dtype(call))};
  }

  Results batched(const Call& call, Call stacked) const override {
    check(call);
    if (!call.weight.defined()) return run_as_one_batch(*this, stacked, 0);
    // Each call may have statistics of its own, so the calls become channels.
    const at::Tensor& self = stacked.self;
    const at::SymDimVector both{self.sym_size(0), self.sym_size(2)};
    at::Tensor x = self;
    if (call.per_sample.defined()) {
      const at::Tensor mask = stacked.per_sample.to(x.device());
      x = at::where(mask.reshape_symint({x.sym_size(0), x.sym_size(1), 1, 1, 1}), x.flip(-1), x);
    }
    stacked.per_sample.reset();
    for (at::Tensor* each : {&stacked.other, &stacked.weight})
      *each = each->unsqueeze(-1).flatten(1).expand_symint(both).flatten();
    stacked.self = x.transpose(0, 1).flatten(1, 2);
    return {(*this)(stacked)[0].unflatten_symint(1, both).transpose(0, 1)};
  }
};

const Published<MirrorNormalize> mirror_normalize("mylib::mirror_normalize", "float[]");
const Published<MirrorNormalize> mirror_normalize_tensor("mylib::mirror_normalize.Tensor",
                                                         "Tensor");

}  // namespace
}  // namespace mylib::ops
