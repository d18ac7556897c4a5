#include "mylib/override/counts.h"

#include <ATen/Dispatch.h>
#include <ATen/ops/histc_cpu_dispatch.h>
#include <ATen/ops/index_add_cpu_dispatch.h>
#include <ATen/ops/zero_cpu_dispatch.h>

#include "mylib/ops/reduce/reduction.h"
#include "mylib/ops/stock.h"
#include "mylib/ops/tensors.h"

namespace mylib::override {
namespace {

// Not doubles, which `attempt` would hold to the range of float16.
constexpr ops::Reads<std::vector<double>> kRange{"range"};
constexpr ops::Reads<int64_t> kBins{"bins"};
constexpr ops::Reads<double> kAlpha{"alpha"};

// The least and the greatest element. T is int64_t for integers, and else double.
template <class T>
std::array<T, 2> range_of(const Tensor& x) {
  constexpr int64_t kWorthAPlan = 512;
  if constexpr (std::is_integral_v<T>) {
    if (x.dtype() == at::kLong && x.numel() < kWorthAPlan && x.is_contiguous()) {
      const auto* first = reinterpret_cast<const T*>(ops::readable(x));
      const auto [least, greatest] = std::ranges::minmax(std::span(first, x.numel()));
      return {least, greatest};
    }
  }
  std::array<T, 2> ends{};
  reduce::Problem problem = ops::elementwise_problem(x.sizes(), x);
  problem.reduced = ~DimSet{0};
  for (size_t k = 0; k < ends.size(); ++k)
    problem.per_result[k] = {reinterpret_cast<char*>(&ends[k]), type_of<T>(), {}, {}, true};
  reduce::aminmax(problem);
  return ends;
}

Tensor new_zeros(const Tensor& sibling, int64_t size, at::ScalarType dtype) {
  Tensor zeros = ops::new_result(sibling, c10::SymInt(size), dtype, true);
  return at::cpu::zero_(zeros);
}

std::span<int64_t> counts_in(const Tensor& counts) {
  return {counts.mutable_data_ptr<int64_t>(), static_cast<size_t>(counts.numel())};
}

// Bytes need no first pass for their range.
Tensor count_bytes(const Tensor& x, int64_t least_bins) {
  std::array<int64_t, 256> all{};
  reduce::count_labels(ops::elementwise_problem(x.sizes(), x), all);
  int64_t used = std::ssize(all);
  while (all[used - 1] == 0) --used;
  Tensor counts = new_zeros(x, std::max(used, least_bins), at::kLong);
  std::copy_n(all.begin(), used, counts_in(counts).begin());
  return counts;
}

// Rounds the ends to the dtype. Returns whether its arithmetic can tell bins between them.
bool round_ends(std::array<double, 2>& ends, int64_t bins, at::ScalarType dtype) {
  return AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "", [&] {
    const auto low = static_cast<scalar_t>(ends[0]);
    const auto high = static_cast<scalar_t>(ends[1]);
    const double most = std::numeric_limits<scalar_t>::max();
    const bool fit = -most <= ends[0] && ends[1] <= most;
    const scalar_t length = high - low;
    ends = {low, high};
    return fit && length > 0 && length * static_cast<scalar_t>(bins) <= most;
  });
}

// Adds the rows of `source`, times `factor`, to those of the contiguous `sums` that `index` names.
ops::Results add_rows(const Tensor& sums, const Tensor& index, const Tensor& source,
                      double factor) {
  const std::array sizes{index.numel(), source.numel() / index.numel()};
  const std::array sum_sizes{sums.size(0), sizes[1]};
  const std::array dense{sizes[1], int64_t{1}};
  const std::array strides{source.stride(0), source.dim() == 2 ? source.stride(1) : 1};
  reduce::Problem problem{
      sizes, 0, {ops::to_read(source), ops::to_read(index)}, {ops::to_write(sums)}, {}};
  problem.inputs[0].sizes = sizes;
  problem.inputs[0].strides = strides;
  problem.per_result[0].sizes = sum_sizes;
  problem.per_result[0].strides = dense;
  reduce::add_by_label(problem, factor);
  return {sums};
}

// Stock has a tight loop for single numbers, and vectors for wide rows.
bool wins_at_index_add(const ops::Call& call, int64_t width) {
  constexpr int64_t kLeastNumbers = 4096;
  constexpr int64_t kWidest = 128;
  constexpr int64_t kWidestConverted = 32;
  if (call.self.dim() == 1) return call.other.numel() >= kLeastNumbers;
  return width <= (at::isReducedFloatingType(call.self.scalar_type()) ? kWidestConverted : kWidest);
}

// Returns why not, if the call is not ours. Stock's kernel writes up to the first bad index, so it
// gets a copy to raise its error on.
Outcome screen_index(Level level, const ops::Call& call) {
  const auto [least, greatest] = range_of<int64_t>(call.per_sample);
  if (least < 0 || greatest >= call.self.size(0)) {
    const ops::StockScope stock;
    at::cpu::index_add(call.self, 0, call.per_sample, call.other, kAlpha(call));
    return Outcome::kBadArgument;
  }
  const int64_t rows = call.other.size(0);
  const int64_t width = call.other.numel() / rows;
  if (level == Level::kWhereFaster && !wins_at_index_add(call, width))
    return Outcome::kStockIsAsFast;
  return reduce::can_add_by_label(rows, width, call.self.size(0), ops::type_of(call.self))
             ? Outcome::kTaken
             : Outcome::kTooLarge;
}

Attempt add_indexed(Level level, const ops::Call& call, bool in_place) {
  const Outcome outcome = screen_index(level, call);
  if (outcome != Outcome::kTaken) return outcome;
  return add_rows(in_place ? call.self : call.self.clone(at::MemoryFormat::Contiguous),
                  call.per_sample, call.other, kAlpha(call));
}

}  // namespace

