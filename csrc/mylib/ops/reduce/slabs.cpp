// The backward pass for broadcast inputs. Their gradients are made a slab of the full size at a
// time and summed as they come, in an order that depends on the sizes alone.
#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>

#include "mylib/ops/reduce/reduction.h"
#include "mylib/ops/tensors.h"

namespace mylib::ops {
namespace {

// Enough to repay the dozen operators that a slab takes, on several threads.
constexpr int64_t kSlabElements = int64_t{1} << 19;

// A part of a call. All its tensors have the full rank.
struct Slab {
  Call call;
  at::DimVector sizes;
  Results gradients;
  PerInput totals;
  double share = 1;  // Of the elements behind each result.

  Slab narrowed(int64_t dim, int64_t start, int64_t length) const {
    Slab part = *this;
    const auto narrow = [&](at::Tensor& tensor) {
      if (tensor.defined() && tensor.size(dim) > 1) tensor = tensor.narrow(dim, start, length);
    };
    for (const auto input : kInputs) narrow(part.call.*input);
    std::ranges::for_each(part.gradients, narrow);
    std::ranges::for_each(part.totals, narrow);
    part.sizes[dim] = length;
    return part;
  }
};

// Cuts the dimensions in `cuttable`, from the outermost on, until the slabs are small enough.
template <class Take>
void for_each_slab(const Slab& whole, DimSet cuttable, DimSet reduced, int64_t dim, Take take) {
  const int64_t elements = c10::multiply_integers(whole.sizes);
  if (elements <= kSlabElements || dim == std::ssize(whole.sizes)) return take(whole);
  if (!contains(cuttable, dim)) return for_each_slab(whole, cuttable, reduced, dim + 1, take);
  const int64_t size = whole.sizes[dim];
  const int64_t step = std::max<int64_t>(kSlabElements / (elements / size), 1);
  for (int64_t start = 0; start < size; start += step) {
    Slab part = whole.narrowed(dim, start, std::min(step, size - start));
    if (contains(reduced, dim))
      part.share *= static_cast<double>(part.sizes[dim]) / static_cast<double>(size);
    for_each_slab(part, cuttable, reduced, dim + 1, take);
  }
}

at::Tensor with_rank(at::Tensor tensor, size_t rank) {
  while (tensor.defined() && tensor.dim() < static_cast<int64_t>(rank))
    tensor = tensor.unsqueeze(0);
  return tensor;
}

// A total that takes many terms is kept in float64, and is then small beside the full size.
at::Tensor new_total(const at::Tensor& input, int64_t elements) {
  constexpr int64_t kManyTerms = 8;
  const bool many = elements / input.numel() >= kManyTerms;
  return input.new_zeros(input.sizes(), many ? at::kDouble : at::toOpMathType(input.scalar_type()));
}

void add_to_total(const at::Tensor& total, const at::Tensor& terms) {
  static const Operator& sum = find_operator("mylib::sum");
  Call call{.self = terms, .keepdim = true, .dtype = total.scalar_type()};
  for (int64_t d = 0; d < total.dim(); ++d) {
    if (total.size(d) != terms.size(d)) call.dims.push_back(d);
  }
  total.add_(call.dims.empty() ? terms : sum(call)[0]);
}

}  // namespace

bool Reduction::needs_slabs(const Call& call, const Shape& shape, Needed needed) {
  bool broadcasts = false;
  for (size_t k = 0; k < kInputs.size(); ++k)
    broadcasts = broadcasts || (needed[k] && !is_full(call.*kInputs[k], shape));
  return broadcasts &&
         c10::multiply_integers(c10::asIntArrayRefUnchecked(shape.sizes)) > kSlabElements;
}

PerInput Reduction::backward_in_slabs(const Call& call, const Shape& shape,
                                      const Results& gradients, Needed needed) const {
  Slab whole{call, at::DimVector(c10::asIntArrayRefUnchecked(shape.sizes)), gradients, {}};
  whole.call.keepdim = true;
  for (at::Tensor& gradient : whole.gradients) {
    if (gradient.defined()) gradient = with_reduced_dims(gradient, shape, call.keepdim);
  }
  PerInput totals;
  Needed summed{};
  for (size_t k = 0; k < kInputs.size(); ++k) {
    const at::Tensor& input = call.*kInputs[k];
    whole.call.*kInputs[k] = with_rank(input, whole.sizes.size());
    if (!needed[k]) continue;
    summed[k] = !is_full(input, shape);
    totals[k] = summed[k] ? new_total(input, c10::multiply_integers(whole.sizes))
                          : result_like(input, input.scalar_type(), true);
    whole.totals[k] = with_rank(totals[k], whole.sizes.size());
  }

  const Terms kind = terms(call);
  const DimSet cuttable = kind == Terms::kCoupled ? ~shape.reduced : ~DimSet{0};
  for_each_slab(whole, cuttable, shape.reduced, 0, [&](Slab slab) {
    const Shape part{at::SymDimVector(c10::fromIntArrayRefSlow(slab.sizes)), shape.reduced,
                     shape.dtype};
    for (at::Tensor& gradient : slab.gradients) {
      if (!gradient.defined()) continue;
      // Terms that are still to be summed are not rounded to a half type.
      gradient = gradient.to(at::toOpMathType(gradient.scalar_type()));
      if (kind == Terms::kAveraged) gradient = gradient.to(at::kDouble) * slab.share;
    }
    PerInput places = slab.totals;
    for (size_t k = 0; k < kInputs.size(); ++k) {
      if (!summed[k]) continue;
      const at::Tensor& input = call.*kInputs[k];
      places[k] = new_result(input, part.sizes, at::toOpMathType(input.scalar_type()), true);
    }
    const PerInput made = unsummed_gradients(slab.call, part, slab.gradients, needed, places);
    for (size_t k = 0; k < kInputs.size(); ++k) {
      if (summed[k]) {
        add_to_total(slab.totals[k], to_full(made[k], part));
      } else if (needed[k] && !made[k].is_same(slab.totals[k])) {
        slab.totals[k].copy_(made[k]);
      }
    }
  });
  for (size_t k = 0; k < kInputs.size(); ++k) {
    if (summed[k]) totals[k] = totals[k].to((call.*kInputs[k]).scalar_type());
  }
  return totals;
}

}  // namespace mylib::ops
