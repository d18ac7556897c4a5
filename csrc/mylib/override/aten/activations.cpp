// Activations and binary cross entropy, with the gradients at which stock is slow.
#include <ATen/core/Reduction.h>

#include "mylib/override/aten/formula.h"
#include "mylib/reduce/reduce.h"

namespace mylib::override {
namespace {

constexpr Traits kOfFloats{.promise = kNoLessAccurate, .elementwise = true, .is_common = true};

// Of tensors that must have one dtype.
Work of_floats(const Floors& of, Work::Tensors tensors) {
  return with_fma({of, loop::kind_of_map, tensors});
}

template <Name kFloors, Function kFunction>
struct Activation {
  static constexpr Traits kTraits = kOfFloats;
  static Work work(const auto&... x) { return of_floats(floors<kFloors>, {&x...}); }
  static Outcome run(Attempt& call, const Tensor& first, const auto&... others) {
    Formula f(make_like(call, {first, others...}, first.scalar_type()));
    return f.give(f(kFunction, {f.of(first), f.of(others)...}));
  }
};
const TakeOver<Activation<"mish", Function::kMish>, op::mish> kMishOf(cpu::mish, cpu::mish_,
                                                                      cpu::mish_outf);
const TakeOver<Activation<"mish_backward", Function::kMishGradient>, op::mish_backward>
    kMishBackward(cpu::mish_backward);

// One of two forms, by `approximate`.
template <class Exact, class ByTanh>
struct Gelu {
  static constexpr Traits kTraits = kOfFloats;
  static Work by(std::string_view form, const auto&... x) {
    if (form == "none") return Exact::work(x...);
    return form == "tanh" ? ByTanh::work(x...) : kBadArgument;
  }
  static Work work(const Tensor& x, std::string_view form) { return by(form, x); }
  static Work work(const Tensor& g, const Tensor& x, std::string_view form) {
    // Stock broadcasts these only where it does not run oneDNN.
    return g.sizes() == x.sizes() ? by(form, g, x) : kBroadcast;
  }
  static Outcome run(Attempt& call, const Tensor& x, std::string_view form) {
    return form == "none" ? Exact::run(call, x) : ByTanh::run(call, x);
  }
  static Outcome run(Attempt& call, const Tensor& g, const Tensor& x, std::string_view form) {
    return form == "none" ? Exact::run(call, g, x) : ByTanh::run(call, g, x);
  }
};
const TakeOver<
    Gelu<Activation<"gelu", Function::kGelu>, Activation<"gelu by tanh", Function::kTanhGelu>>,
    op::gelu>
    kGeluOf(cpu::gelu, cpu::gelu_, cpu::gelu_outf);
const TakeOver<Gelu<Activation<"gelu_backward", Function::kGeluGradient>,
                    Activation<"gelu_backward by tanh", Function::kTanhGeluGradient>>,
               op::gelu_backward>
    kGeluBackward(cpu::gelu_backward, cpu::gelu_backward_outf);

struct Softplus {
  static constexpr Traits kTraits = kOfFloats;
  static Work work(const Tensor& x, const Scalar& beta, const Scalar& threshold) {
    if (is_odd(beta) || is_odd(threshold) || beta.toFloat() == 0) return kBadArgument;
    return of_floats(floors<"softplus">, {&x});
  }
  static Outcome run(Attempt& call, const Tensor& x, const Scalar& beta, const Scalar& threshold) {
    Formula f(make_like(call, x, x.scalar_type()));
    return f.give(f(Function::kSoftplus, {f.of(x), f.parameter(beta), f.parameter(threshold)}));
  }
};
const TakeOver<Softplus, op::softplus> kSoftplusOf(cpu::softplus, cpu::softplus_outf);

// And so selu and celu.
struct Elu {
  static constexpr Traits kTraits = kOfFloats;
  static Work work(const Tensor& x, const Scalar& alpha, const Scalar& scale,
                   const Scalar& inside) {
    if (is_odd(alpha) || is_odd(scale) || is_odd(inside) || !(inside.toFloat() > 0))
      return kBadArgument;
    return of_floats(floors<"elu">, {&x});
  }
  static Outcome run(Attempt& call, const Tensor& x, const Scalar& alpha, const Scalar& scale,
                     const Scalar& inside) {
    Formula f(make_like(call, x, x.scalar_type()));
    return f.give(f(Function::kElu, {f.of(x), f.parameter(alpha.toDouble() * scale.toDouble()),
                                     f.parameter(scale), f.parameter(inside)}));
  }
};
const TakeOver<Elu, op::elu> kEluOf(cpu::elu, cpu::elu_, cpu::elu_outf);

// The second result is what stock's backward pass needs.
struct LogSigmoid {
  static constexpr Traits kTraits{
      .promise = kNoLessAccurate, .is_common = true, .name = "logsigmoid"};
  static Work work(const Tensor& x) { return of_floats(floors<"logsigmoid">, {&x}); }
  static Outcome run(Attempt& call, const Tensor& x) {
    const auto is_contiguous = [](const Tensor& out) {
      return !out.defined() || out.is_contiguous();
    };
    if (!std::ranges::all_of(call.results, is_contiguous)) return kLayout;
    Formula f(call.make(0, x.sizes(), x.scalar_type()));
    const Value input = f.as(f.of(x), f.working_type());
    const Value decay = f(Function::kDecay, {input});
    f.write(to_write(call.make(1, x.sizes(), x.scalar_type())), decay);
    return f.give(f(Function::kLogSigmoid, {input, decay}));
  }
};
const TakeOver<LogSigmoid, op::log_sigmoid_forward> kLogSigmoidOf(cpu::log_sigmoid_forward,
                                                                  cpu::log_sigmoid_forward_outf);

// Whether a weight, if there is one, leaves the shape and the dtype of the losses as they are.
bool fits(const MaybeTensor& weight, const Tensor& x) {
  const Tensor* given = as_input(weight);
  return given == nullptr ||
         (given->dtype() == x.dtype() && at::is_expandable_to(given->sizes(), x.sizes()));
}

Work of_loss(const Floors& of, const Tensor& x, const Tensor& target, const MaybeTensor& weight,
             int64_t reduction) {
  const bool is_known = 0 <= reduction && reduction < at::Reduction::END;
  return x.sizes() == target.sizes() && x.dtype() == target.dtype() && fits(weight, x) && is_known
             ? of_floats(of, {&x, &target})
             : kNoConcern;
}

Value weighted(Formula& f, Value value, const MaybeTensor& weight) {
  return as_input(weight) == nullptr ? value
                                     : f(Function::kMultiply, {value, f.of(*as_input(weight))});
}

// Makes the result, and then has it filled with the losses or with their reduction.
Outcome give_losses(Attempt& call, const Tensor& losses, int64_t reduction, auto loss) {
  const bool reduces = reduction != at::Reduction::None;
  const Tensor& result =
      reduces ? call.make(0, {}, losses.scalar_type()) : (call.results[0] = losses);
  call.commit();
  Formula f(losses);
  f.give(loss(f));
  if (reduces) {
    (reduction == at::Reduction::Mean ? reduce::mean : reduce::sum)(
        {losses.sizes(), ~DimSet{0}, {to_read(losses)}, {to_write(result)}, {}});
  }
  return kTaken;
}

// Or `out`, if that has the input's shape. Stock refuses any other.
Tensor like_input(const Attempt& call, const Tensor& x) {
  const Tensor& out = call.results[0];
  TORCH_CHECK(!out.defined() || (out.sizes() == x.sizes() && out.dtype() == x.dtype()));
  return out.defined() ? out : ops::result_like(x, x.scalar_type(), true);
}

bool are_probabilities(const Tensor& x) {
  std::array<double, 2> ends{};
  reduce::aminmax({x.sizes(),
                   ~DimSet{0},
                   {to_read(x)},
                   {Array(ends.data(), Type::kF64, {}, {}), Array(&ends[1], Type::kF64, {}, {})},
                   {}});
  return ends[0] >= 0 && ends[1] <= 1;
}

struct CrossEntropy {
  static constexpr Traits kTraits{.promise = kNoLessAccurate, .is_common = true};
  static Work work(const Tensor& p, const Tensor& target, const MaybeTensor& weight,
                   int64_t reduction) {
    return of_loss(floors<"binary_cross_entropy">, p, target, weight, reduction);
  }
  static Outcome run(Attempt& call, const Tensor& p, const Tensor& target,
                     const MaybeTensor& weight, int64_t reduction) {
    // To reduce, stock first fills `out` with all the losses.
    if (call.writes_to_argument && reduction != at::Reduction::None) return kNoConcern;
    if (!are_probabilities(p) || !are_probabilities(target)) return kBadArgument;
    return give_losses(call, like_input(call, p), reduction, [&](Formula& f) {
      return weighted(f, f(Function::kCrossEntropy, {f.of(p), f.of(target)}), weight);
    });
  }