Request of_histc(const Tensor& self, int64_t bins, const at::Scalar& min, const at::Scalar& max) {
  constexpr int64_t kMostBins = int64_t{1} << 24;  // Float32 has no more whole numbers.
  if (bins <= 0 || min.isComplex() || max.isComplex()) return Outcome::kBadArgument;
  if (bins > kMostBins) return Outcome::kTooLarge;
  const std::vector range{min.toDouble(), max.toDouble()};
  return ops::Call{.self = self, .parameters = {{kBins.name, bins}, {kRange.name, range}}};
}

// A few elements that are all equal would take us two calls.
bool wins_at_histc(const Request& request) {
  constexpr int64_t kFew = 256;  // Stock counts this many exactly in every dtype.
  const std::vector<double> given = kRange(request.call);
  return given[0] != given[1] || request.call.self.numel() > kFew;
}

Attempt run_histc(Level /*level*/, const Request& request) {
  const Tensor& x = request.call.self;
  const int64_t bins = kBins(request.call);
  const std::vector<double> given = kRange(request.call);
  std::array ends = given[0] == given[1] ? range_of<double>(x) : std::array{given[0], given[1]};
  if (ends[0] == ends[1] && std::isfinite(ends[0])) {
    // All elements are equal, and stock invents a range around them: 1 to each side, unless the
    // dtype is too coarse there. Then one element shows where they go.
    constexpr double kFineInEveryDtype = 127;
    if (std::abs(ends[0]) > kFineInEveryDtype) {
      const ops::StockScope stock;
      return ops::Results{at::cpu::histc(x.as_strided({}, {}), bins).mul_(x.numel())};
    }
    ends = {ends[0] - 1, ends[1] + 1};
  }
  if (!round_ends(ends, bins, x.scalar_type())) return Outcome::kBadArgument;
  const Tensor counts = new_zeros(x, bins + 1, at::kLong);
  reduce::count_in_bins(ops::elementwise_problem(x.sizes(), x), ends[0], ends[1],
                        counts_in(counts));
  return ops::Results{counts.narrow(0, 0, bins).to(x.scalar_type())};
}

