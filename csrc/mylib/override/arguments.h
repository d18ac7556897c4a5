// How the arguments of ATen's operators become our calls: one function for each signature.
#pragma once

#include <ATen/core/Reduction.h>

#include "mylib/override/attempt.h"

namespace mylib::override {

using at::IntArrayRef;
using at::Scalar;
using Dims = at::OptionalIntArrayRef;
using Dtype = std::optional<at::ScalarType>;
using OptionalScalar = const std::optional<Scalar>&;

template <Name kOurs>
Request of_dims_and_dtype(const Tensor& self, Dims dim, bool keepdim, Dtype dtype) {
  return {ours<kOurs>(),
          {.self = self,
           .dims = at::DimVector(dim.value_or(IntArrayRef())),
           .keepdim = keepdim,
           .dtype = dtype}};
}

template <Name kOurs>
Request of_dims(const Tensor& self, IntArrayRef dim, bool keepdim) {
  return of_dims_and_dtype<kOurs>(self, dim, keepdim, std::nullopt);
}

template <Name kOurs>
Request of_one_dim(const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  return of_dims<kOurs>(self, dim ? IntArrayRef(*dim) : IntArrayRef(), keepdim);
}

template <Name kOurs>
Request of_all(const Tensor& self) {
  return of_dims<kOurs>(self, {}, false);
}

template <Name kOurs>
Request of_dim(const Tensor& self, int64_t dim, bool keepdim) {
  return of_dims<kOurs>(self, dim, keepdim);
}

// For these operators of stock's, an empty list does not stand for all dimensions.
template <Name kOurs>
Request of_some_dims(const Tensor& self, IntArrayRef dim, bool keepdim) {
  return dim.empty() ? Outcome::kBadArgument : of_dims<kOurs>(self, dim, keepdim);
}

template <Name kOurs>
Request of_some_or_all_dims(const Tensor& self, Dims dim, bool keepdim) {
  return dim ? of_some_dims<kOurs>(self, *dim, keepdim) : of_dims<kOurs>(self, {}, keepdim);
}

inline Request of_count_nonzero(const Tensor& self, IntArrayRef dim) {
  return of_dims<"_mylib::count_nonzero">(self, dim, false);
}

inline Request of_nansum(const Tensor& self, Dims dim, bool keepdim, Dtype dtype) {
  if (!self.is_floating_point()) return of_dims_and_dtype<"mylib::sum">(self, dim, keepdim, dtype);
  return of_dims_and_dtype<"_mylib::nansum">(self, dim, keepdim, dtype);
}

inline Request of_flip(const Tensor& self, IntArrayRef dim) {
  return of_dims<"mylib::flip">(self, dim, false);
}

template <Name kOurs>
Request of_spread(const Tensor& self, Dims dim, OptionalScalar correction, bool keepdim) {
  if (correction && correction->isComplex()) return Outcome::kBadArgument;
  Request request = of_dims_and_dtype<kOurs>(self, dim, keepdim, std::nullopt);
  const double lost = correction ? correction->toDouble() : 1;
  request.call.parameters.push_back({"correction", lost});
  // With no degrees of freedom, stock has its own words for the warning.
  const at::DimVector& reduced = request.call.dims;
  int64_t count = reduced.empty() ? self.numel() : 1;
  for (const int64_t d : reduced) count *= -self.dim() <= d && d < self.dim() ? self.size(d) : 1;
  if (static_cast<double>(count) <= lost) request.outcome = Outcome::kNoFreedom;
  return request;
}

inline Request with_ord(Request&& request, const Scalar& ord) {
  if (ord.isComplex() || ord.isBoolean()) return Outcome::kBadArgument;
  request.call.parameters.push_back({"ord", ord.toDouble()});
  return std::move(request);
}

inline Request of_vector_norm(const Tensor& self, const Scalar& ord, Dims dim, bool keepdim,
                              Dtype dtype) {
  return with_ord(of_dims_and_dtype<"mylib::vector_norm">(self, dim, keepdim, dtype), ord);
}

inline Request of_norm(const Tensor& self, OptionalScalar p, IntArrayRef dim, bool keepdim) {
  return of_vector_norm(self, p.value_or(2), dim, keepdim, std::nullopt);
}

inline Request of_norm_and_dtype(const Tensor& self, OptionalScalar p, IntArrayRef dim,
                                 bool keepdim, at::ScalarType dtype) {
  return of_vector_norm(self, p.value_or(2), dim, keepdim, dtype);
}

inline Request of_dist(const Tensor& self, const Tensor& other, const Scalar& p) {
  return with_ord({ours<"mylib::distance">(), {.self = self, .other = other}}, p);
}

// Stock adds `eps` to each difference.
inline Request of_pairwise_distance(const Tensor& a, const Tensor& b, double p, double eps,
                                    bool keepdim) {
  return {ours<"_mylib::offset_distance">(),
          {.self = a,
           .other = b,
           .dims = {-1},
           .keepdim = keepdim,
           .parameters = {{"ord", p}, {"offset", eps}}}};
}

inline Request of_cosine_similarity(const Tensor& a, const Tensor& b, int64_t dim, double eps) {
  return {ours<"mylib::cosine_similarity">(),
          {.self = a, .other = b, .dims = {dim}, .parameters = {{"eps", eps}}}};
}

inline Request of_dot(const Tensor& self, const Tensor& other) {
  if (self.dim() != 1 || self.sizes() != other.sizes()) return Outcome::kBadArgument;
  return {ours<"mylib::dot">(), {.self = self, .other = other}};
}

inline Request of_vecdot(const Tensor& a, const Tensor& b, int64_t dim) {
  // Stock hands two vectors to `dot`, which has a row of its own.
  if (a.dim() == 1 && b.dim() == 1) return Outcome::kLeftToDot;
  return {ours<"mylib::dot">(), {.self = a, .other = b, .dims = {dim}}};
}

template <Name kMean, Name kSum>
Request of_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  const bool mean = reduction == at::Reduction::Mean;
  if (!mean && reduction != at::Reduction::Sum) return Outcome::kNoReduction;
  return {mean ? ours<kMean>() : ours<kSum>(), {.self = self, .other = target}};
}

inline Request of_mse_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  Request request = of_loss<"mylib::mse", "mylib::squared_distance">(self, target, reduction);
  if (request.outcome == Outcome::kTaken && self.sizes() != target.sizes())
    request.outcome = Outcome::kBroadcast;
  return request;
}

inline Request of_l1_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  return with_ord(of_loss<"mylib::mae", "mylib::distance">(self, target, reduction), 1);
}

}  // namespace mylib::override
