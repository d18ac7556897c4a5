#include "mylib/override/attempt.h"

#include <ATen/Version.h>

#include <c10/core/impl/TorchDispatchModeTLS.h>

#include "mylib/simd/isa.h"
#include "mylib/simd/short_call.h"

namespace mylib::override {
namespace {

bool is_among(at::ScalarType dtype, Dtypes dtypes) {
  using enum at::ScalarType;
  if (dtype == Float || dtype == Double || dtype == BFloat16 || dtype == Half) return true;
  if (dtype == Byte || dtype == Char || dtype == Short || dtype == Int || dtype == Long)
    return dtypes >= Dtypes::kNumbers;
  if (dtype == Bool) return dtypes >= Dtypes::kNumbersAndBool;
  if (dtype == ComplexFloat || dtype == ComplexDouble) return dtypes >= Dtypes::kAndComplex;
  const bool is_rare =
      c10::isBarebonesUnsignedType(dtype) || dtype == ComplexHalf || c10::isFloat8Type(dtype);
  return is_rare && dtypes == Dtypes::kAny;
}

bool any_input(Attempt::Inputs inputs, auto holds) {
  return std::ranges::any_of(inputs, [&](const Tensor* x) { return holds(*x); });
}

// Our baseline kernels are up to three times slower than ATen's for AVX2.
bool has_narrower_vectors_than_stock() {
  if (!detail::fell_back_to_baseline()) return false;
  // No sooner than this, since asking settles ATen's choice.
  static const bool stock_has_avx = at::get_cpu_capability().starts_with("AVX");
  return stock_has_avx;
}

// After torch.set_flush_denormal(True). Float16's are normal numbers once they are widened.
bool flushes_denormals_of(at::ScalarType dtype) {
  const volatile float denormal = std::numeric_limits<float>::denorm_min();
  return c10::isFloatingType(dtype) && dtype != at::kHalf && denormal == 0;
}

}  // namespace

Outcome Attempt::screen(const Work& work, Inputs inputs) {
  const bool above = traits_.key == kAboveAutograd;
  // A tracer must record ATen's operators, or its graph would need this library.
  if (above && c10::impl::TorchDispatchModeTLS::any_modes_set()) return kTraced;
  const at::ScalarType dtype = work.tensors[0]->scalar_type();
  for (const Tensor* x : work.tensors) {
    if (x == nullptr) break;
    if (!is_among(x->scalar_type(), traits_.dtypes)) return kDtype;
    if (x->scalar_type() != dtype && !work.may_mix_dtypes) return kMixedDtypes;
    if (x->numel() == 0) return kEmpty;
    if (x->dim() > kMaxDims) return kLayout;
  }
  if (work.size >= Work::kTooMany) return kBadArgument;
  with_derivative = above && any_input(inputs, ops::is_differentiated);
  // Our graph would save an inference tensor, which autograd forbids, where stock's may not.
  if (with_derivative && (!traits_.differentiates || !is_named ||
                          any_input(inputs, std::mem_fn(&Tensor::is_inference))))
    return kDifferentiated;
  if (traits_.reads_bits && flushes_denormals_of(dtype)) return kFlushing;
  if (!is_named && (has_narrower_vectors_than_stock() || !work.reaches_its_floor()))
    return kStockIsAsFast;
  return kTaken;
}

Outcome Attempt::carry_out(const Work& work, Inputs inputs, int result_count,
                           detail::FunctionRef<Outcome()> run) {
  constexpr double kShortCall = 0x1p16;  // In elements.
  if (const Outcome outcome = screen(work, inputs); outcome != kTaken) return outcome;
  for (const Tensor* x : inputs) ops::check_storage(*x);
  writes_to_argument = results[0].defined();
  // Stock refuses some overlaps, and in the others its order of writing shows.
  if (!are_apart_from(inputs, traits_.elementwise)) return kOverlap;
  std::optional<detail::ShortCall> narrow;
  if (!is_named && work.size < kShortCall) narrow.emplace();
  pending_ = result_count;
  try {
    return run();
  } catch (const c10::Error&) {
    if (pending_ <= 0) throw;
    return kBadArgument;
  }
}

}  // namespace mylib::override
