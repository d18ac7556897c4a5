#include "mylib/override/selections.h"

#include <c10/util/Load.h>
#include <torch/version.h>

#include "mylib/ops/reduce/shape.h"
#include "mylib/ops/select/problem.h"
#include "mylib/ops/tensors.h"

namespace mylib::override {
namespace {

constexpr ops::Reads<double> kQ{"q"};
constexpr ops::Reads<int64_t> kInterpolation{"interpolation"};

// A call on the rows along `dim`, or on the whole tensor.
Request of_rows(const Tensor& self, std::optional<int64_t> dim, bool keepdim,
                decltype(ops::Call::parameters) parameters) {
  if (!ops::is_plain(self)) return Outcome::kNotPlain;
  const int64_t rank = std::max<int64_t>(self.dim(), 1);
  if (rank > kMaxDims || (dim && (*dim < -rank || *dim >= rank))) return Outcome::kBadArgument;
  ops::Call call{.self = self, .keepdim = keepdim, .parameters = std::move(parameters)};
  if (dim && self.dim() > 0) call.dims = {*dim < 0 ? *dim + rank : *dim};
  return call;
}

ops::Shape shape_of_rows(const ops::Call& call) {
  return {at::SymDimVector(call.self.sym_sizes()),
          call.dims.empty() ? ~DimSet{0} : only(call.dims[0])};
}

// Runs select(problem), for one element of each row and perhaps its index.
template <class Select>
ops::Results select_one(const ops::Call& call, bool indexed, const Select& select) {
  const ops::Shape shape = shape_of_rows(call);
  const at::SymDimVector sizes = shape.result_sizes(call.keepdim);
  const Tensor values = ops::new_result(call.self, sizes, call.self.scalar_type(), true);
  const Tensor indices = indexed ? ops::new_result(call.self, sizes, at::kLong, true) : Tensor();
  select(ops::SelectProblem(call.self, shape.reduced, values, indices));
  return {values, indices};
}

// Makes the last dimension of a new tensor its first, and leaves the elements where they are.
void turn_last_to_front(const Tensor& result) {
  at::DimVector sizes(result.sizes());
  at::DimVector strides(result.strides());
  std::ranges::rotate(sizes, sizes.end() - 1);
  std::ranges::rotate(strides, strides.end() - 1);
  result.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides);
}

// In the input's dtype, as stock has them.
std::vector<double> quantiles_of(const ops::Call& call) {
  const bool narrow = call.self.scalar_type() == at::kFloat;
  if (!call.other.defined()) return {narrow ? static_cast<float>(kQ(call)) : kQ(call)};
  std::vector<double> q(call.other.numel());
  const char* next = ops::readable(call.other);
  const int64_t step = call.other.dim() == 0 ? 0 : call.other.stride(0) * call.other.element_size();
  for (double& each : q) {
    each = narrow ? c10::load<float>(next) : c10::load<double>(next);
    next += step;
  }
  return q;
}

}  // namespace

// NOLINTBEGIN(performance-unnecessary-value-param): the signatures are ATen's.
Request of_topk(const Tensor& self, c10::SymInt k, int64_t dim, bool largest, bool sorted) {
  Request request = of_rows(
      self, dim, false,
      {{kK.name, k.maybe_as_int().value_or(-1)}, {"largest", largest}, {kSorted.name, sorted}});
  request.op = &ours<"mylib::topk">();
  if (request.call.dims.empty()) request.call.dims = {0};
  return request;
}

Request of_kthvalue(const Tensor& self, c10::SymInt k, int64_t dim, bool keepdim) {
  return of_rows(self, dim, keepdim, {{kK.name, k.maybe_as_int().value_or(0)}});
}
// NOLINTEND(performance-unnecessary-value-param)

Request of_sort(const Tensor& self, std::optional<bool> stable, int64_t dim, bool descending) {
  if (!stable || self.dim() == 0) return Outcome::kBadArgument;
  return of_rows(self, dim, false, {{kDescending.name, descending}, {kStable.name, *stable}});
}

Attempt run_sort(Level /*level*/, const Request& request) {
  const ops::Call& call = request.call;
  const Tensor& x = call.self;
  const Tensor values = ops::result_like(x, x.scalar_type(), true);
  const Tensor indices = ops::result_like(x, at::kLong, true);
  const select::Output output{ops::writable(values), ops::type_of(x),
                              indices.mutable_data_ptr<int64_t>(), values.strides(),
                              values.stride(call.dims[0])};
  select::top({ops::select_input(x), only(call.dims[0]), output}, row_length(call),
              kDescending(call));
  return ops::Results{values, indices};
}