// NOLINTBEGIN(performance-unnecessary-value-param): the signature is ATen's.
Request of_bincount(const Tensor& self, const std::optional<Tensor>& weights,
                    c10::SymInt minlength) {
  // NOLINTEND(performance-unnecessary-value-param)
  const int64_t least = minlength.maybe_as_int().value_or(-1);
  if (self.dim() != 1 || least < 0) return Outcome::kBadArgument;
  ops::Call call{
      .self = self, .weight = weights.value_or(Tensor()), .parameters = {{kBins.name, least}}};
  if (!call.weight.defined()) return call;
  if (!ops::is_plain(call.weight)) return Outcome::kNotPlain;
  if (call.weight.sizes() != self.sizes()) return Outcome::kBadArgument;
  if (call.weight.dtype() != at::kFloat && call.weight.dtype() != at::kDouble)
    return Outcome::kDtype;
  return call;
}

// Stock's loop is tight, so we cannot afford to widen the labels first.
bool wins_at_bincount(const Request& request) {
  const at::ScalarType type = request.call.self.scalar_type();
  return request.call.weight.defined() ? type == at::kLong
                                       : type != at::kShort && type != at::kChar;
}

Attempt run_bincount(Level /*level*/, const Request& request) {
  constexpr int64_t kMostBins = std::numeric_limits<int32_t>::max();
  const ops::Call& call = request.call;
  if (call.self.is_floating_point()) return Outcome::kDtype;
  if (kBins(call) > kMostBins) return Outcome::kTooLarge;
  if (call.self.dtype() == at::kByte && !call.weight.defined())
    return ops::Results{count_bytes(call.self, kBins(call))};
  const auto [least, greatest] = range_of<int64_t>(call.self);
  if (least < 0) return Outcome::kBadArgument;
  if (greatest >= kMostBins) return Outcome::kTooLarge;
  const int64_t bins = std::max(greatest + 1, kBins(call));
  if (call.weight.defined()) {
    const Tensor sums = new_zeros(call.self, bins, call.weight.scalar_type());
    return add_rows(sums, call.self, call.weight, 1);
  }
  const Tensor counts = new_zeros(call.self, bins, at::kLong);
  reduce::count_labels(ops::elementwise_problem(call.self.sizes(), call.self),
                       counts_in(counts).first(greatest + 1));
  return ops::Results{counts};
}

template <class Self>
Request of_index_add(Self& self, int64_t dim, const Tensor& index, const Tensor& source,
                     const at::Scalar& alpha) {
  if (!ops::is_plain(self) || !ops::is_plain(index) || !ops::is_plain(source))
    return Outcome::kNotPlain;
  const bool fits = self.dim() > 0 && source.dim() == self.dim() && index.dim() == 1 &&
                    index.size(0) == source.size(0) &&
                    source.sizes().slice(1) == self.sizes().slice(1);
  const bool is_index = index.dtype() == at::kLong || index.dtype() == at::kInt;
  const bool overlaps =
      !std::is_const_v<Self> && (self.is_alias_of(source) || self.is_alias_of(index));
  if (dim != 0 && dim != -self.dim()) return Outcome::kLayout;
  if (!fits || !is_index || overlaps || alpha.isComplex() || alpha.isBoolean())
    return Outcome::kBadArgument;
  if (!self.is_contiguous() || (source.dim() > 2 && !source.is_contiguous()))
    return Outcome::kLayout;
  return ops::Call{.self = self,
                   .other = source,
                   .per_sample = index,
                   .parameters = {{kAlpha.name, alpha.toDouble()}}};
}
template Request of_index_add(Tensor&, int64_t, const Tensor&, const Tensor&, const at::Scalar&);
template Request of_index_add(const Tensor&, int64_t, const Tensor&, const Tensor&,
                              const at::Scalar&);

Attempt run_index_add(Level level, const Request& request) {
  return add_indexed(level, request.call, false);
}

Attempt run_index_add_in_place(Level level, const Request& request) {
  return add_indexed(level, request.call, true);
}

}  // namespace mylib::override