  static Work work(const Tensor& g, const Tensor& p, const Tensor& target,
                   const MaybeTensor& weight, int64_t reduction) {
    // Stock broadcasts the gradient only after it has squeezed all three.
    if (g.dtype() != p.dtype() || (g.dim() > 0 && g.sizes() != p.sizes())) return kNoConcern;
    return of_loss(floors<"binary_cross_entropy_backward">, p, target, weight, reduction);
  }
  static Outcome run(Attempt& call, const Tensor& g, const Tensor& p, const Tensor& target,
                     const MaybeTensor& weight, int64_t reduction) {
    return give_losses(call, like_input(call, p), at::Reduction::None, [&](Formula& f) {
      const Value each =
          weighted(f, f(Function::kCrossEntropyGradient, {f.of(g), f.of(p), f.of(target)}), weight);
      if (reduction != at::Reduction::Mean) return each;
      return f(Function::kDivide, {each, f.parameter(p.numel())});
    });
  }
};
const TakeOver<CrossEntropy, op::binary_cross_entropy> kCrossEntropyOf(
    cpu::binary_cross_entropy, cpu::binary_cross_entropy_outf);
const TakeOver<CrossEntropy, op::binary_cross_entropy_backward> kCrossEntropyBackward(
    cpu::binary_cross_entropy_backward, cpu::binary_cross_entropy_backward_outf);

struct CrossEntropyOfLogits {
  static constexpr Traits kTraits{
      .promise = kNoLessAccurate, .key = kBelowAutograd, .is_common = true};
  static Work work(const Tensor& x, const Tensor& target, const MaybeTensor& weight,
                   const MaybeTensor& of_positives, int64_t reduction) {
    if (!fits(of_positives, x)) return kNoConcern;
    return of_loss(floors<"binary_cross_entropy_with_logits">, x, target, weight, reduction);
  }
  static Outcome run(Attempt& call, const Tensor& x, const Tensor& target,
                     const MaybeTensor& weight, const MaybeTensor& of_positives,
                     int64_t reduction) {
    // Stock's losses take the place of 1 - target.
    const Tensor losses = ops::elementwise_result(x.scalar_type(), {ops::new_truth(true), target});
    return give_losses(call, losses, reduction, [&](Formula& f) {
      const Tensor* positives = as_input(of_positives);
      const Value factor = positives == nullptr ? f.parameter(1) : f.of(*positives);
      return weighted(f, f(Function::kCrossEntropyOfLogits, {f.of(x), f.of(target), factor}),
                      weight);
    });
  }
};
const TakeOver<CrossEntropyOfLogits, op::binary_cross_entropy_with_logits> kCrossEntropyOfLogitsOf(
    below::binary_cross_entropy_with_logits);

}  // namespace
}  // namespace mylib::override