Attempt run_kthvalue(Level /*level*/, const Request& request) {
  const int64_t k = kK(request.call);
  if (k < 1 || k > row_length(request.call)) return Outcome::kBadArgument;
  return select_one(request.call, true,
                    [k](const auto& problem) { select::element_at(problem, k - 1); });
}

template <bool IgnoreNan>
Request of_median(const Tensor& self) {
  return of_rows(self, std::nullopt, false, {{kIgnoreNan.name, IgnoreNan}});
}
template Request of_median<false>(const Tensor&);
template Request of_median<true>(const Tensor&);

template <bool IgnoreNan>
Request of_median_along(const Tensor& self, int64_t dim, bool keepdim) {
  return of_rows(self, dim, keepdim, {{kIgnoreNan.name, IgnoreNan}, {"dim", dim}});
}
template Request of_median_along<false>(const Tensor&, int64_t, bool);
template Request of_median_along<true>(const Tensor&, int64_t, bool);

Attempt run_median(Level /*level*/, const Request& request) {
  const ops::Call& call = request.call;
  return select_one(call, call.find("dim") != nullptr, [&](const auto& problem) {
    select::quantile_elements(problem,
                              {std::array{0.5}, select::Interpolation::kLower, kIgnoreNan(call)});
  });
}

template <bool IgnoreNan, class Q>
Request of_quantile(const Tensor& self, Q q, std::optional<int64_t> dim, bool keepdim,
                    std::string_view interpolation) {
  const std::optional<select::Interpolation> known = ops::find_interpolation(interpolation);
  if (!known) return Outcome::kBadArgument;
  Request request =
      of_rows(self, dim, keepdim,
              {{kIgnoreNan.name, IgnoreNan}, {kInterpolation.name, static_cast<int64_t>(*known)}});
  if constexpr (std::is_reference_v<Q>) {
    request.call.other = q;
  } else {
    if (!ops::is_quantile(q)) return Outcome::kBadArgument;
    request.call.parameters.push_back({kQ.name, q});
  }
  return request;
}
using OneDim = std::optional<int64_t>;
template Request of_quantile<false, double>(const Tensor&, double, OneDim, bool, std::string_view);
template Request of_quantile<true, double>(const Tensor&, double, OneDim, bool, std::string_view);
template Request of_quantile<false, const Tensor&>(const Tensor&, const Tensor&, OneDim, bool,
                                                   std::string_view);
template Request of_quantile<true, const Tensor&>(const Tensor&, const Tensor&, OneDim, bool,
                                                  std::string_view);

Attempt run_quantile(Level /*level*/, const Request& request) {
  // Before 2.14, stock finds a position in the input's dtype, and refuses a row that float32 cannot
  // count.
  constexpr bool kInFloat64 = TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 214;
  constexpr int64_t kStocksLongestRow = int64_t{1} << (kInFloat64 ? 53 : 24);
  const ops::Call& call = request.call;
  if (at::isReducedFloatingType(call.self.scalar_type())) return Outcome::kDtype;
  const int64_t q_dims = call.other.defined() ? call.other.dim() : 0;
  if (q_dims > 1 || row_length(call) > kStocksLongestRow) return Outcome::kBadArgument;
  const std::vector<double> q = quantiles_of(call);
  if (!std::ranges::all_of(q, ops::is_quantile)) return Outcome::kBadArgument;

  const ops::Shape shape = shape_of_rows(call);
  at::SymDimVector sizes = shape.result_sizes(call.keepdim);
  if (q_dims == 1) sizes.emplace_back(std::ssize(q));
  const Tensor result = ops::new_result(call.self, sizes, call.self.scalar_type(), true);
  select::quantiles(
      ops::SelectProblem(call.self, shape.reduced, result, {}, std::ssize(q), call.self.dim()),
      {q, static_cast<select::Interpolation>(kInterpolation(call)), kIgnoreNan(call),
       /*as_aten=*/true,
       /*float32_positions=*/!kInFloat64 && call.self.scalar_type() == at::kFloat});
  if (q_dims == 1) turn_last_to_front(result);
  return ops::Results{result};
}

Request of_nonzero(const Tensor& self) { return of_rows(self, std::nullopt, false, {}); }

Attempt run_nonzero(Level /*level*/, const Request& request) {
  const Tensor& x = request.call.self;
  Tensor result;
  select::nonzero(ops::select_input(x), [&](int64_t count) {
    result = ops::new_result(x, {x.dim(), count}, at::kLong, true);
    result.unsafeGetTensorImpl()->set_sizes_and_strides(at::IntArrayRef{count, x.dim()},
                                                        {1, count});
    return result.mutable_data_ptr<int64_t>();
  });
  return ops::Results{result};
}

}  // namespace mylib::override
