#include "mylib/override/distances.h"

#include <ATen/Dispatch.h>
#include <ATen/autocast_mode.h>

#include "mylib/ops/pairwise/problem.h"
#include "mylib/ops/tensors.h"
#include "mylib/override/range.h"

namespace mylib::override {
namespace {

double epsilon_of(at::ScalarType dtype) {
  return AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "", [] {
    return static_cast<double>(std::numeric_limits<scalar_t>::epsilon());
  });
}

Request of_pairs(const Tensor& a, const Tensor& b, double p) {
  if (!ops::is_plain(a) || !ops::is_plain(b)) return Outcome::kNotPlain;
  Request request(ours<"mylib::cdist">(), {.self = a, .other = b, .parameters = {{kOrd.name, p}}});
  if (b.dim() >= 2) request.work = static_cast<double>(a.numel()) * static_cast<double>(b.size(-2));
  return request;
}

// What came of a call, and the least of its distances that is not 0.
struct Measured {
  Attempt attempt;
  double least = HUGE_VAL;
};

Measured measure(const Request& request, pairwise::Pairs pairs) {
  const ops::Call& call = request.call;
  std::optional<ops::PairShape> shape;
  try {
    shape.emplace(*request.op, call);
  } catch (const c10::Error&) {
    return {Outcome::kBadArgument};
  }
  const c10::SymInt rows = call.self.sym_size(-2);
  const Tensor result =
      ops::new_result(call.self,
                      pairs == pairwise::Pairs::kAll ? shape->sizes(rows, call.other.sym_size(-2))
                                                     : at::SymDimVector{rows * (rows - 1) / 2},
                      shape->dtype, true);
  const double least = pairwise::distances(ops::PairProblem(call.self, call.other, *shape),
                                           kOrd(call), ops::pair_result(result), pairs);
  return {ops::Results{result}, least};
}

// NaN if any element is.
double greatest_size(const ops::Call& call) {
  const auto of = [](const Tensor& x) {
    const ops::Call norm{.self = x, .dtype = at::kDouble, .parameters = {{kOrd.name, HUGE_VAL}}};
    return *ours<"mylib::vector_norm">().run(norm, true)[0].const_data_ptr<double>();
  };
  const double first = of(call.self);
  const double second = of(call.other);
  return std::isnan(second) ? second : std::max(first, second);
}

// Whether stock's sum of powers may, where no element is larger than `size`.
bool may_overflow(const ops::Call& call, double size) {
  const double p = kOrd(call);
  const double farthest = 2 * size * std::pow(static_cast<double>(call.self.size(-1)), 1 / p);
  return !(farthest <= SafeRoots(call.self.scalar_type(), p).greatest);
}

Attempt run_from_differences(Level level, const Request& request, pairwise::Pairs pairs) {
  const ops::Call& call = request.call;
  const double p = kOrd(call);
  if (at::isReducedFloatingType(call.self.scalar_type())) return Outcome::kDtype;
  if (p < 0) return Outcome::kBadArgument;
  // Stock's count and maximum have ways of their own with a NaN.
  if ((p == 0 || std::isinf(p)) && !std::isfinite(greatest_size(call))) return Outcome::kNotFinite;
  auto [attempt, least] = measure(request, pairs);
  if (attempt.outcome != Outcome::kTaken || !divides_by_a_power(p) ||
      !may_have_gradient(level, call))
    return attempt;
  if (least < SafeRoots(call.self.scalar_type(), p).least ||
      may_overflow(call, greatest_size(call)))
    return Outcome::kOutOfRange;
  return std::move(attempt);
}

}  // namespace

Request of_product_distances(const Tensor& a, const Tensor& b) {
  // Only a direct call gets here with autocast on, which would narrow stock's product.
  if (at::autocast::is_autocast_enabled(at::kCPU)) return Outcome::kConversion;
  return of_pairs(a, b, 2);
}

// Stock's gradient is a / d - b / d, as two products. Its own distances are 0, or too large for
// that to overflow or to cancel into noise. Ours may be as small as the elements allow.
Attempt run_product_distances(Level level, const Request& request) {
  const ops::Call& call = request.call;
  auto [attempt, least] = measure(request, pairwise::Pairs::kAll);
  if (attempt.outcome != Outcome::kTaken || !may_have_gradient(level, call)) return attempt;
  const at::ScalarType dtype = call.self.scalar_type();
  constexpr double kLeastFloat16 = 0x1p-12;  // The root of its least number.
  if (least < (dtype == at::kHalf ? kLeastFloat16 : SafeRoots(dtype, 2).least))
    return Outcome::kOutOfRange;
  if (!may_be_differentiated(call)) return attempt;
  const double size = greatest_size(call);
  if (may_overflow(call, size)) return Outcome::kOutOfRange;
  if (least < 2 * epsilon_of(dtype) * size) return Outcome::kCancellation;
  return std::move(attempt);
}

Request of_cdist(const Tensor& a, const Tensor& b, double p, std::optional<int64_t> mode) {
  constexpr int64_t kLastMode = 2;
  if (mode && (*mode < 0 || *mode > kLastMode)) return Outcome::kBadArgument;
  return of_pairs(a, b, p);
}

Attempt run_cdist(Level level, const Request& request) {
  return run_from_differences(level, request, pairwise::Pairs::kAll);
}

Request of_pdist(const Tensor& self, double p) {
  if (self.dim() != 2 || !self.is_contiguous()) return Outcome::kBadArgument;
  return self.sym_size(0) < 2 ? Outcome::kEmpty : of_pairs(self, self, p);
}

Attempt run_pdist(Level level, const Request& request) {
  return run_from_differences(level, request, pairwise::Pairs::kAboveDiagonal);
}

}  // namespace mylib::override
